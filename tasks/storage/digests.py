"""Short names for contents."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

LENGTH = 32


def json_digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:LENGTH]


def files_in(folder: Path) -> list[str]:
    """Every file under a folder, by its path from there."""
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def files_digest(paths: Iterable[Path]) -> str:
    """Of the files' names and contents, wherever they lie."""
    return json_digest([(path.name, file_digest(path)) for path in paths])
