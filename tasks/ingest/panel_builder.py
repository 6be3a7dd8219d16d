"""Makes a Panel of gridded values and their covariates."""

import numpy as np
import polars as pl

from nightcast.data_contracts.panel import Panel, check_size
from nightcast.data_contracts.reading import FAULTS
from nightcast.tasks.ingest.covariates.declared import Covariates
from nightcast.tasks.ingest.covariates.public_holidays import HOLIDAY
from nightcast.tasks.ingest.layouts.roles import Roles
from nightcast.tasks.ingest.layouts.series_names import joined_ids

VARIABLE = "variable"


def build_panel(covariates: Covariates, roles: Roles, lengths: np.ndarray) -> tuple[Panel, pl.DataFrame]:
    """A series for each key and target, in the order of their ids."""
    gridded, source, count = covariates.gridded, covariates.source, len(roles.target)
    keys = np.flatnonzero(gridded.spans)
    key, target = np.tile(keys, count), np.arange(count).repeat(len(keys))
    variables = pl.Series(VARIABLE, roles.target).gather(target)
    if count == 1 and roles.id:
        ids = np.array(covariates.main.names, dtype=object)[key]
    else:
        parts = [*(column.gather(key) for column in covariates.main.keys), variables]
        text = joined_ids(pl.DataFrame([part.alias(str(index)) for index, part in enumerate(parts)]))
        order = text.arg_sort().to_numpy()
        ids, key, target, variables = text.to_numpy()[order], key[order], target[order], variables[order]
    static = {name: covariates.static[name][key] for name in source.static}
    if count > 1 and (roles.id or source.target):
        static.setdefault(VARIABLE, variables.to_numpy())
    check_size(gridded.values.shape[1] * count * (1 + len(covariates.dynamic)))
    past, future = (
        {name: np.tile(column, count) if count > 1 else column for name, column in covariates.role(names).items()}
        for names in (source.past, (*source.future, *[HOLIDAY] * bool(source.holidays)))
    )
    offsets = gridded.offsets[key] + target * gridded.values.shape[1]
    values = gridded.values[:count].reshape(-1)
    panel = Panel(
        gridded.grid, ids, values, offsets, gridded.starts[key], lengths[key], gridded.spans[key], static, past, future
    )
    row = (
        {pair: index for index, pair in enumerate(zip(key.tolist(), target.tolist(), strict=True))}
        if gridded.faults
        else {}
    )
    faults = [(ids[row.get((f.key, f.column or 0), 0)], f.kind, f.count, f.example) for f in gridded.faults]
    return panel.trimmed(), pl.DataFrame(faults, FAULTS, orient="row")
