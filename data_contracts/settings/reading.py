"""The settings that say how to read a user's data, and what it must be like."""

import codecs
import re
from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import available_timezones

from pydantic import BeforeValidator, Field, field_validator, model_validator

from nightcast.data_contracts.errors import suggest
from nightcast.data_contracts.grid import Grid, named_grid
from nightcast.data_contracts.labels import ColumnType
from nightcast.data_contracts.settings.fields import Location, Settings, Text, Texts, one_or_several, setting

Combine = Literal["mean", "sum", "min", "max", "first", "last"]
Absent = Literal["zero", "missing"]


class Columns(Settings):
    """Where a table is, and which of its columns say what and when."""

    data: Location | None = setting(
        None,
        "PATH",
        "A file, a folder, a pattern such as `air_*.csv`, `dataset:NAME`, or the address of S3 or a database",
    )
    table: Text = setting(None, "NAME", "The table or the view to read from a database")
    query: Text = setting(None, "SQL", "The query whose rows to read from a database, in place of a table")
    id: Texts = setting((), "COL", "The columns that name a series", "inferred")
    time: Texts = setting((), "COL", "The time column, or its parts, such as a date and an hour", "inferred")
    sheet: Text = setting(None, "NAME", "The sheet of a workbook", "the first with a table")
    encoding: str | None = setting(None, "NAME", "The text encoding, such as `utf-8` or `cp949`", "inferred")
    separator: str | None = setting(
        None, "MARK", "The character between columns, or `tab`", "inferred", pattern=r"^([\t -~]|tab|\\t)$"
    )
    decimal: Literal[".", ","] | None = setting(None, "MARK", "The decimal mark, a point or a comma", "inferred")
    day_first: bool | None = setting(None, "", "Whether `01/02/2024` is 1 February", "inferred")
    time_format: str | None = setting(None, "FORMAT", "A strftime pattern, `integer`, `excel` or `unix`", "inferred")

    @field_validator("separator")
    @classmethod
    def _tab(cls, value: str | None) -> str | None:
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

    data: Location

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: object) -> object:
        return {"data": value} if isinstance(value, str | Path) else value


Joins = Annotated[tuple[Join, ...], BeforeValidator(one_or_several, list[str | dict] | str | dict)]


class Period(Settings):
    """Both ends count, and one that is left out is open. A bare day, month or year is the whole of it."""

    since: Text = None
    until: Text = None
    series: Texts = ()  # By default, all.


def _exclusion(value: object) -> object:
    """A text is a time, two with ".." between them, or else a file."""
    if isinstance(value, dict | Period):
        return value
    time = r"(\d(?:[-\d/:TWQ ]|\.\d)*)"
    if match := re.fullmatch(rf"{time}?\.\.\s*{time}?|{time}", text := str(value).strip()):
        since, until = (one and one.strip() for one in (match[3] or match[1], match[3] or match[2]))
        return {"since": since, "until": until} if since or until else text
    return text


def exclusions_of(value: object) -> list[object]:
    return [_exclusion(one) for one in (value if isinstance(value, list | tuple) else [value]) if one is not None]


Exclusions = Annotated[tuple[Period | str, ...], BeforeValidator(exclusions_of, list[str | dict] | str | dict)]


class Inferred(Settings):
    """What an earlier reading found. It settles only what newer data leaves open, so any layout stays readable."""

    id: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    target: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # All of the table's, unless newer data may have more that count.
    series: tuple[str, ...] = ()  # The first few ids.
    grid: Grid | None = None
    day_first: bool | None = None
    decimal: Literal[".", ","] | None = None
    sentinels: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()
    types: dict[str, ColumnType] = Field(default_factory=dict)  # Of the labels.
    absent: Absent | None = None
    is_log: bool | None = None  # Whether the rows that are summed are events, and not readings at regular times.
    shared_end: bool | None = None
    closed: tuple[tuple[int, int], ...] = ()  # The ranges of the week's steps, from Monday, that never have a row.
    hours_end: bool = False  # Hours run from 1 to 24, so each is named for its end.

    @property
    def closed_steps(self) -> tuple[int, ...]:
        return tuple(step for first, end in self.closed for step in range(first, end))


class Source(Columns):
    target: Texts = setting((), "COL", "The columns to forecast", "inferred")
    frequency: str | None = setting(
        None,
        "NAME",
        "The step, such as `15min`, `hourly`, `daily`, `business-daily`, `weekly`, `monthly`, `quarterly` or `yearly`",
        "inferred",
    )
    timezone: str | None = setting(
        None, "ZONE", "The zone of the data's clock, or the one to convert zoned times to, such as `Asia/Seoul`"
    )
    since: Text = setting(None, "TIME", "The first time to read")
    until: Text = setting(None, "TIME", "The last time to read. A bare day, month or year includes the whole of it")
    aggregate: Literal[Combine, "count"] | None = setting(
        None, "HOW", "Combines the rows within a step: `sum`, `count`, `mean`, `min`, `max`, `first` or `last`"
    )
    absent: Absent | None = setting(
        None, "WORD", "What a step without a row means: `zero` or `missing`", "`zero` in a summed or counted log"
    )
    ends: Literal["shared", "own"] | None = setting(
        None, "WORD", "Whether forecasts start from one `shared` present, or after each series' `own` end", "inferred"
    )
    exclude: Exclusions = setting(
        (), "PERIOD", "Periods to treat as unobserved, such as `2020-03-15..2020-05-31`, or a file that lists them"
    )
    duplicates: Combine | None = setting(
        None, "HOW", "Combines different values of one series and time, as `aggregate` does"
    )
    missing: Texts = setting((), "VALUE", "Further numbers or words that mean no value")
    sentinels: bool = setting(True, "", "Whether to read codes such as -9999 as missing")
    flag: Texts = setting((), "COL", "A column of quality flags: one for all targets, or one for each")
    good: Texts = setting((), "VALUE", "The flags of values to keep. A value with no flag is kept too")

    static: Texts = setting((), "COL", "Covariates with one value for each series")
    past: Texts = setting((), "COL", "Covariates that are known only up to the present")
    future: Texts = setting((), "COL", "Covariates that are known ahead")
    join: Joins = setting((), "FILE", "Further tables that hold covariates")
    holidays: str | None = setting(None, "COUNTRY", "Adds the public holidays of a place, such as `KR` or `US-CA`")

    minimum: float | None = setting(None, "NUMBER", "The lowest that a value or a forecast may be", allow_inf_nan=False)
    maximum: float | None = setting(
        None, "NUMBER", "The highest that a value or a forecast may be", allow_inf_nan=False
    )
    max_missing_share: float | None = setting(
        None, "SHARE", "Stop if a series lacks more than this share of its steps", ge=0, le=1
    )
    min_observed: int | None = setting(None, "COUNT", "Stop if a series has fewer values", ge=0)
    expectations: Text = setting(None, "FILE", "A Great Expectations suite of your own, as JSON. Stop if it fails")

    simulated_series: int = setting(2000, "COUNT", "The number of series in `simulated-wikipedia`", ge=1, le=1_000_000)
    inferred: Inferred | None = None  # Written by the reader, and no setting of a user's.

    @property
    def locations(self) -> list[str]:
        """Every place from which data is read."""
        places = (self.data, *(join.data for join in self.join), *self.exclude)
        return [place for place in places if place and isinstance(place, str)]

    @property
    def adds_up(self) -> bool:
        """Whether the rows within a step are summed or counted."""
        return self.aggregate in ("sum", "count")

    @property
    def hours_end(self) -> bool:
        """Whether the steps are hours that are each named for their end."""
        return bool(self.inferred and self.inferred.hours_end and not self.aggregate)

    @model_validator(mode="after")
    def _flags_with_good_values(self) -> Self:
        if self.good and not self.flag:
            raise ValueError("`good` lists the values of a column of flags: name that column with `flag`")
        return self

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
        if both := {name.casefold() for name in self.future} & {name.casefold() for name in self.target}:
            raise ValueError(f"{min(both)!r} is a target, so it cannot also be known ahead: take it out of `future`")
        declared = [name.casefold() for name in (*self.static, *self.past, *self.future)]
        for name in declared:
            if declared.count(name) > 1:
                raise ValueError(f"{name!r} is declared twice: give it one role among `static`, `past` and `future`")
        return self
