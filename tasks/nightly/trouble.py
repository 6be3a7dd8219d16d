"""What went wrong in the last run, kept until a run goes well."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.cache import atomic
from nightcast.tasks.nightly.disk import is_busy

FULL, FULL_BYTES = "The disk is full or nearly so", 16 << 20
INTERRUPTED = "The last run was interrupted. Run it again; finished training is kept."


def describe(error: BaseException, root: Path) -> str:
    """A failure in words. Each library has its own error for a full disk, so the disk itself is asked."""
    said = str(error) if isinstance(error, NightcastError) else f"{type(error).__name__}: {error}"
    with suppress(OSError):
        if "No space left" in said or shutil.disk_usage(root).free < FULL_BYTES:
            return f"{FULL}; free some space for {root}, and run again. ({said})"
    return said


def note(root: Path, lines: list[str]) -> None:
    with suppress(OSError):  # On a full disk, the note from the start of the run stands.
        if not lines:
            (root / "trouble.txt").unlink(missing_ok=True)
            return
        with atomic(root / "trouble.txt") as draft:
            draft.write_text("\n".join(lines), encoding="utf-8", errors="replace")


def noted(root: Path) -> list[str]:
    try:
        lines = (root / "trouble.txt").read_text(encoding="utf-8").splitlines()
    except FileNotFoundError:
        return []
    return [] if lines == [INTERRUPTED] and is_busy(root) else lines


@contextmanager
def watched(root: Path) -> Iterator[list[str]]:
    """Yield a list for the run's warnings. They, or the error that ends the run, are kept for `nightcast status`."""
    warnings: list[str] = []
    note(root, [INTERRUPTED])
    try:
        yield warnings
    except Exception as error:
        note(root, [f"The last run failed. {describe(error, root)}"])
        raise
    note(root, warnings)
