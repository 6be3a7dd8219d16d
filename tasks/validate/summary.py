"""What was read, in a screenful of text."""

import numpy as np
import polars as pl

from nightcast.data_contracts.source import Inferred
from nightcast.tasks.ingest.reading import Reading
from nightcast.tasks.ingest.table import listed
from nightcast.tasks.validate.contracts import Check


def describe(reading: Reading, profile: pl.DataFrame, checks: list[Check]) -> str:
    panel, found = reading.panel, reading.source.inferred or Inferred()
    grid, seen = panel.grid, panel.lengths > 0
    steps, observed = int(profile["steps"].sum()), int(profile["observed"].sum())
    gappy = profile.filter(pl.col("observed") < pl.col("steps")).sort(
        "missing_share", descending=True, maintain_order=True
    )
    gaps = "none"
    if gappy.height:
        worst = f"{gappy[0, 'series_id']!r} lacks the most, {gappy[0, 'missing_share']:.1%}"
        gaps = f"{steps - observed:,} missing steps ({1 - observed / steps:.2%}) in {gappy.height:,} series; {worst}"
    low, high = np.nanmin(profile["minimum"].to_numpy()), np.nanmax(profile["maximum"].to_numpy())
    shortest, longest = panel.lengths[seen].min(), panel.lengths.max()
    length = f"{shortest:,} to " * int(shortest < longest) + f"{longest:,} steps"
    columns = {"id": found.id, "time": found.time, "target": found.target}
    covariates = {
        role: dict.fromkeys(n.partition("=")[0] for n in getattr(panel, role)) for role in ("static", "past", "future")
    }
    broken = sum(not check.passed for check in checks)
    rows = [
        ("Layout", reading.layout),
        ("Columns", "; ".join(f"{role} {listed(names)}" for role, names in columns.items() if names)),
        ("Frequency", grid.name + f", in {grid.timezone}" * bool(grid.timezone)),
        ("Span", f"{grid.label(panel.starts[seen].min())} to {grid.label(panel.ends[seen].max() - 1)}"),
        ("Series", f"{len(panel):,}, of {length}: {listed(panel.ids, 3)}"),
        ("Empty", f"{np.sum(~seen):,} with no value: {listed(panel.ids[~seen], 3)}" * int(not seen.all())),
        ("Values", f"{observed:,}, from {low:.7g} to {high:.7g}"),
        ("Gaps", gaps),
        *((role.capitalize(), listed(names, 20)) for role, names in covariates.items()),
        *(("Note", note) for note in reading.notes),
        (
            "Contract",
            f"broken: {broken} of {len(checks)} checks fail" if broken else f"holds: all {len(checks)} checks pass",
        ),
    ]
    return "\n".join(f"{title:<10} {text}" for title, text in rows if text)
