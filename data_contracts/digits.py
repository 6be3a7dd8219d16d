"""Every digit of a value, though nearly all values are held as float32.

A float32 stands for the short decimal that it was rounded from: 99.9, or a whole number up to 2**24. The few values
that have more digits are kept a second time, as float64.
"""

from dataclasses import dataclass, field

import numpy as np

WHOLE = 2**24  # A float32 holds every whole number up to here,
SHORT = 6  # and any decimal of so many digits.
MOST = 15  # A float64 holds any decimal of so many digits.
IN_CACHE = 1 << 15
_POWERS = 10.0 ** np.arange(23)  # Those that a float64 holds exactly.


def to_digits(values: np.ndarray, digits: int) -> np.ndarray:
    """Float64 values rounded to so many significant digits. The tiny and the huge stay as they are."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        places = np.nan_to_num(digits - 1 - np.floor(np.log10(np.abs(values))), posinf=0, neginf=0).astype(np.int64)
        up, down = (_POWERS.take(side, mode="clip") for side in (places, -places))
        return np.where(np.abs(places) < len(_POWERS), np.rint(values * up / down) * down / up, values)


def widened(values: np.ndarray) -> np.ndarray:
    """A float64 copy, in which each float32 has become the decimal that it stands for."""
    wide = values.astype(np.float64, order="C")
    if values.dtype == np.float32:
        flat = wide.reshape(-1)
        odd = np.flatnonzero((np.floor(values) < values) | (np.abs(values) > WHOLE))
        short = to_digits(flat[odd], SHORT)
        flat[odd] = np.where(narrowed(short) == flat[odd], short, flat[odd])
    return wide


def narrowed(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return values.astype(np.float32, copy=False)


def too_long(values: np.ndarray) -> np.ndarray:
    """The flat indices of the values that no float32 stands for."""
    found, flat = [np.empty(0, np.int64)], values.reshape(-1)
    for first in range(0, 0 if values.dtype == np.float32 else len(flat), IN_CACHE):
        part = flat[first : first + IN_CACHE]
        if len(odd := np.flatnonzero((np.floor(part) < part) | (np.abs(part) > WHOLE))):
            found.append(first + odd[widened(narrowed(part[odd])) != part[odd]])
    return np.concatenate(found)


@dataclass(frozen=True)
class Digits:
    """The long values of a float32 buffer. One counts only while its cell still holds it, rounded."""

    cells: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # In order.
    values: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(cls, cells: np.ndarray, values: np.ndarray) -> "Digits":
        """Of several for one cell, the last stands."""
        order = np.argsort(cells, kind="stable")
        order = order[np.diff(cells[order], append=-1) != 0]
        return cls(cells[order].astype(np.int64), values[order])

    def moved(self, offsets: np.ndarray, spans: np.ndarray, to: np.ndarray) -> "Digits":
        """For a buffer in which the stretches of `spans` cells at `offsets` lie elsewhere, and no others are kept."""
        first, end = self.cells.searchsorted([offsets, offsets + spans])
        counts = end - first
        index = np.arange(counts.sum()) + (first - (counts.cumsum() - counts)).repeat(counts)
        return Digits.of(self.cells[index] + (to - offsets).repeat(counts), self.values[index])

    def any_among(self, cells: np.ndarray) -> bool:
        """False if none lies from the first of these cells to the last."""
        if not (len(self.cells) and cells.size):
            return False
        first, end = self.cells.searchsorted([cells.min(), cells.max() + 1])
        return bool(end > first)

    def restore(self, narrow: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """As float64, the values that were read from these cells of the buffer."""
        wide = widened(narrow)
        if not self.any_among(cells):
            return wide
        index = self.cells.searchsorted(cells).clip(max=len(self.cells) - 1)
        return np.where(
            (self.cells[index] == cells) & (narrowed(self.values[index]) == narrow), self.values[index], wide
        )


class Writer:
    """Puts values into a float32 buffer, and collects the digits that it cannot hold."""

    def __init__(self, buffer: np.ndarray) -> None:
        self.buffer, self.parts = buffer, [(Digits().cells, Digits().values)]
        self.is_long: np.ndarray | None = None

    def write(self, cells: np.ndarray, values: np.ndarray) -> None:
        self.buffer[cells] = narrowed(values)
        if self.is_long is not None:  # A short value must outdate a long one that rounds to it.
            again = self.is_long[cells]
            self.parts.append((cells[again], widened(values[again])))
        if len(lost := too_long(values)):
            self.is_long = np.zeros(len(self.buffer), bool) if self.is_long is None else self.is_long
            self.is_long[cells[lost]] = True
            self.parts.append((cells[lost], values[lost]))

    def digits(self) -> Digits:
        return Digits.of(*map(np.concatenate, zip(*self.parts, strict=True)))
