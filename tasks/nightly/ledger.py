"""The record of a config's nights. It is published with the forecast, so the two never disagree."""

import hashlib
import uuid
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import TRAINING, Config
from nightcast.tasks.nightly.disk import FORMAT, numbers_in, read_record

Training = Literal["full", "warm", "none"]
Decision = Literal["promoted", "rejected", "failed", "held", "backfilled", "restored"]

FAR_WORSE = 2

# Ledgers keep digests of these settings in this order. One that comes later counts only where it is set.
OUTPUT_SETTINGS = ("static", "past", "future", "holidays", "horizon", "gap", "metric", "quantiles", "thresholds")
TRAINING_SETTINGS = (
    *("static", "past", "future", "holidays", "horizon", "gap", "metric", "season", "preset", "models", "time_limit"),
    *("seed", "folds", "backtest_series", "quantiles", "neighbours", "thresholds"),
)


def _digest(config: Config, names: Sequence[str]) -> str:
    settings = config.model_dump(mode="json")
    return hashlib.sha256(to_json({name: settings[name] for name in names})).hexdigest()[:12]


def output_digest(config: Config) -> str:
    """Of the settings that say what is forecast. Only models that share it can be compared."""
    return _digest(config, [*OUTPUT_SETTINGS, "totals"] if config.totals else OUTPUT_SETTINGS)


def training_digest(config: Config) -> str:
    """Of all the settings that shape training."""
    changed = config.model_dump(exclude_defaults=True)
    later = [name for name in (*TRAINING, "exclude") if name not in TRAINING_SETTINGS and name in changed]
    return _digest(config, [*TRAINING_SETTINGS, *later])


class Cause(StrEnum):
    """Why a night trained as it did."""

    NONE = ""
    FIRST_NIGHT = "the first night"
    OTHER_OUTPUT = "the settings ask for another kind of forecast"
    ROLLBACK = "a rollback holds the champion"
    SETTINGS = "the settings changed"
    FAILURE = "the last training failed"
    CADENCE = "the cadence"
    DRIFT = "drift"
    UNDO = "data was taken back"
    ORDINARY = "an ordinary night"


class Score(BaseModel):
    """The errors of a forecast and of the two baselines, on the same points."""

    points: int
    error: float
    naive: float
    seasonal_naive: float
    coverage: float | None = None  # The share of actuals between the lowest and the highest quantile.


class Gate(BaseModel):
    """Errors on steps that neither model has trained on."""

    first: str
    last: str
    points: int
    champion: float | None  # None if it could not forecast them.
    challenger: float
    seasonal_naive: float
    naive: float | None = None

    @property
    def baseline(self) -> float:
        return min(self.seasonal_naive, self.seasonal_naive if self.naive is None else self.naive)

    @property
    def both_lose(self) -> bool:
        """Whether each model is far worse than the better baseline."""
        return all(
            is_far_worse(error, self.baseline) for error in (self.challenger, self.champion) if error is not None
        )


def is_far_worse(error: float, baseline: float) -> bool:
    return error > FAR_WORSE * baseline > 0


class Alert(BaseModel):
    series_id: str
    time: str
    kind: Literal["high", "low", "zero"]
    actual: float
    forecast: float
    low: float
    high: float


class Night(BaseModel):
    """A night's number also names the model that it trained and the forecast that it issued."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    number: int
    as_of: str
    cutoff: int
    end: int
    version: int  # Of the store.
    training_digest: str = Field(validation_alias="recipe", serialization_alias="recipe")
    output_digest: str = Field(validation_alias="promise", serialization_alias="promise")
    counts: dict[str, int]
    spikes: list[str] = []
    drift: list[str] = []
    training: Training = "none"
    cause: Cause = Cause.NONE
    seconds: float = 0.0  # Of training.
    gate: Gate | None = None
    decision: Decision = "held"
    reason: str = ""
    champion: int = 0
    metric: str = ""
    backtest: float | None = None
    backtest_baselines: dict[str, float] = {}
    alerts: list[Alert] = []  # The largest. `counts` has their number, and that of the actuals judged.
    run_link: str | None = None  # To the run in Prefect.
    rolled_back: bool = False
    undone: bool = False  # Its data was taken back, and so its model and its forecast no longer count.
    live: Score | None = None  # On all the actuals that have come.
    first_day: Score | None = None

    @property
    def has_model(self) -> bool:
        return self.decision in ("promoted", "rejected") and not self.undone

    @property
    def outcome(self) -> str:
        return "taken back" if self.undone else "rolled back" if self.rolled_back else self.decision

    def is_like(self, other: "Night") -> bool:
        """Whether the errors of the two nights can be compared."""
        return (self.output_digest, self.metric) == (other.output_digest, other.metric)


class Accuracy(BaseModel):
    """Of the forecasts that are still being scored."""

    overall: Score
    nominal_coverage: float | None
    by_step: dict[int, Score]
    by_segment: dict[str, dict[str, Score]]
    totals: dict[str, Score] = {}  # By level.


class Ledger(BaseModel):
    format: int = FORMAT
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    nights: list[Night] = []
    champions: list[int] = []  # The present one last, after those that a rollback can restore.
    held_until: int = 0  # The last night on which a rollback bars challengers.
    accuracy: Accuracy | None = None

    @classmethod
    def load(cls, root: Path) -> Self:
        if (root / "current").is_symlink():
            return read_record(root / "current" / "ledger.json", cls)
        if (root / "current").exists() or max(numbers_in(root / "forecasts"), default=0) > 1:
            raise NightcastError(f"{root / 'current'} must be a link to the newest folder in `releases`; restore it.")
        return cls()

    def night(self, number: int) -> Night:
        return self.nights[number - 1]

    @property
    def regular(self) -> list[Night]:
        """The nights that published, and that stand."""
        return [night for night in self.nights if night.decision != "backfilled" and not night.undone]

    @property
    def last(self) -> Night | None:
        return next(reversed(self.regular), None)

    @property
    def challenger(self) -> Night | None:
        return next((night for night in reversed(self.nights) if night.has_model and not night.rolled_back), None)

    def newest_of(self, champion: int) -> Night:
        """The last night on which a champion issued the forecast."""
        return next(night for night in reversed(self.regular) if night.champion == champion)

    @property
    def published(self) -> Night:
        return self.newest_of(self.champions[-1])
