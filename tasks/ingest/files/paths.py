"""Which files a `data` setting stands for."""

import glob
from pathlib import Path
from urllib.parse import unquote

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.locations import DATASET, S3
from nightcast.tasks.datasets import downloads
from nightcast.tasks.ingest.files.archives import tables_among
from nightcast.tasks.storage import buckets
from nightcast.tasks.storage.owned import recorded_files

MAX_FILES = 100_000


def _tables_under(folder: Path) -> list[Path]:
    """The tables in a folder and below it. Nightcast's own results are not data."""
    runs = {saved.parent.parent for saved in folder.glob("*/**/model/forecaster.json")}
    results = recorded_files(folder, deep=True)
    found = (p for p in folder.rglob("*") if p.is_file() and runs.isdisjoint(p.parents) and p not in results)
    return [folder / name for name in tables_among([str(p.relative_to(folder)) for p in found])]


def paths_of(data: str) -> list[Path]:
    """The files of a path, a folder, a pattern such as air_*.csv, an s3:// address, or a named data set."""
    if data.startswith(S3):
        return buckets.download(data, tables_among)
    path = downloads.locate(data.removeprefix(DATASET)) if data.startswith(DATASET) else Path(data).expanduser()
    if path.is_dir():
        paths = _tables_under(path)
    elif path.exists():
        paths = [path]
    else:
        paths = sorted(Path(name) for name in glob.glob(str(path)) if Path(name).is_file())  # noqa: PTH207
    if not paths:
        fault = "holds no CSV, Parquet, Excel, JSON or .tsf file" if path.is_dir() else "does not exist"
        raise NightcastError(f"{str(path)!r} {fault}; check the path.")
    if len(paths) > MAX_FILES:
        raise NightcastError(f"{str(path)!r} holds {len(paths):,} files, and the limit is {MAX_FILES:,}; combine them.")
    return paths


def partitions_of(path: Path) -> dict[str, str]:
    """Folders such as store=7, which data warehouses write, stand for columns."""
    pairs = (part.split("=", 1) for part in path.parts[:-1] if "=" in part)
    return {name: unquote(value) for name, value in pairs}
