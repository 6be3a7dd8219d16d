"""Finds the results that a run's folder or a nightly config stands for, and follows them as they are replaced."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.loading import built_in_names, load_config
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.ensemble.saving import load_model
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.report.results import SERIES, Results
from nightcast.tasks.storage.owned import settled


@dataclass
class Release:
    """One whole result, held in memory."""

    folder: Path
    stamp: tuple[int, int]
    results: Results
    models: Sequence[str]

    @cached_property
    def predictor(self) -> Predictor:
        return load_model(self.folder, self.models)


@dataclass
class Published:
    """`models` names the custom ones that may be loaded."""

    name: str
    folder: Path
    models: Sequence[str] = ()
    _release: Release | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def of_nights(cls, config: Config) -> Self:
        return cls(config.name, root_of(config.name) / "current", config.model_names)

    @classmethod
    def of(cls, source: str, models: Sequence[str] = ()) -> Self:
        path = Path(source).expanduser().absolute()
        if path.is_dir():
            return cls(path.resolve().name, path, models)
        if path.suffix.lower() in (".yaml", ".yml") or source in built_in_names():
            return cls.of_nights(load_config(source))
        raise NightcastError(f"{source!r} is neither a run's folder nor a nightly config's YAML file.")

    def now(self) -> Path:
        """A night's `current` is a link, which is followed once."""
        if not self.folder.is_dir():
            raise NightcastError(f"{self.name!r} has published nothing yet; run `nightcast nightly` with its config.")
        return self.folder.resolve()

    def release(self) -> Release:
        """The newest. Any thread may ask."""
        with self._lock, settled(folder := self.now()):
            state = (folder / SERIES).stat() if (folder / SERIES).exists() else None
            stamp = (state.st_ino, state.st_mtime_ns) if state else (0, 0)
            if self._release is None or (self._release.folder, self._release.stamp) != (folder, stamp):
                self._release = Release(folder, stamp, Results.read(folder, in_memory=True), self.models)
            return self._release
