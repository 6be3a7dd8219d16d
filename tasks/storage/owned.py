"""Folders that Nightcast shares with a user's own files.

Each kind of result, its *owner*, keeps a record there of the files that it wrote, with their digests. A file is
replaced or removed only if it is in that record and unchanged.

New files are written under a hidden name, and one rename commits them. They are then moved into place. Whoever next
writes or reads the folder finishes that move if the process died in it, so the folder holds one whole result.
"""

import fcntl
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.storage.atomic import atomic, flush, flush_all, remove
from nightcast.tasks.storage.digests import file_digest, files_in

RECORD = ".nightcast-{owner}.json"
DRAFT, COMMITTED = ".nightcast-draft", ".nightcast-committed"
KEPT = ".nightcast-0.1"


@dataclass(frozen=True)
class OwnedFolder:
    """`unrecorded` are the files that release 0.1, which kept no record, seems to have written. As that is a guess,
    they are copied to the subfolder KEPT before they are replaced."""

    path: Path
    owner: str
    unrecorded: Collection[str] = ()

    @property
    def record(self) -> Path:
        return self.path / RECORD.format(owner=self.owner)

    def check(self, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
        """Refuse, before any work is done, to write these files if that would harm a user's own or one of `inputs`."""
        for path in (self.path, *self.path.parents):
            if path.is_file():
                raise NightcastError(f"{path} is a file, so it cannot hold the results; give another folder.")
        if self.path.exists():
            with settled(self.path):
                self._check(names, inputs)

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield an empty folder to fill. If the block succeeds, its files take the place of the owner's last ones."""
        self.path.mkdir(parents=True, exist_ok=True)
        draft = self.path / DRAFT
        with _locked(self.path, fcntl.LOCK_EX):
            _finish(self.path)
            remove(draft)
            try:
                draft.mkdir()
                yield draft
                digests = {name: file_digest(draft / name) for name in files_in(draft)}
                self._check(digests)
                self._adopt()
                (draft / self.record.name).write_text(json.dumps(digests, indent=1))
                flush_all(draft)
                draft.rename(self.path / COMMITTED)
                _finish(self.path)
            except BaseException:  # Even Ctrl-C leaves one whole result.
                remove(draft)
                _finish(self.path)
                raise

    def _ours(self) -> set[str]:
        return _unchanged(self.record) if self.record.exists() else set(self.unrecorded)

    def _check(self, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
        ours = self._ours()
        for name in names:
            if name not in ours and (obstacle := _obstacle(self.path, name)):
                raise NightcastError(
                    f"The results would overwrite {obstacle}, which is not theirs or has been changed since; "
                    "move it, or give another folder."
                )
        if read := {path.resolve() for path in inputs} & {self.path.resolve() / name for name in ours}:
            raise NightcastError(f"The results would replace {min(read)}, which is their input; give another folder.")

    def _adopt(self) -> None:
        if self.record.exists() or not self.unrecorded:
            return
        for name in self.unrecorded:
            (self.path / KEPT / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.path / name, self.path / KEPT / name)
        with atomic(self.record) as draft:
            draft.write_text(json.dumps({name: file_digest(self.path / name) for name in self.unrecorded}))


def recorded_files(folder: Path, deep: bool = False) -> set[Path]:
    """The results that any owner wrote in this very folder, or if `deep`, anywhere under it."""
    records = (folder.rglob if deep else folder.glob)(RECORD.format(owner="*"))
    return {record.parent / name for record in records for name in _unchanged(record)}


@contextmanager
def settled(folder: Path) -> Iterator[None]:
    """For reading a folder: while the block lasts it holds one whole result, and is not replaced."""
    while True:
        with _locked(folder, fcntl.LOCK_SH):
            if not _is_committed(folder):
                yield
                return
        with _locked(folder, fcntl.LOCK_EX):
            _finish(folder)


@contextmanager
def _locked(folder: Path, kind: int) -> Iterator[None]:
    """The lock is on the folder itself, so it leaves no file, and the system frees it if the process dies."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, kind)
        yield
    finally:
        os.close(descriptor)


def _lies_inside(folder: Path, name: str) -> bool:
    """Whether the name leads into the folder, through no link. A record may have come from anywhere."""
    path = folder.resolve() / name
    return path.resolve() == path and folder.resolve() in path.parents


def _obstacle(folder: Path, name: str) -> Path | None:
    """What stands where a file is to go."""
    if os.path.lexists(folder / name):
        return folder / name
    parents = (folder / parent for parent in Path(name).parents[:-1])
    return next((parent for parent in parents if parent.is_symlink() or parent.is_file()), None)


def _unchanged(record: Path) -> set[str]:
    folder = record.parent
    try:
        digests = dict(json.loads(record.read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return set()
    present = (name for name in digests if _lies_inside(folder, name) and (folder / name).is_file())
    return {name for name in present if file_digest(folder / name) == digests[name]}


def _is_committed(folder: Path) -> bool:
    return (folder / COMMITTED).is_dir() and not (folder / COMMITTED).is_symlink()


def _finish(folder: Path) -> None:
    """Move committed files into place. Every step can be done again, and the record goes last."""
    if not _is_committed(folder):
        return
    committed = folder / COMMITTED
    for record in committed.glob(RECORD.format(owner="*")):
        earlier, later = _unchanged(folder / record.name), json.loads(record.read_bytes())
        for name in earlier - set(later):
            _delete(folder, name)
        for name in set(files_in(committed)) - {record.name}:
            if name not in earlier and (obstacle := _obstacle(folder, name)):
                raise NightcastError(f"{obstacle} is in the way of a result that waits in {committed}; move it.")
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (committed / name).replace(folder / name)
        record.replace(folder / record.name)
    shutil.rmtree(committed)
    flush(folder)


def _delete(folder: Path, name: str) -> None:
    (folder / name).unlink()
    with suppress(OSError):  # A subfolder stays if anything is left in it.
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()
