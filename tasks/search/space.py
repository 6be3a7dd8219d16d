"""The options that a search varies, and the values that it tries."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import yaml
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.loading import load_yaml
from nightcast.data_contracts.settings.training import ModelSpec
from nightcast.models import registry
from nightcast.models.base import Goal
from nightcast.tasks.train.plan import checked_options

Space = dict[str, BaseDistribution]


def parse_value(text: str) -> Any:
    """A number, a word, true, false or a [list], as YAML reads it."""
    try:
        return load_yaml(text)
    except yaml.YAMLError:
        raise NightcastError(f"Cannot read the value {text!r}; write a number, a word, or a list as [1, 2].") from None


def with_options(spec: ModelSpec, options: Mapping[str, Any]) -> ModelSpec:
    return spec.model_copy(update={"options": spec.options | dict(options)})


def chosen_model(config: Config, name: str | None, fixed: Mapping[str, str]) -> ModelSpec:
    """The model to tune, with the options that the config gives it and those that every trial shares."""
    specs = [spec for spec in config.models if name in (None, spec.name, spec.title)]
    if name is None and len(specs) != 1:
        raise NightcastError("A search tunes one model: name it with --model.")
    spec = specs[0] if specs else ModelSpec(name=str(name))
    spec = with_options(spec, {option: parse_value(text) for option, text in fixed.items()})
    return with_options(spec, checked_options(spec))


def _distribution(spec: ModelSpec, name: str, text: str) -> BaseDistribution:
    """LOW:HIGH is a range, on a log scale if it spans a factor of ten. A,B,C is a choice."""
    parts = text.split(":" if ":" in text else ",")
    values = [checked_options(with_options(spec, {name: parse_value(part)}))[name] for part in parts]
    if ":" not in text and all(isinstance(value, str | int | float | None) for value in values):
        return CategoricalDistribution(values)
    if len(values) != 2 or not all(type(value) in (int, float) for value in values) or values[0] >= values[1]:
        raise NightcastError(f"Cannot vary {name!r} over {text!r}; give a range as LOW:HIGH or a choice as A,B,C.")
    low, high = values
    return (IntDistribution if isinstance(low, int) else FloatDistribution)(low, high, log=0 < 10 * low <= high)


def _usual(spec: ModelSpec, goal: Goal) -> dict[str, str]:
    """Ranges around a model's defaults, for the options that the user has not set."""
    options = registry.create(spec.name, goal, **checked_options(spec)).options
    known = {option.name: getattr(options, option.name) for option in fields(options)}
    ranges = {"scaler": "robust,standard,revin", "recency": "1:3", "dropout": "0:0.3"}
    ranges["lookback"] = f"{max(goal.horizon, 2 * goal.season, 4)}:{max(6 * goal.horizon, 12 * goal.season, 24)}"
    if known.get("optimizer") == "adamw":
        ranges |= {"learning_rate": "0.0003:0.01", "weight_decay": "0.0001:0.3"}
    elif rate := "optimizer" not in known and known.get("learning_rate"):
        ranges["learning_rate"] = f"{rate / 4:f}:{rate * 4:f}"
    for size in {"width", "hidden"} & known.keys():
        step = known.get("heads", 1)  # A Transformer's width is a multiple of its heads.
        ranges[size] = ",".join(str(max(round(known[size] * factor / step), 1) * step) for factor in (0.5, 1, 2))
    return {name: text for name, text in sorted(ranges.items()) if name in known and name not in spec.options}


def make_space(spec: ModelSpec, goal: Goal, vary: Mapping[str, str]) -> Space:
    ranges = vary or _usual(spec, goal)
    if not ranges:
        raise NightcastError(f"The model {spec.name!r} has no usual options left to search; name some with --vary.")
    return {name: _distribution(spec, name, str(text)) for name, text in ranges.items()}
