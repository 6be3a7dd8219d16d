"""Files at s3:// addresses, through fsspec. Keys and the server's address come from the usual AWS_ variables."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from nightcast.data_contracts.errors import NightcastError, TransientError
from nightcast.data_contracts.locations import S3
from nightcast.tasks.storage.atomic import atomic
from nightcast.tasks.storage.home import cache_folder


@contextmanager
def _bucket(address: str) -> Iterator[Any]:
    try:
        import botocore.exceptions
        import s3fs
    except ImportError:
        raise NightcastError("An s3:// address needs the extra [s3]: pip install '.[s3]'.") from None
    try:
        yield s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
    except botocore.exceptions.ConnectionError as error:
        raise TransientError(f"Cannot reach {address}: {error}") from None
    except (FileNotFoundError, PermissionError, botocore.exceptions.BotoCoreError) as error:
        raise NightcastError(f"Cannot use {address}: {error}. Check the address, and the AWS_ variables.") from None


def download(address: str, choose: Callable[[list[str]], list[str]]) -> list[Path]:
    """Copies of an object, of those that match a pattern, or of those under a prefix whose names `choose` keeps.

    They keep their folders, and one that has not changed is not fetched again.
    """
    key, paths = address.removeprefix(S3).rstrip("/"), []
    with _bucket(address) as bucket:
        found = bucket.glob(key, detail=True) if "*" in key else bucket.find(key, detail=True)
        if "*" not in key and key not in found:
            found = {f"{key}/{name}": found[f"{key}/{name}"] for name in choose([n[len(key) + 1 :] for n in found])}
        for name, facts in sorted(found.items()):
            if facts["type"] == "file":
                version = hashlib.sha256(repr((name, facts.get("ETag"), facts["size"])).encode()).hexdigest()[:32]
                folder = cache_folder() / f"object-{version}"
                path = folder.joinpath(*(part for part in PurePosixPath(name).parts if part != ".."))
                if not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with atomic(path) as draft:
                        bucket.get_file(name, str(draft))
                folder.touch()
                paths.append(path)
    if not paths:
        raise NightcastError(f"{address} holds no table; check the address.")
    return paths


def upload(file: Path, address: str) -> None:
    """An object appears whole or not at all."""
    with _bucket(address) as bucket:
        bucket.put_file(str(file), address)
