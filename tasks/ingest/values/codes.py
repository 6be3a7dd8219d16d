"""Gives each different label a number, so that rows need not hold their text."""

import numpy as np
import polars as pl

from nightcast.tasks.ingest.table import detached

RUN_SAMPLE = 200  # The rows that show whether labels come in runs, of which only the first need be looked up.
MANY_ROWS = 1000  # From here on, Arrow numbers a column of integers faster than a join does.
FAR_FEWER = 8  # Rows that are so many times fewer than the known ones are joined only to those with their hashes.
_CODE = "\0code"


class Codes:
    """Numbers the distinct rows of some columns, across batches. Row i of `distinct` has the code i.

    Past `most` of them, if they keep being new, each batch is numbered by itself, so a row may get several codes.
    Looking them all up again for every batch would take ever longer.
    """

    def __init__(self) -> None:
        self.distinct, self.most = pl.DataFrame(), float("inf")
        self.mostly_new = False  # Whether the rows of the last batch that was looked up were.
        self.hashes = pl.Series(dtype=pl.UInt64)  # Of the first rows of `distinct`.
        self.last: tuple[pl.DataFrame, np.ndarray] | None = None

    def encode(self, frame: pl.DataFrame) -> np.ndarray:
        if self.distinct.width and frame.schema != self.distinct.schema:  # Files of several formats.
            frame, self.distinct = frame.cast(pl.String), self.distinct.cast(pl.String)
            self.hashes = self.hashes.clear()
        if self.distinct.height > self.most and self.mostly_new:
            return self._encode_as_new(frame)
        if _changes(frame.head(RUN_SAMPLE)).mean() > 0.5:
            # A file for each day may list the same series as the one before.
            if not (self.last and frame.schema == self.last[0].schema and frame.equals(self.last[0])):
                self.last = frame, self._look_up(frame)
            return self.last[1]
        runs = np.flatnonzero(_changes(frame))
        return self._look_up(frame[runs]).repeat(np.diff(runs, append=frame.height))

    def append(self, frame: pl.DataFrame) -> np.ndarray:
        """Give each row a new code, for rows that are not expected to repeat."""
        first = self.distinct.height
        self.distinct = pl.concat([self.distinct, frame], how="vertical_relaxed") if first else frame
        return np.arange(first, self.distinct.height, dtype=np.int32)

    def _encode_as_new(self, frame: pl.DataFrame) -> np.ndarray:
        """Give each different row a new code, without looking it up among the known ones."""
        codes = (own := Codes()).encode(frame)
        return self.append(own.distinct).take(codes)

    def _look_up(self, frame: pl.DataFrame) -> np.ndarray:
        column = frame.to_series()
        is_integers = column.to_physical().dtype.is_integer() and not column.has_nulls()
        if frame.width == 1 and frame.height > MANY_ROWS and is_integers:
            indices = column.to_physical().rechunk().to_arrow().dictionary_encode().indices
            local: np.ndarray = np.from_dlpack(indices)  # Arrow's own to_numpy would import pandas.
            row = np.empty(local.max() + 1, dtype=np.int32)
            row[local] = np.arange(len(local), dtype=np.int32)
            if not self.distinct.width:
                self.distinct = frame[row]
                return local
            return self._extend(frame[row]).take(local)
        return self._extend(frame)

    def _extend(self, frame: pl.DataFrame) -> np.ndarray:
        if not self.distinct.width:
            self.distinct = detached(frame.unique(maintain_order=True))
            all_differ = self.distinct.height == frame.height
            return np.arange(frame.height, dtype=np.int32) if all_differ else self._codes(frame).to_numpy()
        known = self._codes(frame)
        self.mostly_new = 2 * known.null_count() > len(known)
        if not known.has_nulls():
            return known.to_numpy()
        codes, is_new = known.fill_null(0).to_numpy(writable=True), known.is_null().to_numpy()
        codes[is_new] = self._encode_as_new(frame.filter(is_new))
        return codes

    def _codes(self, frame: pl.DataFrame) -> pl.Series:
        on = [pl.nth(index) for index in range(frame.width)]
        known = self.distinct.with_columns(pl.int_range(pl.len(), dtype=pl.Int32).alias(_CODE))
        if known.height > FAR_FEWER * frame.height:
            self.hashes.extend(self.distinct[len(self.hashes) :].hash_rows())
            known = known[self.hashes.is_in(frame.hash_rows().implode()).arg_true()]
        joined = frame.lazy().join(known.lazy(), on=on, how="left", nulls_equal=True, maintain_order="left")
        return joined.select(_CODE).collect(engine="in-memory").to_series()


def _changes(frame: pl.DataFrame) -> np.ndarray:
    changes = np.zeros(frame.height, dtype=bool)
    changes[0] = True
    for column in frame:
        changes[1:] |= column[1:].ne_missing(column[:-1]).to_numpy()
    return changes
