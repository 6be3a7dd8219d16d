"""The settings that say what to forecast, and with which models."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from nightcast.data_contracts.settings.fields import Settings, Text, any_case, comma_separated, one_or_several, setting

MAX_HORIZON = 10_000
GRAND_TOTAL = "total"

Metric = Literal["smape", "mase", "mae", "rmse", "wape", "pinball"]
Preset = Literal["instant", "fast", "standard", "best"]


class ModelSpec(Settings):
    """A model by name, with its options. A label tells two uses of one model apart."""

    name: str
    label: str | None = Field(default=None, pattern=r"^\w[\w.+-]*$")
    seeds: int = Field(default=1, ge=1, le=100)
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"name": value.strip()} if isinstance(value, str) else value

    @property
    def title(self) -> str:
        return self.label or self.name.rpartition(":")[2].lower()


def _ascending(numbers: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(sorted(set(numbers)))


_NUMBERS = BeforeValidator(comma_separated, list[float] | float | str)
Levels = Annotated[tuple[Annotated[float, Field(gt=0, lt=1)], ...], Field(min_length=1), _NUMBERS]
Limits = Annotated[tuple[Annotated[float, Field(allow_inf_nan=False)], ...], _NUMBERS]
Models = Annotated[tuple[ModelSpec, ...], BeforeValidator(comma_separated, list[str | dict] | str | dict)]


def _grouping(value: object) -> object:
    """Columns as a list or as "a,b". The word "total" is the grand total, for a flag or a form."""
    names = [] if any_case(value) == GRAND_TOTAL else comma_separated(value)
    if not isinstance(names, list):
        return names
    return list(dict.fromkeys(name.strip() if isinstance(name, str) else name for name in names))


def _distinct(groupings: tuple[tuple[str, ...], ...]) -> tuple[tuple[str, ...], ...]:
    first = {frozenset(name.casefold() for name in columns): columns for columns in reversed(groupings)}
    return tuple(sorted(first.values(), key=groupings.index))


Grouping = Annotated[tuple[str, ...], BeforeValidator(_grouping, str | list[str])]
Groupings = Annotated[
    tuple[Grouping, ...], BeforeValidator(one_or_several, list[str | list[str]] | str), AfterValidator(_distinct)
]


class TrainingSettings(Settings):
    horizon: int = setting(..., "STEPS", "Steps to forecast, up to 10,000", ge=1, le=MAX_HORIZON)
    gap: int = setting(
        0, "STEPS", "Steps between the end of the data and the first one that is forecast", ge=0, le=MAX_HORIZON
    )
    metric: Annotated[Metric | None, BeforeValidator(any_case)] = setting(
        None,
        "NAME",
        "The error to minimise: `smape`, `mase`, `mae`, `rmse`, `wape` or `pinball`",
        "`smape`, or `mase` if values are negative or more than 1% of them are zero",
    )
    season: int | None = setting(
        None,
        "STEPS",
        "Steps in the main cycle",
        "from the frequency, or from the values if time is a plain number",
        ge=1,
        le=100_000,
    )
    preset: Annotated[Preset, BeforeValidator(any_case)] = setting(
        "standard", "NAME", "How hard to try: `instant`, `fast`, `standard` or `best`"
    )
    models: Models = setting(
        (), "A,B", "Models to train in place of the preset's. The two naive baselines are always scored"
    )
    extra_models: Models = setting((), "A,B", "Models to train beside the preset's")
    time_limit: float | None = setting(
        None,
        "SECONDS",
        "The time for all training, shared evenly among the networks and seeds. One that runs out keeps what it has "
        "learnt, and is marked in the leaderboard. Reading, scoring and forecasting come on top",
        gt=0,
    )
    seed: int = setting(
        0,
        "NUMBER",
        "The first random seed. A run repeats exactly on one machine with one thread count, unless a time limit "
        "cuts it",
        ge=0,
        lt=2**31,
    )
    folds: int = setting(2, "COUNT", "Backtest folds, from 2 to 20", ge=2, le=20)
    backtest_series: int = setting(
        10_000,
        "COUNT",
        "Backtests use a fixed sample of at most so many series, or a preset's fewer. The final fit sees no fewer",
        ge=1,
    )
    quantiles: Annotated[Levels, AfterValidator(_ascending)] = setting((0.1, 0.9), "A,B", "The quantiles to forecast")
    neighbours: int | None = setting(
        None,
        "COUNT",
        "How many of the series that move most like each one inform it, among up to 2,000 that end together",
        "8 if there are at least 20 times as many steps as series, otherwise 0",
        ge=0,
    )
    thresholds: Annotated[Limits, AfterValidator(_ascending)] = setting(
        (), "A,B", "Also forecast the chance of a value above each of these"
    )
    weight: Text = setting(None, "COL", "A column with a number for each series: how much its errors count")
    compare: Text = setting(
        None, "COL", "A column with the forecasts that you made before, to be scored beside the models"
    )
    totals: Groupings = setting(
        (), "A,B", "The columns by which to forecast sums, such as `state,store`; or `total`, for that of all series"
    )

    @property
    def model_names(self) -> list[str]:
        """The models that the user has named."""
        return [spec.name for spec in (*self.models, *self.extra_models)]

    @property
    def label_columns(self) -> list[str]:
        """Those that are read for each series, and that no model sees."""
        return [*(name for columns in self.totals for name in columns), *([self.weight] if self.weight else [])]
