"""The whole home in one archive, as it stood at one moment."""

import tarfile
import tempfile
from contextlib import ExitStack
from pathlib import Path

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.nightly.disk import locked
from nightcast.tasks.storage.atomic import atomic, copy_sqlite, flush, flush_all
from nightcast.tasks.storage.home import home

DATABASES = ("mlflow/mlflow.db", "prefect/prefect.db")
# The cache, the logs and downloads can be had again, and a restored home makes a secret of its own.
FILES = ("mlflow/artifacts", "mlflow/location", "mlflow/version", "prefect/profiles.toml")
MARK = "nightcast-home"  # The archive's one top folder.


def _without_drafts(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Nor a store's snapshot, which the next night can make again."""
    path = Path(member.name)
    return None if path.name.startswith(".draft-") or path.match("nightly/*/store/snapshot-*") else member


def back_up(archive: Path) -> None:
    """Only its owner can read the archive, since Prefect's blocks hold secrets."""
    if archive.resolve().is_relative_to(home()):
        raise NightcastError(f"{archive} lies inside the home that it is to hold; give a place outside {home()}.")
    if archive.exists() and not _is_backup(archive):
        raise NightcastError(f"{archive} is no earlier backup, so it is not replaced; give another name.")
    if not any((home() / name).exists() for name in (*DATABASES, *FILES, "nightly")):
        raise NightcastError(f"There is nothing to back up in {home()}; check NIGHTCAST_HOME.")
    with ExitStack() as stack:
        for root in (roots := sorted(home().glob("nightly/*/"))):
            stack.enter_context(locked(root))
        draft = stack.enter_context(atomic(archive))
        draft.touch(0o600)
        with tarfile.open(draft, "w") as tar, tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
            tar.add(home(), MARK, recursive=False)
            for name in DATABASES:  # First, so that every artifact that they list is there too.
                if (home() / name).exists():
                    copy_sqlite(home() / name, copy := Path(scratch, Path(name).name))
                    tar.add(copy, f"{MARK}/{name}")
            for name in [*(f"nightly/{root.name}" for root in roots), *FILES]:
                if (home() / name).exists():  # It may be a link to another disk.
                    tar.add((home() / name).resolve(), f"{MARK}/{name}", filter=_without_drafts)
        flush(draft)


def _is_backup(archive: Path) -> bool:
    if not (archive.is_file() and tarfile.is_tarfile(archive)):
        return False
    with tarfile.open(archive) as tar:
        return getattr(tar.next(), "name", None) == MARK


def restore(archive: Path) -> None:
    if not _is_backup(archive):
        raise NightcastError(f"{archive} is not a file that `nightcast backup` wrote; check the path.")
    if any(home().glob("*")):
        raise NightcastError(f"{home()} is not empty. Move it away, or set NIGHTCAST_HOME to a new folder.")
    home().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home()) as scratch:  # The home itself may be a mount point.
        try:
            with tarfile.open(archive) as tar:
                tar.extractall(scratch, filter="data")
                is_whole = archive.stat().st_size >= tar.offset + 2 * tarfile.BLOCKSIZE  # The mark of its end.
        except tarfile.TarError as error:
            raise NightcastError(f"{archive} is damaged ({error}); nothing was restored.") from None
        if not is_whole:
            raise NightcastError(f"{archive} is cut short; nothing was restored.")
        flush_all(Path(scratch))
        for part in Path(scratch, MARK).iterdir():
            if part.name == "prefect":
                part.chmod(0o700)
            part.rename(home() / part.name)
