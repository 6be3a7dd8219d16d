"""What went wrong in the last run, kept until a run goes well."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.nightly.disk import is_busy

FILE = "trouble.txt"  # It is empty while a run goes on, which takes no room on a full disk.
FULL_BYTES = 16 << 20
INTERRUPTED = "The last run was interrupted. Run it again; finished training is kept."


def disk_is_full(root: Path, error: BaseException | None = None) -> bool:
    """Not every library's error carries the system's code, so the disk itself is asked too."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return True
        error = error.__cause__
    with suppress(OSError):
        return shutil.disk_usage(root).free < FULL_BYTES
    return False


def _explained(said: str, root: Path, error: BaseException | None = None) -> str:
    if disk_is_full(root, error):
        return f"The disk is full or nearly so; free some space for {root}, and run again. ({said})"
    return said


def describe(error: BaseException, root: Path) -> str:
    said = str(error) if isinstance(error, NightcastError) else f"{type(error).__name__}: {error}"
    return _explained(said, root, error)


def _write(root: Path, lines: list[str]) -> None:
    with suppress(OSError):
        (root / FILE).write_text("\n".join(lines), encoding="utf-8", errors="replace")


def of_last_run(root: Path) -> list[str]:
    try:
        lines = (root / FILE).read_text(encoding="utf-8", errors="replace").splitlines()
    except FileNotFoundError:
        return []
    return lines if lines or is_busy(root) else [_explained(INTERRUPTED, root)]


@contextmanager
def recorded(root: Path) -> Iterator[list[str]]:
    """Yield a list for the run's warnings. They, or the error that ends the run, are kept for `nightcast status`."""
    warnings: list[str] = []
    _write(root, [])
    try:
        yield warnings
    except Exception as error:
        _write(root, [f"The last run failed. {describe(error, root)}"])
        raise
    if warnings:
        _write(root, warnings)
    else:
        (root / FILE).unlink(missing_ok=True)
