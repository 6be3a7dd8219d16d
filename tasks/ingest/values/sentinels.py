"""Finds the numbers that stand for 'no value', series by series, and keeps real extremes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nightcast.data_contracts.reading import Note

# Codes that hardly any measurement equals, then all that may be a series' lowest value, and its highest.
CERTAIN = np.array([-999999, -99999, -32768, -9999.99, -9999.9, -9999, -999.99, -999.9, -999], np.float32)
LOW = np.array([*CERTAIN, -200, -99.99, -99.9, -99, -1], np.float32)
HIGH = np.array([999.9, 9999, 9999.9, 99999, 999999], np.float32)
APART = 3  # A code lies at least this many times as far from zero as any real value on its side.
MIN_REPEATS = 3  # Of a code that does not lie so far apart.
ROUND_AMOUNT = 50


def _is_code(code: np.float32, series: np.ndarray, known: bool) -> bool:
    count, rest = int(np.count_nonzero(series == code)), series[(series != code) & ~np.isnan(series)]
    if not len(rest):
        return known or code in CERTAIN
    if code > 0:
        return bool((known or count > 1) and code > APART * rest[~np.isin(rest, HIGH)].max(initial=0))
    lowest = rest[~np.isin(rest, LOW[LOW != -1])].min(initial=0)
    if code == -1:
        return bool(lowest >= 0 and (known or _minus_one_stands_apart(count, rest)))
    if code == -200 and not known and not (rest % ROUND_AMOUNT).any():  # It is one more round amount.
        return False
    if code in CERTAIN and count >= MIN_REPEATS:
        # No real value comes within a tenth of the code, and it far outnumbers those that come within three tenths.
        nearby = np.count_nonzero(rest < 0.7 * code)
        if lowest > 0.9 * code and count > 3 * nearby:
            return True
    return bool(code < APART * lowest)


def _minus_one_stands_apart(count: int, rest: np.ndarray) -> bool:
    """A real -1 is the thin tail of whole numbers that run down through 1 and 0."""
    if count < MIN_REPEATS:
        return False
    mostly_fractions = np.mean(rest % 1 != 0) > 0.5
    return bool(mostly_fractions or (np.median(rest) >= 5 and count > 2 * np.count_nonzero(rest <= 1)))


class Sentinels:
    """Clears codes from buffers, and counts them."""

    def __init__(self, enabled: bool, known: Sequence[float]) -> None:
        self.enabled, self.known = enabled, set(np.array(known, np.float32).tolist())
        self.counts: Counter[float] = Counter()

    def clear(self, columns: np.ndarray, starts: np.ndarray) -> None:
        """Set codes to NaN in place. In each of the contiguous `columns`, series lie end to end from `starts`."""
        if not self.enabled or not columns.size:
            return
        values, starts = columns.reshape(-1), (np.arange(len(columns))[:, None] * columns.shape[1] + starts).ravel()
        stops = np.append(starts[1:], len(values))
        for extreme, codes in ((np.fmin, LOW), (np.fmax, HIGH)):
            suspects = np.flatnonzero(np.isin(extreme.reduceat(values, starts), codes))
            pieces = [values[starts[row] : stops[row]] for row in suspects]
            # A series of nothing but a code is judged last, by whether the others use that code.
            for series in sorted(pieces, key=lambda piece: bool(np.nanmin(piece) == np.nanmax(piece))):
                alone = np.nanmin(series) == np.nanmax(series)
                while (code := extreme.reduce(series)) in codes:
                    known = float(code) in self.known or (alone and float(code) in self.counts)
                    if not _is_code(code, series, known):
                        break
                    self.counts[float(code)] += int(np.count_nonzero(series == code))
                    series[series == code] = np.nan

    @property
    def found(self) -> tuple[float, ...]:
        return tuple(float(f"{code:g}") for code in sorted({*self.known, *self.counts}))

    def notes(self) -> list[Note]:
        return [
            Note(
                f"Read the sentinel {code:g} as missing, {count:,} times; --no-sentinels keeps it as a value.",
                warning=True,
            )
            for code, count in sorted(self.counts.items())
        ]
