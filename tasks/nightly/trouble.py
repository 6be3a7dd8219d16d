"""What went wrong in the last run, kept until a run goes well."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.nightly.disk import is_busy

NOTE = "trouble.txt"  # It is empty while a run goes on, which takes no room on a full disk.
FULL, FULL_BYTES = "The disk is full or nearly so", 16 << 20
INTERRUPTED = "The last run was interrupted. Run it again; finished training is kept."


def _explained(said: str, root: Path) -> str:
    """Each library has its own error for a full disk, so the disk itself is asked."""
    with suppress(OSError):
        if "No space left" in said or shutil.disk_usage(root).free < FULL_BYTES:
            return f"{FULL}; free some space for {root}, and run again. ({said})"
    return said


def describe(error: BaseException, root: Path) -> str:
    return _explained(str(error) if isinstance(error, NightcastError) else f"{type(error).__name__}: {error}", root)


def _note(root: Path, lines: list[str]) -> None:
    with suppress(OSError):
        (root / NOTE).write_text("\n".join(lines), encoding="utf-8", errors="replace")


def noted(root: Path) -> list[str]:
    try:
        lines = (root / NOTE).read_text(encoding="utf-8", errors="replace").splitlines()
    except FileNotFoundError:
        return []
    return lines if lines or is_busy(root) else [_explained(INTERRUPTED, root)]


@contextmanager
def watched(root: Path) -> Iterator[list[str]]:
    """Yield a list for the run's warnings. They, or the error that ends the run, are kept for `nightcast status`."""
    warnings: list[str] = []
    _note(root, [])
    try:
        yield warnings
    except Exception as error:
        _note(root, [f"The last run failed. {describe(error, root)}"])
        raise
    if warnings:
        _note(root, warnings)
    else:
        (root / NOTE).unlink(missing_ok=True)
