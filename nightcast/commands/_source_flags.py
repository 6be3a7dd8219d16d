"""The flags that say how to read data, shared by every command that reads some."""

import argparse
from pathlib import Path
from typing import Any

_COMBINE = "mean, sum, min, max, first or last"


def _absolute(path: str) -> str:
    return path if path.startswith("dataset:") else str(Path(path).expanduser().absolute())


def _repeated(metavar: str, text: str, **more: Any) -> dict[str, Any]:
    return {"metavar": metavar, "action": "append", "help": f"{text}; may repeat", **more}


_FLAGS: dict[str, dict[str, Any]] = {
    "id": _repeated("COL", "a column that names the series"),
    "time": _repeated("COL", "the time column, or a part of the time such as the date or the hour"),
    "target": _repeated("COL", "a column to forecast"),
    "static": _repeated("COL", "a covariate with one value per series"),
    "past": _repeated("COL", "a covariate that is known only up to the present"),
    "future": _repeated("COL", "a covariate that is known ahead"),
    "join": _repeated("FILE", "a further table that holds covariates", type=_absolute),
    "holidays": {"metavar": "COUNTRY", "help": "add public holidays, as in KR or US-CA"},
    "frequency": {"metavar": "NAME", "help": "the step between times, as in 15min, hourly, daily or monthly"},
    "aggregate": {"metavar": "HOW", "help": f"combine the values within each step: {_COMBINE}"},
    "duplicates": {"metavar": "HOW", "help": f"combine different values for one series and time: {_COMBINE}"},
    "timezone": {"metavar": "ZONE", "help": "the zone of the data's clock, as in Asia/Seoul"},
    "day_first": {"action": argparse.BooleanOptionalAction, "help": "whether 01/02/2024 is the 1st of February"},
    "time_format": {"metavar": "FORMAT", "help": "a strftime pattern, or integer, excel or unix"},
    "since": {"metavar": "TIME", "help": "leave out what comes before this time"},
    "until": {"metavar": "TIME", "help": "leave out what comes after this time"},
    "missing": _repeated("VALUE", "a number or a word that means 'no value', as in --missing=-1"),
    "sentinels": {"action": argparse.BooleanOptionalAction, "help": "whether to find codes such as -9999 (default)"},
    "decimal": {"metavar": "MARK", "help": "the decimal mark: '.' or ','"},
    "separator": {"metavar": "MARK", "help": "the character between columns, or tab"},
    "encoding": {"metavar": "NAME", "help": "the text encoding, as in utf-8 or cp949"},
    "sheet": {"metavar": "NAME", "help": "the sheet of a workbook (default: the first)"},
    "minimum": {"metavar": "NUMBER", "help": "stop if any value is lower"},
    "maximum": {"metavar": "NUMBER", "help": "stop if any value is higher"},
    "max_missing_share": {"metavar": "SHARE", "help": "stop if a series lacks more than this share of its steps"},
    "min_observed": {"metavar": "COUNT", "help": "stop if a series has fewer values"},
    "simulated_series": {"metavar": "COUNT", "help": "the number of series in simulated-wikipedia"},
}


def add_source_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading data")
    for name, options in _FLAGS.items():
        group.add_argument(f"--{name.replace('_', '-')}", **options)


def source_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The reading settings that were given as flags."""
    return {name: value for name in _FLAGS if (value := getattr(options, name)) is not None}
