"""What was read, and how."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.reading import Source

FAULTS = pl.Schema({"series_id": pl.String, "kind": pl.String, "count": pl.Int64, "example": pl.String})


@dataclass(frozen=True)
class Note:
    """A decision that the reader made, in a sentence."""

    text: str
    warning: bool = False  # Values were dropped on a guess, which a user must see even where logging is not set up.


@dataclass(frozen=True, eq=False)
class Reading:
    panel: Panel
    layout: str
    notes: Sequence[Note] = ()
    source: Source = field(default_factory=Source)  # With what was inferred, so that newer data is read alike.
    # Conflicting duplicates and times off the grid, for the contract to judge.
    faults: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=FAULTS))
    compared: Panel | None = None  # The user's own past forecasts, laid out as the panel is. No model sees them.
