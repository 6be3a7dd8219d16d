"""Turns cells into float32, however their numbers are written."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.ingest.table import as_text

NO_VALUE = (
    *("", "na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "<na>", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "-", "--", "–", "—", "?", ".", "..", "...", ":"),
)
_DECORATION = r"^'|[\s$€£¥₩₹%]"
_GROUPED = r"^[+-]?[1-9]\d{0,2}(?:%s\d{2,3})*%s\d{3}(?:%s\d*)?$"
_MARKS = {".": (r"[,'’]", r"\."), ",": (r"[.'’]", ",")}  # The decimal mark: patterns for groups, and for itself.

Decimal = Literal[".", ","]


def _parse(text: pl.Series, decimal: Decimal) -> pl.Series:
    group, point = _MARKS[decimal]
    bare = (
        text.str.normalize("NFKC")
        .str.replace_all(_DECORATION, "")
        .str.replace("−", "-")
        .str.replace(r"^\((.+)\)$|^([^-]+)-$", "-$1$2")
    )
    cell = pl.first()
    grouped = cell.str.contains(_GROUPED % (group, group, point))
    digits = pl.when(grouped).then(cell.str.replace_all(group, "")).when(~cell.str.contains(group)).then(cell)
    number = digits.str.replace(point, ".").str.to_lowercase().replace({"true": "1", "false": "0"})
    return bare.to_frame().select(number.cast(pl.Float32, strict=False)).to_series()


def _stacked(columns: Sequence[pl.Series]) -> pl.Series:
    return pl.concat([as_text(column) for column in columns], rechunk=True)


def is_blank(text: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    words = [*NO_VALUE, *(word.strip().lower() for word in missing)]
    return text.str.strip_chars().str.to_lowercase().is_in(words).fill_null(True)


def _is_typed(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)


def numeric_columns(head: pl.DataFrame, missing: Sequence[str] = ()) -> list[str]:
    """The columns that hold mostly numbers, or nothing."""
    found = {column.name for column in head if _is_typed(column)}
    if texts := [column for column in head if column.dtype in (pl.String, pl.Categorical, pl.Enum)]:
        cells = _stacked(texts)
        odd = cells.cast(pl.Float32, strict=False).is_null().to_numpy(writable=True)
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
        """[columns, rows] of float32, with NaN for no value."""
        columns = frame.get_columns()
        if texts := [index for index, column in enumerate(columns) if not _is_typed(column)]:
            parsed = self._from_text([columns[index] for index in texts])
            for place, index in enumerate(texts):
                columns[index] = parsed.slice(place * frame.height, frame.height)
        floats = [column if column.dtype == pl.Float32 else column.cast(pl.Float32) for column in columns]
        if texts or not all(map(operator.is_, floats, columns)):
            frame = pl.DataFrame(dict(zip(frame.columns, floats, strict=True)))
        out = frame.to_numpy(order="fortran", writable=True).T
        if self.missing:
            codes = pl.Series(self.missing).str.replace(",", ".").cast(pl.Float32, strict=False).drop_nulls()
            out[np.isin(out, codes.to_numpy())] = np.nan
        return out

    def _from_text(self, columns: Sequence[pl.Series]) -> pl.Series:
        cells = _stacked(columns)
        self.decimal = self.decimal or self._decimal_in(cells)
        decimal = self.decimal or "."
        parsed = cells.cast(pl.Float32, strict=False) if decimal == "." else _parse(cells, ",")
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
