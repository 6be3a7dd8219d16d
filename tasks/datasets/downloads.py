"""Named public data sets: looked up under NIGHTCAST_DATA, and downloaded there when absent."""

import gzip
import hashlib
import logging
import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from nightcast.data_contracts.errors import NightcastError, suggest
from nightcast.tasks.storage.atomic import atomic
from nightcast.tasks.storage.environment import data_root

MAX_DOWNLOAD_BYTES = 1 << 31
_GITHUB = "https://raw.githubusercontent.com"
_ETT_MD5 = {
    "ETTh1": "8381763947c85f4be6ac456c508460d6",
    "ETTh2": "51a229a3fc13579dd939364fefe9c7ab",
    "ETTm1": "82d6bd89109c63d075d99c1077b33f38",
    "ETTm2": "7687e47825335860bf58bccb31be0c56",
}

log = logging.getLogger("nightcast")


@dataclass(frozen=True)
class Dataset:
    """The first of `paths` that exists is the data set. A download goes to `saved_as`, by default the first path."""

    paths: tuple[str, ...]
    url: str | None = None
    checksum: tuple[str, str] | None = None
    members: str | None = None  # Unpack the files that match, from the archive inside the download.
    saved_as: str | None = None
    origin: str = "its publisher"  # Where to get it, if there is no address.


_MONASH_TRAFFIC = "kaggle_web_traffic_dataset_with_missing_values.zip"
_JENA = "jena_climate_2009_2016.csv.zip"
DATASETS = {
    **{
        f"ett/{name}": Dataset(
            (f"ett/{name}.csv.gz",), f"{_GITHUB}/zhouhaoyi/ETDataset/main/ETT-small/{name}.csv", ("md5", md5)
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
    with tempfile.TemporaryFile() as file:
        _download(dataset.url, dataset.checksum, file, path)
        _store(file, dataset, path)
    return path


def _download(url: str, checksum: tuple[str, str] | None, file: IO[bytes], path: Path) -> None:
    import httpx

    log.info("Downloading %s", url)
    digest = hashlib.new(checksum[0] if checksum else "sha256", usedforsecurity=False)
    fix = f"Try again, or get it another way and save it as {path}."
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=60) as response:
            if response.is_error or "html" in response.headers.get("content-type", ""):
                raise NightcastError(f"{url} answered with status {response.status_code} and no data. {fix}")
            for chunk in response.iter_bytes():
                digest.update(chunk)
                if file.write(chunk) and file.tell() > MAX_DOWNLOAD_BYTES:
                    raise NightcastError(f"{url} sent over 2 GB, which is the limit. {fix}")
    except httpx.HTTPError as error:
        raise NightcastError(f"Could not download {url} ({error}). {fix}") from None
    if checksum and digest.hexdigest() != checksum[1]:
        raise NightcastError(f"{url} did not match its published checksum, so it was not kept. {fix}")
    file.seek(0)


def _store(file: IO[bytes], dataset: Dataset, path: Path) -> None:
    if (dataset.members or path.suffix == ".zip") and not zipfile.is_zipfile(file):
        raise NightcastError(f"{dataset.url} did not send a whole archive; try again.")
    file.seek(0)
    with atomic(path) as draft:
        if dataset.members is None:
            with gzip.open(draft, "wb", 3) if path.suffix == ".gz" else draft.open("wb") as out:
                shutil.copyfileobj(file, out)
            return
        draft.mkdir()
        outer = zipfile.ZipFile(file)
        for archive in (outer, *(zipfile.ZipFile(outer.open(n)) for n in outer.namelist() if n.endswith(".zip"))):
            for member in map(PurePosixPath, archive.namelist()):
                if member.match(dataset.members):
                    with archive.open(str(member)) as packed, gzip.open(draft / f"{member.name}.gz", "wb", 3) as out:
                        shutil.copyfileobj(packed, out)
        if not any(draft.iterdir()):
            raise NightcastError(f"{dataset.url} held no file called {dataset.members}.")
