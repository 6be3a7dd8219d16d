"""The data behind a page's search box: as many series as fit in the file, in blocks that are unpacked when wanted."""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from jinja2.utils import htmlsafe_json_dumps

from nightcast.tasks.report.results import LISTED, Results

MAX_BYTES = 9_000_000  # The rest of a page takes under one million more.
BLOCK, BLOCK_NUMBERS = 500, 60_000  # The most series in a block, and the most numbers of their forecasts.
MAX_TOTALS = 1000
EXAMPLES = {"Typical": ("error", 0.5), "Largest": ("size", 1), "Worst": ("error", 1), "Among the best": ("error", 0.1)}


@dataclass(frozen=True)
class Explorer:
    json: str  # Safe inside a script element.
    held: int
    count: int


def _short(values: pl.Expr) -> pl.Expr:
    """Six digits, or all those before the point."""
    values = values.cast(pl.Float64).fill_nan(None)
    return pl.when(values.abs() < 1e5).then(values.round_sig_figs(6)).otherwise(values.round(2))


def _shortened(table: pl.DataFrame) -> pl.DataFrame:
    lists = {name: kind.size for name, kind in table.schema.items() if isinstance(kind, pl.Array)}
    flat = {name: table[name].arr.explode(keep_nulls=False) for name in lists}
    shortened = [pl.select(_short(pl.lit(flat[name]))).to_series().reshape((-1, size)) for name, size in lists.items()]
    return table.with_columns(_short(pl.col("size", "error", "bias")), *shortened)


def block_json(results: Results, view: pl.DataFrame) -> str:
    """Some rows of a `view`, and the label of each grid position that they reach."""
    facts, width = results.facts, len(view["history"][0])
    positions = np.unique(view["end"].unique().to_numpy()[:, None] + np.arange(-width, facts.gap + facts.horizon))
    times = dict(zip(positions.tolist(), facts.grid.labels(positions), strict=True))
    blank = pl.lit(pl.Series([[np.nan] * view["earlier"].dtype.size], dtype=view["earlier"].dtype)).first()  # type: ignore[attr-defined]
    view = view.with_columns(pl.col("earlier").fill_null(blank))
    return f'{{"times":{json.dumps(times)},"series":{_shortened(view).write_json()}}}'


def _packed(text: str) -> str:
    return base64.b64encode(zlib.compress(text.encode(), 3)).decode()


def examples(results: Results) -> dict[str, int]:
    """The rows of the series that are worth a first look."""
    parts = len(results.index) - results.facts.totals
    index, chosen = results.index[:parts].with_row_index("row"), {}
    if index["alerts"].sum():
        chosen["Largest with an alert"] = index.filter(pl.col("alerts") > 0).sort("size")[-1, "row"]
    for kind, (column, rank) in EXAMPLES.items():
        if len(ranked := index.drop_nulls(column).sort(column, "row")):
            chosen[kind] = ranked[round(rank * (len(ranked) - 1)), "row"]
    if results.facts.totals:
        chosen["Largest total"] = parts + int(results.index["size"][parts:].fill_null(0).arg_max() or 0)
    return chosen or {"First": 0}


def _by_priority(results: Results, first: Sequence[int]) -> np.ndarray:
    """The examples, some totals, the series with alerts, and then the largest."""
    row, parts = pl.col("row"), len(results.index) - results.facts.totals
    keys = [row.is_in(first), row.is_between(parts, parts + MAX_TOTALS), pl.col("alerts") > 0, pl.col("size")]
    ordered = results.index.with_row_index("row").sort(keys, descending=True, nulls_last=True, maintain_order=True)
    return ordered["row"].to_numpy().astype(np.int64)


def explorer(results: Results, shown: Mapping[str, int], only: bool = False) -> Explorer:
    """Of the examples that are `shown`, which always fit, and unless `only`, of all the other series that do."""
    order = np.array(list(shown.values())) if only else _by_priority(results, list(shown.values()))
    numbers = results.facts.horizon * (len(results.facts.columns) + 1)
    blocks, indexed, room = [], [], MAX_BYTES
    size = min(BLOCK, max(BLOCK_NUMBERS // numbers, 1))
    for first in range(0, len(order), size):
        rows = np.sort(wanted := order[first : first + size])
        part = results.view(rows)[rows.searchsorted(wanted)]
        block = _packed(block_json(results, part))
        room -= len(block) + len(_packed(part.select(LISTED).write_json()))
        if room < 0 and first >= len(shown):
            break
        blocks.append(block)
        indexed.append(part.select(LISTED))
    index = pl.concat(indexed)
    data = results.facts.model_dump(exclude={"grid"}) | {
        "examples": [[kind, results.index[row, "series_id"]] for kind, row in shown.items()],
        "block_size": size,
        "index": _packed(_shortened(index).write_json()),
        "blocks": blocks,
    }
    return Explorer(str(htmlsafe_json_dumps(data)), len(index), len(results.index))
