"""What was read, in a screenful of text."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import listed
from nightcast.data_contracts.opening_times import in_words
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.reading import Inferred
from nightcast.tasks.validate.verdicts import Verdict

ABSENT = {
    "zero": "a step without a row is zero, from its series' first row on",
    "missing": "a step without a row is unknown, and not zero",
}


def _gaps(profile: pl.DataFrame) -> str:
    gappy = profile.filter(pl.col("observed") < pl.col("steps"))
    if gappy.is_empty():
        return "none"
    steps, observed = int(profile["steps"].sum()), int(profile["observed"].sum())
    worst = gappy.sort("missing_share", descending=True, maintain_order=True).row(0, named=True)
    return (
        f"{steps - observed:,} missing steps ({1 - observed / steps:.2%}) in {gappy.height:,} series; "
        f"{worst['series_id']!r} lacks the most, {worst['missing_share']:.1%}"
    )


def _contract(verdicts: Sequence[Verdict]) -> str:
    checks = [check for verdict in verdicts for check in verdict.checks]
    broken = sum(not check.passed for check in checks)
    return f"broken: {broken} of {len(checks)} checks fail" if broken else f"holds: all {len(checks)} checks pass"


def _last_step(panel: Panel) -> str:
    last, following = (panel.grid.label(int(panel.ends.max()) + step) for step in (-1, 0))
    if (panel.ends[panel.lengths > 0] < panel.ends.max()).any():
        return f"each series' own, up to {last}; its forecast starts after it"
    return f"{last}, taken as whole; every forecast starts at {following}"


def _facts(reading: Reading, profile: pl.DataFrame) -> Iterator[tuple[str, str]]:
    panel, found = reading.panel, reading.source.inferred or Inferred()
    grid, seen = panel.grid, panel.lengths > 0
    columns = {"id": found.id, "time": found.time, "target": found.target}
    shortest, longest = panel.lengths[seen].min(), panel.lengths.max()
    length = f"{shortest:,} to {longest:,}" if shortest < longest else f"{longest:,}"
    low, high = np.nanmin(profile["minimum"].to_numpy()), np.nanmax(profile["maximum"].to_numpy())
    yield "Layout", reading.layout
    yield "Columns", "; ".join(f"{role} {listed(names)}" for role, names in columns.items() if names)
    yield "Frequency", f"{grid.name}, in {grid.timezone}" if grid.timezone else grid.name
    yield "Span", f"{grid.label(panel.starts[seen].min())} to {grid.label(panel.ends[seen].max() - 1)}"
    yield "Series", f"{len(panel):,}, of {length} steps: {listed(panel.ids, 3)}"
    if not seen.all():
        yield "Empty", f"{np.sum(~seen):,} with no value: {listed(panel.ids[~seen], 3)}"
    yield "Values", f"{profile['observed'].sum():,}, from {low:.15g} to {high:.15g}"
    yield "Gaps", _gaps(profile) + (", closed times included" if found.closed else "")
    closed = found.closed and f"{in_words(grid, found.closed_steps)}: never a row, so forecast as zero"
    yield "Absent", ABSENT[found.absent or "missing"]
    yield "Closed", closed or "never"
    yield "Last step", _last_step(panel)
    yield "Static", listed(panel.static, 20)
    for role, covariates in {"Past": panel.past, "Future": panel.future}.items():
        yield role, listed(dict.fromkeys(map(panel.declared_as, covariates)), 20)
    for note in reading.notes:
        yield "Note", note.text


def describe(reading: Reading, profile: pl.DataFrame, verdicts: Sequence[Verdict]) -> str:
    facts = [*_facts(reading, profile), ("Contract", _contract(verdicts))]
    return "\n".join(f"{title:<10} {text}" for title, text in facts if text)
