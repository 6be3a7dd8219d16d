"""All the settings together, and which of them each job uses."""

from collections.abc import Collection, Mapping
from typing import Any, Self

import yaml
from pydantic import ValidationError

from nightcast.data_contracts.errors import NightcastError, suggest
from nightcast.data_contracts.settings.operating import NightlySettings, RunSettings
from nightcast.data_contracts.settings.reading import Source
from nightcast.data_contracts.settings.training import TrainingSettings

READING = tuple(name for name in Source.model_fields if name not in ("data", "inferred"))
TRAINING = tuple(TrainingSettings.model_fields)
RUNNING = tuple(RunSettings.model_fields)
NIGHTLY = tuple(NightlySettings.model_fields)


def _without(names: tuple[str, ...], *unused: str) -> tuple[str, ...]:
    return tuple(name for name in names if name not in unused)


# What a flag, a keyword or a deployment may set. A YAML file may hold any setting, since several jobs share one.
OF_RUN = (*TRAINING, *RUNNING, "data", *READING)
OF_FIT = _without(OF_RUN, "data", "dask")
OF_SEARCH = _without(OF_RUN, "extra_models", "quantiles", "thresholds", "compare", "totals", "write", "write_table")
OF_PREDICT = ("quantiles", "thresholds", *READING)
OF_PREDICT_TO_FILE = (*OF_PREDICT, "write_table")
OF_NIGHT = (*_without(OF_RUN, "compare"), *_without(NIGHTLY, "schedule", "deadline"))

# What other libraries call our settings.
OTHER_NAMES = {
    **dict.fromkeys(("h", "n", "fh", "steps", "periods", "prediction_length", "forecast_horizon"), "horizon"),
    "freq": "frequency",
    **dict.fromkeys(("id_col", "id_column", "unique_id", "item_id", "group_cols"), "id"),
    **dict.fromkeys(("ds", "date", "time_col", "timestamp_column"), "time"),
    **dict.fromkeys(("y", "target_col", "value_cols"), "target"),
    **dict.fromkeys(("level", "quantile_levels", "interval_width"), "quantiles"),
    **dict.fromkeys(("season_length", "seasonality", "sp"), "season"),
    **dict.fromkeys(("eval_metric", "loss"), "metric"),
    **dict.fromkeys(("n_windows", "num_val_windows"), "folds"),
    **dict.fromkeys(("futr_exog_list", "known_covariates_names", "exog"), "future"),
    "hist_exog_list": "past",
    "random_state": "seed",
}


class Config(NightlySettings, Source, TrainingSettings, RunSettings):
    """Everything that decides a run. Its keys are flat, as users write them."""

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        """Validate settings, and put each mistake in a sentence."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise NightcastError(" ".join(map(_sentence, error.errors()))) from None

    def changed(self, /, **settings: Any) -> Self:
        return self.parse(self.model_dump(exclude_unset=True) | settings)

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def _meant(name: str, choices: Collection[str]) -> str:
    ours = OTHER_NAMES.get(name.lower())
    return f"Did you mean {ours!r}?" if ours in choices else suggest(name, choices)


def _sentence(problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "extra_forbidden":
        hint = _meant(key, Config.model_fields) if len(problem["loc"]) == 1 else ""
        return f"There is no setting {key!r}. {hint}".strip()
    if problem["type"] == "missing":
        hint = ": give the number of steps to forecast, as in --horizon 14" if key == "horizon" else ""
        return f"The setting {key!r} is required{hint}."
    if key:
        return f"The setting {key!r} cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}."
    return f"{reason}."


def refuse_unused(given: Mapping[str, Any], used: Collection[str], job: str) -> None:
    """A setting that a job would ignore is a mistake. `job` names it in the message."""
    for name, value in given.items():
        if name not in Config.model_fields:
            raise NightcastError(f"There is no setting {name!r}. {_meant(name, used)}")
        if value is not None and name not in used:
            raise NightcastError(f"The setting {name!r} does not apply to {job}; leave it out.")
