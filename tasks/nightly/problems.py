"""What went wrong in the last run, kept until a run goes well."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.nightly import attendance
from nightcast.tasks.nightly.disk import is_busy, root_of

FAILURE = "failure.txt"  # It is empty while a run goes on, which takes no room on a full disk.
WARNINGS = "trouble.txt"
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


def _write(path: Path, lines: list[str]) -> None:
    with suppress(OSError):
        path.write_text("\n".join(lines), encoding="utf-8", errors="replace")


def _read(path: Path) -> list[str] | None:
    with suppress(FileNotFoundError):
        return path.read_text(encoding="utf-8", errors="replace").splitlines()
    return None


def alarms(config: Config) -> list[str]:
    """Why the published forecast is older than it should be."""
    root = root_of(config.name)
    was_busy, failure = is_busy(root), _read(root / FAILURE)
    if failure == [] and not (was_busy or is_busy(root)):
        failure = [_explained(INTERRUPTED, root)]
    missed = attendance.missed(config, datetime.now(UTC))
    return [*(failure or []), *([missed] if missed else [])]


def warnings_of(config: Config) -> list[str]:
    return _read(root_of(config.name) / WARNINGS) or []


@contextmanager
def recorded(root: Path) -> Iterator[list[str]]:
    """Yield a list for the run's warnings. They, or the error that ends the run, are kept for `nightcast status`."""
    warnings: list[str] = []
    _write(root / FAILURE, [])
    (root / WARNINGS).unlink(missing_ok=True)
    try:
        yield warnings
    except Exception as error:
        _write(root / FAILURE, [f"The last run failed. {describe(error, root)}"])
        raise
    if warnings:
        _write(root / WARNINGS, warnings)
    (root / FAILURE).unlink(missing_ok=True)
