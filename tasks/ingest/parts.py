"""Reads a folder in parts, each on a worker, where its files divide the series among them.

Each part is read as if it were all the data. The parts are joined only if they agree in all that was inferred, end
together and share no series. Any other folder is read whole.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from nightcast.data_contracts.batches import by_position
from nightcast.data_contracts.buffers import joined
from nightcast.data_contracts.digits import Digits
from nightcast.data_contracts.panel import Panel, check_size
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest import read_files
from nightcast.tasks.ingest.assembly import REMEMBERED_SERIES
from nightcast.tasks.stage import Executor, stage

PART_BYTES = 1 << 26


@stage("read-part-{number}")
def read_part(number: int, files: Sequence[str], source: Source, by: Sequence[str]) -> Reading:
    return read_files([Path(file) for file in files], source, by)


def read_in_parts(execute: Executor, paths: Sequence[Path], source: Source, by: Sequence[str]) -> Reading | None:
    """None if the files must be read together. That also finds the error, if a part has one."""
    sizes = np.array([path.stat().st_size for path in paths])
    groups = by_position(sizes.cumsum() - sizes, PART_BYTES)
    if len(groups) < 2 or getattr(source, "compare", None):
        return None
    calls = [(k + 1, [str(paths[index].absolute()) for index in group], source, by) for k, group in enumerate(groups)]
    parts = [found for found in execute.attempt_each(read_part, calls) if isinstance(found, Reading)]
    if len(parts) < len(calls) or any(_shape(part) != _shape(parts[0]) for part in parts):
        return None
    ids = pl.concat(pl.Series(part.panel.ids.tolist(), dtype=pl.String) for part in parts)
    if ids.n_unique() < len(ids):
        return None
    panel, first = _end_to_end([part.panel for part in parts]).take(ids.arg_sort().to_numpy()), parts[0]
    assert first.source.inferred
    inferred = first.source.inferred.model_copy(update={"series": tuple(panel.ids[:REMEMBERED_SERIES])})
    return replace(
        first,
        panel=panel,
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        source=first.source.model_copy(update={"inferred": inferred}),
        faults=pl.concat(part.faults for part in parts),
    )


def _shape(part: Reading) -> tuple[object, ...]:
    panel, inferred = part.panel, part.source.inferred
    columns = [list(names) for names in (panel.static, panel.past, panel.future, panel.labels.columns)]
    return part.layout, inferred and inferred.model_dump(exclude={"series"}), columns, np.unique(panel.ends).tolist()


def _end_to_end(panels: Sequence[Panel]) -> Panel:
    first, shifts = panels[0], np.cumsum([0, *(len(panel.values) for panel in panels)])
    check_size(int(shifts[-1]) * (1 + len(first.past) + len(first.future)), mapped=True)

    def by_series(columns: Sequence[Mapping[str, np.ndarray]]) -> dict[str, np.ndarray]:
        return {name: np.concatenate([own[name] for own in columns]) for name in columns[0]}

    shifted = list(zip(panels, shifts, strict=False))
    return Panel(
        first.grid,
        np.concatenate([panel.ids for panel in panels]),
        joined([panel.values for panel in panels]),
        np.concatenate([panel.offsets + shift for panel, shift in shifted]),
        np.concatenate([panel.starts for panel in panels]),
        np.concatenate([panel.lengths for panel in panels]),
        np.concatenate([panel.spans for panel in panels]),
        by_series([panel.static for panel in panels]),
        {name: joined([panel.past[name] for panel in panels]) for name in first.past},
        {name: joined([panel.future[name] for panel in panels]) for name in first.future},
        Digits(
            np.concatenate([panel.digits.cells + shift for panel, shift in shifted]),
            np.concatenate([panel.digits.values for panel in panels]),
        ),
        labels=replace(first.labels, columns=by_series([panel.labels.columns for panel in panels])),
    )
