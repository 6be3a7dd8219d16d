"""Describes the values that stages exchange as JSON, and restores them, without pickles.

An array, a table or a fitted model is a *part*: a file or folder named by the digest of its contents, for which the
description holds only that name. Equal values so have equal descriptions, and a part is stored once.
"""

import hashlib
import os
import pkgutil
import weakref
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel

from nightcast.data_contracts import buffers
from nightcast.models import custom, registry
from nightcast.models.base import Fitted
from nightcast.tasks.storage.atomic import draft_beside, remove
from nightcast.tasks.storage.digests import file_digest, files_digest, files_in, json_digest
from nightcast.tasks.storage.home import cache_folder

_digests: dict[int, str] = {}  # Of the parts that this process holds, by their identity.


class MissingPartError(FileNotFoundError):
    """A part has been deleted, or is damaged."""


def describe(value: Any, store: bool = True) -> Any:
    """Without `store`, arrays are only digested: the description then serves as a key, and cannot be restored."""
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [describe(item, store) for item in value]
        case tuple():
            return {"tuple": [describe(item, store) for item in value]}
        case Mapping():
            return {"dict": {key: describe(item, store) for key, item in value.items()}}
        case np.ndarray() if value.dtype == object:
            return {"texts": _stored(value, lambda path: _write_texts(value, path))}
        case np.ndarray():
            return {"array": _array(value, store)}
        case pl.DataFrame():
            return {"table": _stored(value, lambda path: _write_table(value, path))}
        case Fitted():
            return {"fitted": _stored(value, value.save), "code": custom.code_digest(value.model.name)}
        case BaseModel():
            return {"settings": value.model_dump(mode="json", exclude_unset=True), "class": _class_name(value)}
    if not is_dataclass(value):
        raise TypeError(f"A cached stage cannot take or give a {type(value).__name__}")
    members = {field.name: describe(getattr(value, field.name), store) for field in fields(value)}
    return {"fields": members, "class": _class_name(value)}


def restore(description: Any) -> Any:
    match description:
        case list():
            return [restore(item) for item in description]
        case {"tuple": items}:
            return tuple(restore(item) for item in items)
        case {"dict": items}:
            return {key: restore(item) for key, item in items.items()}
        case {"texts": digest}:
            return _opened(digest, lambda path: pl.read_parquet(path, glob=False).to_series().to_numpy())
        case {"array": digest}:
            return _opened(digest, buffers.load)
        case {"table": digest}:
            return _opened(digest, lambda path: pl.read_parquet(path, glob=False))
        case {"fitted": digest}:
            return _opened(digest, registry.load)
        case {"settings": settings, "class": name}:
            return _class_named(name).model_validate(settings)
        case {"fields": members, "class": name}:
            return _class_named(name)(**{key: restore(item) for key, item in members.items()})
    return description


def _class_name(value: object) -> str:
    return f"{type(value).__module__.removeprefix('nightcast.')}:{type(value).__qualname__}"


def _class_named(name: str) -> Any:
    kind = pkgutil.resolve_name(f"nightcast.{name}")
    if not (isinstance(kind, type) and kind.__module__.startswith("nightcast.")):
        raise MissingPartError(name)
    return kind


def _path(digest: str) -> Path:
    return cache_folder() / f"part-{digest}"


def _remember(part: object, digest: str) -> str:
    if isinstance(part, np.ndarray):
        part.flags.writeable = False  # Or it could outlive its digest.
    if id(part) not in _digests:
        weakref.finalize(part, _digests.pop, id(part), None)
    _digests[id(part)] = digest
    return digest


def _is_stored(digest: str | None) -> bool:
    """Also marks the part as used, which keeps it from being pruned."""
    try:
        os.utime(_path(str(digest)))
    except FileNotFoundError:
        return False
    return True


def _stored(part: object, write: Callable[[Path], object], digest: str | None = None) -> str:
    """Store a part if it is not stored yet, and return its digest."""
    digest = digest or _digests.get(id(part))
    if digest and _is_stored(digest):
        return digest
    draft = draft_beside(_path("new"))
    try:
        write(draft)
        if digest is None:
            digest = files_digest(draft / name for name in files_in(draft)) if draft.is_dir() else file_digest(draft)
        try:
            draft.replace(_path(digest))
        except OSError:
            if not _is_stored(digest):  # Otherwise another run stored the same folder first.
                raise
    finally:
        remove(draft)
    return _remember(part, digest)


def _opened(digest: str, read: Callable[[Path], Any]) -> Any:
    try:
        os.utime(_path(digest))
        part = read(_path(digest))
    except Exception as error:  # Each library has its own error for a cut file.
        remove(_path(digest))
        raise MissingPartError(f"{_path(digest)} cannot be read ({error})") from error
    _remember(part, digest)
    return part


def _array(array: np.ndarray, store: bool) -> str:
    def write(path: Path) -> None:
        with path.open("wb") as file:
            np.save(file, array)

    if (digest := _digests.get(id(array))) is None:
        contents = hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
        digest = _remember(array, json_digest([array.dtype.str, array.shape, contents]))
    return _stored(array, write, digest) if store else digest


def _write_table(table: pl.DataFrame, path: Path) -> None:
    table.rechunk().write_parquet(path, compression="lz4", statistics=False)


def _write_texts(texts: np.ndarray, path: Path) -> None:
    _write_table(pl.Series("text", texts.tolist(), pl.String).to_frame(), path)
