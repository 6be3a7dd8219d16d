"""Named public data sets: looked up under NIGHTCAST_DATA, and downloaded there when absent."""

import gzip
import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from nightcast.data_contracts.errors import NightcastError, TransientError, suggest
from nightcast.tasks.storage.atomic import atomic
from nightcast.tasks.storage.home import data_root

GZIP_LEVEL = 3  # Much faster than the default, and nearly as small.
_GITHUB = "https://raw.githubusercontent.com"
_ETT_MD5 = {
    "ETTh1": "8381763947c85f4be6ac456c508460d6",
    "ETTh2": "51a229a3fc13579dd939364fefe9c7ab",
    "ETTm1": "82d6bd89109c63d075d99c1077b33f38",
    "ETTm2": "7687e47825335860bf58bccb31be0c56",
}


@dataclass(frozen=True)
class Dataset:
    """The first of `paths` that exists is the data set. A download goes to `saved_as`, by default the first path."""

    paths: tuple[str, ...]
    url: str | None = None
    checksum: str | None = None  # As in "md5:8381...".
    members: str | None = None  # Unpack the files that match, from the archive inside the download.
    saved_as: str | None = None
    origin: str = "its publisher"  # Where to get it, if there is no address.


_MONASH_TRAFFIC = "kaggle_web_traffic_dataset_with_missing_values.zip"
_JENA = "jena_climate_2009_2016.csv.zip"
DATASETS = {
    **{
        f"ett/{name}": Dataset(
            (f"ett/{name}.csv.gz",), f"{_GITHUB}/zhouhaoyi/ETDataset/main/ETT-small/{name}.csv", f"md5:{md5}"
        )
        for name, md5 in _ETT_MD5.items()
    },
    **{
        f"m4/{group}-{part}": Dataset(
            (f"m4/{group}-{part}.csv.gz", f"m4/{group}-{part}.derived.csv.gz"),
            f"{_GITHUB}/Mcompetitions/M4-methods/master/Dataset/{part.title()}/{group}-{part}.csv",
        )
        for group in ("Yearly", "Quarterly", "Monthly", "Weekly", "Daily", "Hourly")
        for part in ("train", "test")
    },
    "wikipedia": Dataset(
        (
            *(f"wikipedia/train_2.csv{end}" for end in ("", ".zip", ".gz")),
            f"wikipedia/{_MONASH_TRAFFIC}",
            "wikipedia/train_2_slice_812.csv.gz",
        ),
        f"https://zenodo.org/record/4656080/files/{_MONASH_TRAFFIC}",
        saved_as=f"wikipedia/{_MONASH_TRAFFIC}",
    ),
    "beijing/multisite": Dataset(
        ("beijing/multisite",),
        "https://archive.ics.uci.edu/static/public/501/beijing+multi+site+air+quality+data.zip",
        members="PRSA_Data_*.csv",
    ),
    "jena": Dataset(
        (f"jena/{_JENA}", "jena/mpi_roof_2024_part.csv.gz"),
        f"https://storage.googleapis.com/tensorflow/tf-keras-datasets/{_JENA}",
    ),
    "seoul/air": Dataset(("seoul/air_20*",), origin="AirKorea (airkorea.or.kr), as hourly certified readings"),
    "seoul/weather": Dataset(
        ("seoul/weather_20*",), origin="KMA (data.kma.go.kr), as hourly ASOS readings of station 108"
    ),
}


def locate(name: str) -> Path:
    """A data set's file, folder or pattern. Any path under NIGHTCAST_DATA is a name too, even less its suffixes."""
    root = data_root()
    if PurePosixPath(name).is_absolute() or ".." in PurePosixPath(name).parts or not name.strip("./"):
        raise NightcastError(f"{name!r} is not the name of a data set. {suggest(name, DATASETS)}")
    known = next((d for key, d in DATASETS.items() if name == key or name in d.paths[:1]), None)
    dataset = known or Dataset((name, f"{name}.*"))
    for pattern in dataset.paths:
        if found := sorted(root.glob(pattern)):
            return root / pattern if len(found) > 1 and not pattern.endswith(".*") else found[0]
    if dataset.url is None:
        hint = "" if known else f" {suggest(name, DATASETS)}"
        raise NightcastError(
            f"The data set {name!r} is not at {root / dataset.paths[0]}, and has no address to download it from. "
            f"Get it from {dataset.origin} and save it there, or set NIGHTCAST_DATA.{hint}"
        )
    path = root / (dataset.saved_as or dataset.paths[0])
    from nightcast.tasks.datasets.transfer import download  # Few runs need it, and it is slow to import.

    with tempfile.TemporaryDirectory() as folder:
        advice = f"Try again, or get it another way and save it as {path}."
        _store(download(dataset.url, dataset.checksum, Path(folder), advice), dataset, path)
    return path


def _store(downloaded: Path, dataset: Dataset, path: Path) -> None:
    if (dataset.members or path.suffix == ".zip") and not zipfile.is_zipfile(downloaded):
        raise TransientError(f"{dataset.url} did not send a whole archive; try again.")
    with atomic(path) as draft:
        if dataset.members:
            _unpack(downloaded, dataset.members, draft)
            if not any(draft.iterdir()):
                raise NightcastError(f"{dataset.url} held no file called {dataset.members}.")
        elif path.suffix == ".gz":
            with downloaded.open("rb") as content:
                _compress(content, draft)
        else:
            shutil.copyfile(downloaded, draft)


def _unpack(path: Path, pattern: str, folder: Path) -> None:
    """Save the files that match, from an archive and from the archives directly inside it."""
    folder.mkdir()
    with zipfile.ZipFile(path) as outer:
        inner = [zipfile.ZipFile(outer.open(name)) for name in outer.namelist() if name.endswith(".zip")]
        for archive in (outer, *inner):
            for member in map(PurePosixPath, archive.namelist()):
                if member.match(pattern):
                    with archive.open(str(member)) as content:
                        _compress(content, folder / f"{member.name}.gz")


def _compress(content: IO[bytes], path: Path) -> None:
    with gzip.open(path, "wb", GZIP_LEVEL) as out:
        shutil.copyfileobj(content, out)
