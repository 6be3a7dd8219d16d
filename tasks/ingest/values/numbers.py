"""Turns cells into numbers, however their numbers are written."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from nightcast.data_contracts.digits import WHOLE, narrowed, too_long, widened
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.schemas import as_text

NO_VALUE = (
    *("", "na", "n/a", "n.a.", "n/e", "nan", "null", "none", "nil", "missing", "<na>", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "-", "--", "–", "—", "?", ".", "..", "...", ":"),
    *("*", "**", "***", "****", "*****", "*******"),
)
_DECORATION = r"^'|[\s$€£¥₩₹%]"
_STATUS = r"^\s*(:|.*\d) (?:[bcdefprsuz]|[bde][depu])\s*$"  # Statistical offices mark "120 e" as an estimate.
_GROUPED = r"^[+-]?[1-9]\d{0,2}(?:%s\d{2,3})*%s\d{3}(?:%s\d*)?$"
_MARKS = {".": (r"[,'’]", r"\."), ",": (r"[.'’]", ",")}  # The decimal mark: patterns for groups, and for itself.

Decimal = Literal[".", ","]


def _parse(text: pl.Series, decimal: Decimal) -> pl.Series:
    group, point = _MARKS[decimal]
    bare = (
        text.str.normalize("NFKC")
        .str.replace(_STATUS, "$1")
        .str.replace_all(_DECORATION, "")
        .str.replace("−", "-")
        .str.replace(r"^\((.+)\)$|^([^-]+)-$", "-$1$2")
    )
    cell = pl.first()
    grouped = cell.str.contains(_GROUPED % (group, group, point))
    digits = pl.when(grouped).then(cell.str.replace_all(group, "")).when(~cell.str.contains(group)).then(cell)
    number = digits.str.replace(point, ".").str.to_lowercase().replace({"true": "1", "false": "0"})
    below = bare.str.starts_with("<")  # A value below a limit counts as half of it.
    parsed = bare.str.strip_prefix("<").to_frame().select(number.cast(pl.Float64, strict=False)).to_series()
    return (parsed / 2).zip_with(below.fill_null(False), parsed)


def _stacked(columns: Sequence[pl.Series]) -> pl.Series:
    return pl.concat([as_text(column) for column in columns], rechunk=True)


def is_blank(text: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    words = [*NO_VALUE, *(word.strip().lower() for word in missing)]
    return text.str.replace(_STATUS, "$1").str.strip_chars().str.to_lowercase().is_in(words).fill_null(True)


def _is_typed(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)


def _in_float32(frame: pl.DataFrame) -> np.ndarray | None:
    """[columns, rows], if their types and sizes show that nothing is lost."""
    kinds = set(frame.dtypes)
    if not all(kind == pl.Float32 or kind.is_integer() for kind in kinds):
        return None
    values = (frame if kinds == {pl.Float32} else frame.select(pl.all().cast(pl.Float32))).to_numpy(order="fortran").T
    largest = max(np.fmax.reduce(values, None, initial=0), -np.fmin.reduce(values, None, initial=0))
    return values if largest < WHOLE or kinds == {pl.Float32} else None


def _as_float64(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Float32:
        return pl.Series(widened(column.to_numpy()))
    return column if column.dtype == pl.Float64 else column.cast(pl.Float64)


def numeric_columns(head: pl.DataFrame, missing: Sequence[str] = ()) -> list[str]:
    """The columns that hold mostly numbers, or nothing."""
    found = {column.name for column in head if _is_typed(column)}
    if texts := [column for column in head if column.dtype in (pl.String, pl.Categorical, pl.Enum)]:
        cells = _stacked(texts)
        odd = cells.cast(pl.Float64, strict=False).is_null().to_numpy(writable=True)
        rest, blank = cells.filter(odd), np.zeros(len(cells), dtype=bool)
        blank[odd] = is_blank(rest, missing).to_numpy()
        words = rest.unique()
        words = words.filter(_parse(words, ".").is_null() & _parse(words, ",").is_null())
        odd[odd.copy()] = rest.is_in(words.implode()).fill_null(True).to_numpy()
        wrong, filled = ((mask.reshape(len(texts), -1)).sum(axis=1) for mask in (odd & ~blank, ~blank))
        found |= {column.name for column, ok in zip(texts, wrong <= filled / 2, strict=True) if ok}
    return [name for name in head.columns if name in found]


@dataclass
class NumberParser:
    """How one table writes its numbers. The first batch that shows a decimal mark settles it for the rest."""

    where: str
    separator: str | None
    decimal: Decimal | None
    missing: tuple[str, ...] = ()
    hint: Decimal | None = None

    def _decimal_in(self, cells: pl.Series) -> Decimal | None:
        if self.separator != ";" and not cells.str.contains(",", literal=True).any():
            return "." if cells.str.contains(r"\d\.\d").any() else None
        cells = cells.filter(cells.str.contains("[.,]")).unique(maintain_order=True)
        point, comma = _parse(cells, ".").is_not_null(), _parse(cells, ",").is_not_null()
        if (point != comma).any():
            return "," if comma.sum() > point.sum() else "."
        if not point.any():
            return None
        if self.separator != "," and not self.hint:
            raise NightcastError(
                f"In {self.where}, {cells.filter(point)[0]!r} may be a fraction or a number of thousands. "
                "Name the decimal mark with `decimal`, as in --decimal , or --decimal ."
            )
        return "." if self.separator == "," else self.hint

    def matrix(self, frame: pl.DataFrame) -> np.ndarray:
        """[columns, rows], with NaN for no value. It is float32, unless that would lose a digit."""
        values = self.exact(frame)
        return (
            np.require(values, requirements="W")
            if values.dtype == np.float32 or len(too_long(values))
            else narrowed(values)
        )

    def exact(self, frame: pl.DataFrame) -> np.ndarray:
        """The same, perhaps in float64 without need, and perhaps read-only."""
        if (exact := _in_float32(frame)) is None:
            exact = self._in_float64(frame)
        if self.missing:
            codes = pl.Series(self.missing).str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
            exact = np.where(np.isin(exact, codes.to_numpy().astype(exact.dtype)), np.nan, exact)
        return exact

    def _in_float64(self, frame: pl.DataFrame) -> np.ndarray:
        columns = frame.get_columns()
        if texts := [index for index, column in enumerate(columns) if not _is_typed(column)]:
            parsed = self._from_text([columns[index] for index in texts])
            for place, index in enumerate(texts):
                columns[index] = parsed.slice(place * frame.height, frame.height)
        wide = list(map(_as_float64, columns))
        if texts or not all(map(operator.is_, wide, columns)):
            frame = pl.DataFrame(dict(zip(frame.columns, wide, strict=True)))
        return frame.to_numpy(order="fortran").T

    def _from_text(self, columns: Sequence[pl.Series]) -> pl.Series:
        cells = _stacked(columns)
        self.decimal = self.decimal or self._decimal_in(cells)
        decimal = self.decimal or "."
        parsed = cells.cast(pl.Float64, strict=False) if decimal == "." else _parse(cells, ",")
        odd = (parsed.is_null() & cells.is_not_null()).arg_true()
        odd = odd.filter(~is_blank(cells[odd], self.missing))
        if odd.is_empty():
            return parsed
        again = _parse(cells[odd], decimal)
        if again.has_nulls():
            first = odd.filter(again.is_null())[0]
            column, row = divmod(first, len(columns[0]))
            raise NightcastError(
                f"The column {columns[column].name!r} of {self.where} holds {columns[column][row]!r}, which is not a "
                f"number with the decimal mark {decimal!r}. Correct it, list it under `missing` if it means "
                "no value, or set `decimal` or `target`."
            )
        return parsed.scatter(odd, again)
