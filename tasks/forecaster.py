"""A trained ensemble with all that it needs to forecast newer data."""

import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from nightcast.data_contracts.config import Config
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import chance_name, quantile_name, step_table
from nightcast.models import exceedance, fallback
from nightcast.models.base import Goal
from nightcast.models.ensemble import Ensemble
from nightcast.models.intervals import Distribution, Intervals, swings
from nightcast.models.traits import Traits
from nightcast.tasks import featurize, validate
from nightcast.tasks.cache import replace_folder
from nightcast.tasks.inputs import check_future, checked_reading

FORMAT = 1
MANIFEST = "forecaster.json"
CHUNK_ROWS = 1_000_000


def chunks(series: int, horizon: int) -> Iterator[slice]:
    size = max(CHUNK_ROWS // horizon, 1)
    return (slice(first, first + size) for first in range(0, series, size))


def model_folder(path: str | PathLike[str]) -> Path:
    """The saved model at a path, or in the run's folder there."""
    given = Path(path).expanduser().resolve()
    for folder in (given / "model", given):
        if (folder / MANIFEST).exists():
            return folder
    raise NightcastError(f"There is no model in {str(path)!r}; give the folder of a finished run.")


@dataclass(frozen=True)
class Forecaster:
    config: Config
    goal: Goal
    grid: Grid
    neighbours: int
    ensemble: Ensemble = field(repr=False)
    intervals: Intervals = field(repr=False)
    typical_levels: list[float] = field(repr=False)
    trained_until: int  # The grid position after the last that training saw.
    leaderboard: pl.DataFrame = field(repr=False)
    panel: Panel | None = field(default=None, repr=False)  # The training data, if it is still at hand.

    def predict(self, data: Any = None, **reading: Any) -> pl.DataFrame:
        """Forecast from the end of `data`: a frame or a path, by default the data that `fit` was given.

        Keywords override the settings with which the training data was read, such as `target`.
        """
        panel = self.read(data, **reading)
        table = self.forecast(panel)
        profile = validate.profile_forecast(table, panel, self.config.horizon, self.config.quantiles)
        validate.enforce(validate.check("forecast", profile, self.config))
        return table

    def predict_days(self, data: Any = None, **reading: Any) -> pl.DataFrame:
        """For each calendar day that ends within the horizon, its mean and the chance that it passes each threshold."""
        if not (self.config.thresholds and exceedance.has_days(self.grid)):
            raise NightcastError("Daily chances need data finer than a day, and a model trained with `thresholds`.")
        return self.day_table(self.featurized(self.read(data, **reading)))

    def read(self, data: Any = None, **reading: Any) -> Panel:
        if data is not None:
            return checked_reading(self.config.changed(**reading), data).panel
        if self.panel is None:
            raise NightcastError("A loaded model keeps no data: pass predict the history to forecast from.")
        return self.panel

    def featurized(self, panel: Panel, features: pl.DataFrame | None = None) -> Panel:
        if (panel.grid.unit, panel.grid.step) != (self.grid.unit, self.grid.step):
            raise NightcastError(
                f"The model was trained on {self.grid.name} data, and this data is {panel.grid.name}. "
                "Give it data of the same frequency, or train a new model."
            )
        check_future(panel, self.goal.horizon)
        if features is None:
            features = featurize.learn(panel, self.goal.seasons, self.neighbours)
        return featurize.attach(panel, features)

    def forecast(self, panel: Panel) -> pl.DataFrame:
        """The forecast table of a panel."""
        ready = self.featurized(panel)
        return pl.concat(self.table(ready.take(part)) for part in chunks(len(ready), self.goal.horizon))

    def distribution(self, ready: Panel) -> tuple[Distribution, np.ndarray]:
        """What may happen to each series of a featurized panel, and the index of its fallback reason."""
        traits = Traits.of(ready)
        reasons = fallback.reasons(ready, self.goal, traits)
        modelled, others = np.flatnonzero(reasons == fallback.MODELLED), np.flatnonzero(reasons != fallback.MODELLED)
        centre = np.empty((len(ready), self.goal.horizon), dtype=np.float32)
        centre[modelled] = self.ensemble.predict(ready.take(modelled))
        centre[others] = np.nan_to_num(fallback.last_level(ready.take(others)), nan=self.typical_levels[50])[:, None]
        empty = traits.observed == 0
        traits.minimum[empty], traits.whole[empty] = self.typical_levels[0], self.typical_levels[50].is_integer()
        return self.intervals.around(traits.clip(centre), swings(ready, self.goal, traits), traits), reasons

    def table(self, ready: Panel) -> pl.DataFrame:
        """The forecast table of a featurized panel, or of a chunk of one."""
        (spread, reasons), gap = self.distribution(ready), self.goal.gap
        columns, empty = {"forecast": spread.forecast}, spread.traits.observed == 0
        for level in self.config.quantiles:
            columns[quantile_name(level)] = spread.quantile(level)
            columns[quantile_name(level)][empty] = self.typical_levels[round(100 * level)]
        for threshold in self.config.thresholds:
            columns[chance_name(threshold)] = spread.above(threshold)
            columns[chance_name(threshold)][empty] = np.mean(np.array(self.typical_levels) > threshold)
        scored = {name: column[:, gap:].astype(np.float64) for name, column in columns.items()}
        why = pl.Series("fallback", [None, *fallback.REASONS]).gather((reasons + 1).repeat(self.config.horizon))
        return step_table(ready.grid, ready.ids, ready.ends + gap, scored).with_columns(why)

    def day_table(self, ready: Panel) -> pl.DataFrame:
        days, thresholds = exceedance.Days.of(ready, self.goal.horizon), self.config.thresholds
        mean, chances = days.chances(self.distribution(ready)[0], thresholds)
        columns = {"series_id": pl.Series(ready.ids[days.windows].tolist(), dtype=pl.String), "day": days.dates}
        table = pl.DataFrame(columns | {"mean": mean} | dict(zip(map(chance_name, thresholds), chances, strict=True)))
        return table.fill_nan(None)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write JSON and NumPy arrays, no pickles. An earlier model in the folder is replaced, and other files kept."""
        folder = Path(folder).expanduser()
        if folder.exists() and not (folder / MANIFEST).exists() and (folder.is_file() or any(folder.iterdir())):
            raise NightcastError(f"{folder} already holds other files; save the model to a new or empty folder.")
        manifest = {
            "format": FORMAT,
            "config": self.config.model_dump(mode="json", exclude_unset=True),
            "goal": asdict(self.goal),
            "grid": asdict(self.grid),
            "neighbours": self.neighbours,
            "typical_levels": self.typical_levels,
            "trained_until": self.trained_until,
        }
        with replace_folder(folder) as draft:
            self.ensemble.save(draft)
            self.intervals.save(draft / "intervals.npz")
            self.leaderboard.write_parquet(draft / "leaderboard.parquet")
            (draft / MANIFEST).write_text(json.dumps(manifest, indent=1))
            for path in folder.glob("*"):
                if not (draft / path.name).exists() and not re.fullmatch(r"member-\d+-\d+", path.name):
                    (shutil.copytree if path.is_dir() else shutil.copy2)(path, draft / path.name)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Open a saved model, or the model in a run's folder."""
        folder = model_folder(folder)
        try:
            saved = json.loads((folder / MANIFEST).read_text())
            if saved["format"] > FORMAT:
                raise NightcastError(
                    f"The model in {folder} has format {saved['format']}, and this Nightcast reads up to {FORMAT}. "
                    "Upgrade Nightcast."
                )
            return cls(
                Config.parse(saved["config"]),
                Goal(**saved["goal"]),
                Grid(**saved["grid"]),
                saved["neighbours"],
                Ensemble.load(folder),
                Intervals.load(folder / "intervals.npz"),
                saved["typical_levels"],
                saved["trained_until"],
                pl.read_parquet(folder / "leaderboard.parquet"),
            )
        except NightcastError:
            raise
        except Exception as error:  # Each library has its own error for a cut or missing file.
            raise NightcastError(f"The model in {folder} is damaged ({error}); restore it, or train again.") from error
