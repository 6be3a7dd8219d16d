"""The one model behind YAML files, flags and deployment parameters."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from nightcast.data_contracts.errors import NightcastError, suggest
from nightcast.data_contracts.operations import Operations
from nightcast.data_contracts.source import Source

BUILT_IN = Path(__file__).parent / "configs"
MAX_HORIZON = 10_000

Metric = Literal["smape", "mase", "mae", "rmse"]
Preset = Literal["fast", "standard", "best"]


class ModelSpec(BaseModel):
    """A model by name, with its options. A label tells two uses of one model apart."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    label: str | None = Field(default=None, pattern=r"^\w[\w.+-]*$")
    seeds: int = Field(default=1, ge=1, le=100)
    options: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        return {"name": value.strip()} if isinstance(value, str) else value

    @property
    def title(self) -> str:
        return self.label or self.name.rpartition(":")[2].lower()


class Config(Source, Operations):
    """Everything that decides a run. docs/settings.md describes each key."""

    name: str = Field("forecast", pattern=r"^\w[\w .+-]*$", max_length=100)
    horizon: int = Field(ge=1, le=MAX_HORIZON)
    gap: int = Field(0, ge=0, le=MAX_HORIZON)
    metric: Metric | None = None
    season: int | None = Field(None, ge=1, le=100_000)
    preset: Preset = "standard"
    models: tuple[ModelSpec, ...] = ()
    time_limit: float | None = Field(None, gt=0)
    seed: int = Field(0, ge=0, lt=2**31)
    folds: int = Field(2, ge=2, le=20)
    backtest_series: int = Field(10_000, ge=1)
    quantiles: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = Field((0.1, 0.9), min_length=1)
    neighbours: int | None = Field(None, ge=0)
    thresholds: tuple[Annotated[float, Field(allow_inf_nan=False)], ...] = ()
    out: str | None = None

    @field_validator("metric", "preset", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("models", "quantiles", "thresholds", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        if isinstance(value, str):
            return [part for part in value.split(",") if part.strip()]
        return [value] if isinstance(value, int | float | dict) else value

    @field_validator("quantiles", "thresholds")
    @classmethod
    def _ascending(cls, value: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(sorted(set(value)))

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        """Validate settings, and put each mistake in a sentence."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise NightcastError(explain(error, cls)) from None

    def changed(self, /, **settings: Any) -> Self:
        return self.parse(self.model_dump(exclude_unset=True) | settings)

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """Pydantic's complaints as sentences."""
    sentences = []
    for problem in error.errors():
        key = ".".join(map(str, problem["loc"]))
        reason = problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] == "extra_forbidden":
            hint = suggest(key, model.model_fields) if len(problem["loc"]) == 1 else ""
            sentences.append(f"There is no setting {key!r}. {hint}".strip())
        elif problem["type"] == "missing":
            hint = ": give the number of steps to forecast, as in --horizon 14" if key == "horizon" else ""
            sentences.append(f"The setting {key!r} is required{hint}.")
        elif key:
            sentences.append(f"The setting {key!r} cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}.")
        else:
            sentences.append(f"{reason}.")
    return " ".join(sentences)


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))


def settings_of(target: str | Path) -> dict[str, Any]:
    """The settings that a YAML file, a built-in config's name or a path to data stands for."""
    path = Path(target).expanduser()
    if str(target) in built_in_names() and not path.is_file():
        return {"name": str(target)} | yaml.safe_load((BUILT_IN / f"{target}.yaml").read_bytes())
    if not path.exists():
        hint = "" if path.suffix else f" Nor is it a built-in config. {suggest(str(target), built_in_names())}"
        raise NightcastError(f"There is no file or folder {str(target)!r}; check the path.{hint}")
    stem = path.resolve().name.split(".")[0]
    name = "".join(c if c.isalnum() or c in "_-" else "_" for c in stem).lstrip("-")[:100] or "forecast"
    if path.suffix.lower() not in {".yaml", ".yml"}:
        return {"name": name, "data": str(path.resolve())}
    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise NightcastError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict):
        raise NightcastError(f"{path} must hold settings as 'key: value' lines, such as 'horizon: 14'.")
    if isinstance(settings.get("out"), str):
        settings["out"] = str(path.resolve().parent / Path(settings["out"]).expanduser())
    if isinstance(wiki := settings.get("wikimedia"), dict) and isinstance(wiki.get("pages"), str):
        wiki["pages"] = str(path.resolve().parent / Path(wiki["pages"]).expanduser())
    return {"name": name} | Source.anchored(settings, path.resolve().parent)


def load_config(target: str | Path, /, **overrides: Any) -> Config:
    """The config of a YAML file, a built-in name or a path to data. Overrides that are None are ignored."""
    return Config.parse(settings_of(target) | {key: value for key, value in overrides.items() if value is not None})
