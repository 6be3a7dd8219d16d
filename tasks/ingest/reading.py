"""What was read, and how."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import polars as pl

from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.source import Source

FAULTS = pl.Schema({"series_id": pl.String, "kind": pl.String, "count": pl.Int64, "example": pl.String})


@dataclass(frozen=True, eq=False)
class Reading:
    panel: Panel
    layout: str
    notes: list[str]
    source: Source  # The settings, with what was inferred, so that newer data is read in the same way.
    faults: pl.DataFrame  # Conflicting duplicates and times off the grid, for the contract to judge.

    def save(self, folder: Path) -> None:
        self.panel.save(folder)
        self.faults.write_parquet(folder / "faults.parquet")
        source = self.source.model_dump(mode="json", exclude_unset=True)
        (folder / "reading.json").write_text(json.dumps({"layout": self.layout, "notes": self.notes, "source": source}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Open a saved reading. Its buffers are mapped, not read."""
        saved = json.loads((folder / "reading.json").read_text())
        faults = pl.read_parquet(folder / "faults.parquet", glob=False)
        return cls(Panel.load(folder), saved["layout"], saved["notes"], Source(**saved["source"]), faults)
