"""Finds the numbers that stand for 'no value', series by series. What an ordinary series could hold is kept."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from nightcast.data_contracts.batches import by_position
from nightcast.data_contracts.digits import narrowed
from nightcast.data_contracts.errors import NightcastError, counted
from nightcast.data_contracts.reading import Note
from nightcast.tasks.ingest.table import BATCH_CELLS

# Codes that hardly any measurement equals, then all that may be a series' lowest value, and its highest.
CERTAIN = np.array([-999999, -99999, -32768, -9999.99, -9999.9, -9999, -999.99, -999.9, -999], np.float32)
LOW = np.array([*CERTAIN, -200, -99.99, -99.9, -99, -1], np.float32)
HIGH = np.array([999.9, 9999, 9999.9, 99999, 999999], np.float32)
APART = 3  # A code lies at least this many times as far from zero as any real value on its side.
FAR_APART = 10  # No refund is so many times the largest sale.
MIN_REPEATS = 3
ROUND_AMOUNT = 50

# A value that is `odd` stands apart, but a refund or a return could too. One that is `doubtful` does so too often.
Verdict = Literal["real", "odd", "doubtful", "code"]


def _judge(code: np.float32, series: np.ndarray, known: bool) -> Verdict:
    at, rest = series == code, series[(series != code) & ~np.isnan(series)]
    count = int(np.count_nonzero(at))
    if not len(rest):
        return "code" if known or code in CERTAIN else "odd"
    if code > 0:
        return "code" if (known or count > 1) and code > APART * rest[~np.isin(rest, HIGH)].max(initial=0) else "real"
    lowest = rest[~np.isin(rest, LOW[LOW != -1])].min(initial=0)
    if code in CERTAIN and count >= MIN_REPEATS and lowest > 0.9 * code and count > 3 * np.sum(rest < 0.7 * code):
        return "code" if known or not (rest == -code).any() else "doubtful"
    if lowest < 0 if code == -1 else code >= APART * lowest:
        return "real"
    if known:
        return "code"
    if code == -1:  # Among whole numbers it is a return. Among fractions, nothing else lands on it again and again.
        return "doubtful" if count >= MIN_REPEATS and np.mean(rest % 1 != 0) > 0.5 else "odd"
    if ((rest == -code).any() and count < MIN_REPEATS) or (code == -200 and not (rest % ROUND_AMOUNT).any()):
        return "real"  # The refund of a sale, or one more round amount.
    if code in CERTAIN:
        return "code" if lowest == 0 or -code > APART * np.abs(rest).max() else "odd"
    if lowest == 0 and -code > FAR_APART * rest.max():
        return "code"
    if count < MIN_REPEATS:
        return "odd"
    return "code" if (at[2:] & at[1:-1] & at[:-2]).any() else "doubtful"  # An outage lasts, and refunds do not.


class Sentinels:
    """Clears codes from buffers, and counts them."""

    def __init__(self, enabled: bool, known: Sequence[float], may_ask: bool) -> None:
        self.enabled, self.known, self.may_ask = enabled, set(np.array(known, np.float32).tolist()), may_ask
        self.counts: Counter[float] = Counter()
        self.kept: Counter[float] = Counter()

    def clear(self, columns: np.ndarray, starts: np.ndarray, among_events: bool = False) -> None:
        """Set codes to NaN in place. In each of the contiguous `columns`, series lie end to end from `starts`."""
        if not self.enabled or not columns.size:
            return
        values, starts = columns.reshape(-1), (np.arange(len(columns))[:, None] * columns.shape[1] + starts).ravel()
        stops, batches = np.append(starts[1:], len(values)), by_position(starts, BATCH_CELLS)
        for extreme, codes in ((np.fmin, CERTAIN),) if among_events else ((np.fmin, LOW), (np.fmax, HIGH)):
            extremes = [extreme.reduceat(values[: stops[rows[-1]]], starts[rows]) for rows in batches]
            suspects = np.flatnonzero(np.isin(narrowed(np.concatenate(extremes)), codes))
            pieces = [values[starts[row] : stops[row]] for row in suspects]
            # What one series leaves open is judged again, by whether the others use that code.
            for series in [piece for piece in pieces if self._clear(piece, extreme, codes, self.known)]:
                if found := self._clear(series, extreme, codes, {*self.known, *self.counts}):
                    self._keep(*found)

    def _clear(
        self, series: np.ndarray, extreme: np.ufunc, codes: np.ndarray, known: set[float]
    ) -> tuple[float, int, Verdict] | None:
        """Returns a value that stays though it is not clearly real, and its count."""
        while (code := extreme.reduce(narrow := narrowed(series))) in codes:
            verdict, count = _judge(code, narrow, float(code) in known), int(np.count_nonzero(narrow == code))
            if verdict != "code":
                return None if verdict == "real" else (float(code), count, verdict)
            self.counts[float(code)] += count
            series[narrow == code] = np.nan
        return None

    def _keep(self, code: float, count: int, verdict: Verdict) -> None:
        if verdict == "doubtful" and self.may_ask:
            raise NightcastError(
                f"A series holds {code:g} {count:,} times, apart from its other values. If that is a code for no "
                f"value, list it under `missing`, as in --missing={code:g}. If it is real, set --no-sentinels."
            )
        self.kept[code] += count

    @property
    def found(self) -> tuple[float, ...]:
        return tuple(float(f"{code:g}") for code in sorted({*self.known, *self.counts}))

    def notes(self) -> list[Note]:
        dropped = [
            Note(
                f"Read the sentinel {code:g} as missing, {count:,} times; --no-sentinels keeps it as a value.",
                warning=True,
            )
            for code, count in sorted(self.counts.items())
        ]
        return dropped + [
            Note(
                f"Kept {counted(count, 'value')} of {code:g}; list it under `missing` if it means no value.",
                warning=code != -1,
            )
            for code, count in sorted(self.kept.items())
        ]
