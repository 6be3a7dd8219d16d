"""The settings that say how to read a user's data. docs/data.md describes each key."""

import codecs
import re
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from nightcast.data_contracts.errors import suggest
from nightcast.data_contracts.grid import DAY, HOUR, Grid, Unit

DATASET = "dataset:"

Combine = Literal["mean", "sum", "min", "max", "first", "last"]

_PERIODS: dict[str, tuple[Unit, int]] = {
    "s|sec|second|secondly": ("second", 1),
    "min|minute|minutely": ("second", 60),
    "halfhourly": ("second", HOUR // 2),
    "h|hour|hourly": ("second", HOUR),
    "d|day|daily": ("day", 1),
    "b|businessday|businessdaily": ("business_day", 1),
    "w|week|weekly": ("day", 7),
    "mo|ms|me|month|monthly": ("month", 1),
    "q|qs|qe|quarter|quarterly": ("month", 3),
    "y|ys|ye|year|yearly|annual": ("month", 12),
    "integer|integerstep": ("integer", 1),
}


def named_grid(frequency: str) -> Grid:
    """The grid that a name such as 'daily', '15min' or '2-week' stands for. Weeks start on Monday."""
    for names, (unit, size) in _PERIODS.items():
        if match := re.fullmatch(rf"([1-9]\d{{0,8}})?(?:{names})s?", re.sub(r"[-_ ]", "", frequency.lower())):
            step = size * int(match[1] or 1)
            if unit == "second" and step % DAY == 0:
                unit, step = "day", step // DAY
            return Grid(unit, step, offset=4 if unit == "day" and step % 7 == 0 else 0)
    raise ValueError("use a name such as 15min, hourly, daily, business-daily, weekly, monthly, quarterly or yearly")


class Columns(BaseModel):
    """Where a table is, and which of its columns say what and when."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    data: str | None = None
    id: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = Field(default=None, pattern=r"^[\t -~]$")
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    time_format: str | None = None

    @field_validator("id", "time", "target", "static", "past", "future", "missing", mode="before", check_fields=False)
    @classmethod
    def _one_or_several(cls, value: object) -> object:
        return () if value is None else (value,) if isinstance(value, str | int | float) else value

    @field_validator("data", mode="before")
    @classmethod
    def _path_as_text(cls, value: object) -> object:
        return str(value) if isinstance(value, Path) else value

    @field_validator("separator", mode="before")
    @classmethod
    def _tab(cls, value: object) -> object:
        return "\t" if value in ("tab", "\\t") else value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str | None) -> str | None:
        try:
            return value and codecs.lookup(value).name
        except LookupError:
            raise ValueError("use a name such as utf-8, cp949 or cp1252") from None


class Join(Columns):
    """A further table that holds covariates."""

    data: str

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: object) -> object:
        return {"data": value} if isinstance(value, str | Path) else value


class Inferred(BaseModel):
    """What an earlier reading found. It settles only what newer data leaves open, so any layout stays readable."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    series: tuple[str, ...] = ()  # The first few ids.
    grid: Grid | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    sentinels: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()


class Source(Columns):
    target: tuple[str, ...] = ()
    frequency: str | None = None
    timezone: str | None = None
    since: str | None = None
    until: str | None = None
    aggregate: Combine | None = None
    duplicates: Combine | None = None
    missing: tuple[str, ...] = ()
    sentinels: bool = True

    static: tuple[str, ...] = ()
    past: tuple[str, ...] = ()
    future: tuple[str, ...] = ()
    join: tuple[Join, ...] = ()
    holidays: str | None = None

    minimum: float | None = Field(default=None, allow_inf_nan=False)
    maximum: float | None = Field(default=None, allow_inf_nan=False)
    max_missing_share: float | None = Field(default=None, ge=0, le=1)
    min_observed: int | None = Field(default=None, ge=0)

    simulated_series: int = Field(default=2000, ge=1, le=1_000_000)
    inferred: Inferred | None = None

    @field_validator("join", mode="before")
    @classmethod
    def _one_join(cls, value: object) -> object:
        return () if value is None else (value,) if isinstance(value, str | Path | dict) else value

    @field_validator("since", "until", mode="before")
    @classmethod
    def _time_as_text(cls, value: object) -> object:
        return None if value is None else str(value)

    @field_validator("holidays", mode="before")
    @classmethod
    def _norway(cls, value: object) -> object:
        return "NO" if value is False else value  # YAML reads a bare NO as false.

    @field_validator("frequency")
    @classmethod
    def _known_frequency(cls, value: str | None) -> str | None:
        return value and named_grid(value).name

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, value: str | None) -> str | None:
        if value is None:
            return None
        zones = {zone.lower(): zone for zone in sorted(available_timezones())}
        if value.lower() not in zones:
            raise ValueError(f"use a name such as Asia/Seoul. {suggest(value, zones.values())}")
        return zones[value.lower()]

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        for name in {name.casefold() for name in self.future} & {name.casefold() for name in self.target}:
            raise ValueError(f"{name!r} is a target, so it cannot also be known in the future: take it out of `future`")
        declared = [name.casefold() for name in (*self.static, *self.past, *self.future)]
        for name in declared:
            if declared.count(name) > 1:
                raise ValueError(f"{name!r} is declared twice: give it one role among `static`, `past` and `future`")
        return self

    @staticmethod
    def anchored(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
        """A config file's settings, with its relative paths made absolute from its folder."""

        def anchor(value: Any) -> Any:
            if isinstance(value, list):
                return [anchor(item) for item in value]
            if isinstance(value, dict):
                return value | {key: anchor(value[key]) for key in ("data", "join") if key in value}
            if isinstance(value, str) and not value.startswith(DATASET):
                return str(folder / Path(value).expanduser())
            return value

        return anchor(settings)
