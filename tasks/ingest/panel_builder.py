"""Makes a Panel of gridded values and their covariates."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nightcast.data_contracts.digits import Digits
from nightcast.data_contracts.labels import Labels
from nightcast.data_contracts.panel import Panel, check_size
from nightcast.data_contracts.reading import FAULTS
from nightcast.tasks.ingest.covariates.declared import Covariates
from nightcast.tasks.ingest.covariates.public_holidays import HOLIDAY
from nightcast.tasks.ingest.layouts.roles import Roles
from nightcast.tasks.ingest.layouts.scan import TableScan
from nightcast.tasks.ingest.layouts.series_names import joined_ids
from nightcast.tasks.ingest.values.gridded import Fault, GriddedValues

VARIABLE = "variable"


def build_panel(covariates: Covariates, roles: Roles, lengths: np.ndarray) -> tuple[Panel, pl.DataFrame]:
    """A series for each key and target, in the order of their ids, and the faults that were found in them."""
    gridded, source, targets = covariates.gridded, covariates.source, len(roles.target)
    ids, key, target = _series(covariates.scan, gridded, roles)
    static = {name: covariates.static[name][key] for name in source.static}
    labels = {name: column[key] for name, column in covariates.labels.items()}
    if len(roles.id) == 1 and np.array_equal(labels[roles.id[0]], ids):
        labels[roles.id[0]] = ids  # A million names are then held once.
    if targets > 1 and (roles.id or source.target):
        for columns in (static, labels):
            columns.setdefault(VARIABLE, np.array(roles.target, dtype=object)[target])
    id_columns = dict.fromkeys([*roles.id, VARIABLE] if targets > 1 and roles.id else roles.id)
    cells = gridded.values.shape[1]
    check_size(cells * targets * (1 + len(covariates.dynamic)), mapped=not covariates.dynamic)
    future = [*source.future, HOLIDAY] if source.holidays else source.future
    panel = Panel(
        grid=gridded.grid,
        ids=ids,
        values=gridded.values[:targets].reshape(-1),
        offsets=gridded.offsets[key] + target * cells,
        starts=gridded.starts[key],
        lengths=lengths[key],
        spans=gridded.spans[key],
        static=static,
        labels=Labels(labels, dict.fromkeys(labels, "String") | covariates.types, tuple(id_columns)),
        past=_for_each_target(covariates.columns(source.past), targets),
        future=_for_each_target(covariates.columns(future), targets),
        digits=Digits(
            np.concatenate([one.cells + target * cells for target, one in enumerate(gridded.digits)]),
            np.concatenate([one.values for one in gridded.digits]),
        ),
    )
    return panel.trimmed(), _fault_table(gridded.faults, ids, key, target)


def _series(scan: TableScan, gridded: GriddedValues, roles: Roles) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each series' id, its key and the number of its target."""
    keys, targets = np.flatnonzero(gridded.spans), len(roles.target)
    key, target = np.tile(keys, targets), np.arange(targets).repeat(len(keys))
    if targets == 1 and roles.id:
        return np.array(scan.names, dtype=object)[key], key, target
    parts = [*(column.gather(key) for column in scan.keys), pl.Series(roles.target).gather(target)]
    ids = joined_ids(pl.DataFrame([part.alias(str(index)) for index, part in enumerate(parts)]))
    order = ids.arg_sort().to_numpy()
    return ids.to_numpy()[order], key[order], target[order]


def _for_each_target(columns: dict[str, np.ndarray], targets: int) -> dict[str, np.ndarray]:
    if targets == 1:
        return columns
    return {name: np.tile(column, targets) for name, column in columns.items()}


def _fault_table(faults: Sequence[Fault], ids: np.ndarray, key: np.ndarray, target: np.ndarray) -> pl.DataFrame:
    """A fault in a key's rows goes to its first target, and one of a key that has no series to the first series."""
    if not faults:
        return pl.DataFrame(schema=FAULTS)
    id_of = dict(zip(zip(key.tolist(), target.tolist(), strict=True), ids, strict=True))
    rows = [(id_of.get((f.key, f.column or 0), ids[0]), f.kind, f.count, f.example) for f in faults]
    return pl.DataFrame(rows, FAULTS, orient="row")
