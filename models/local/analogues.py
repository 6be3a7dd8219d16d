"""Forecasts a series that has no history from its analogues: the series with the most similar attributes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nightcast.data_contracts.forecast import LEVELS, MASSES, Forecast
from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import row_mean, signed_log, spread_rows
from nightcast.models.base import Goal
from nightcast.models.traits import recent_sizes
from nightcast.models.uncertainty.marginals import Marginals

MIN_SHARING = 3  # A category counts if so many series with a history are in it.
CANDIDATES, NEAREST, SURE = 20_000, 24, 5  # The nearest few always have a say.
LEAST_IMPORTANCE = 0.1  # An attribute that says nothing of the level may still say something of the shape.
EFFECT_SERIES, EFFECT_STEPS = 500, 366


@dataclass(frozen=True)
class Placed:
    """The forecasts of new series, and whether each is a count."""

    ids: np.ndarray
    forecast: Forecast
    whole: np.ndarray


@dataclass(frozen=True)
class _Match:
    """A new series' analogues: their rows, their weights, and the factors that take them to its level."""

    row: int
    rows: np.ndarray
    weights: np.ndarray
    factors: np.ndarray


def _covariate_levels(panel: Panel, goal: Goal, known: np.ndarray) -> dict[str, np.ndarray]:
    """The coming mean of each future covariate that, like a price, differs more between series than over time."""
    found = {}
    for name in panel.future:
        ahead = panel.window(slice(None), panel.ends, goal.horizon, name)
        around = panel.window(known, panel.ends[known] - goal.recent, goal.recent + goal.horizon, name)
        means = row_mean(around)
        within = row_mean(row_mean(np.square(around - means[:, None])))
        if row_mean(np.square(means - row_mean(means))) > within:
            found[name] = row_mean(ahead)
    return found


def _coded(column: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A category as a whole number, and a number in standard deviations. NaN where analogues say nothing of it."""
    if column.dtype == object:
        index = {label: code for code, label in enumerate(dict.fromkeys(column[known])) if label is not None}
        return np.array([index.get(label, np.nan) for label in column], float)
    values = signed_log(column.astype(float))
    theirs = values[known][~np.isnan(values[known])]
    if len(theirs) < MIN_SHARING:
        return np.full(len(column), np.nan)
    return (values.clip(theirs.min(), theirs.max()) - theirs.mean()) / (theirs.std() + 1e-12)


def _design(codes: np.ndarray, is_category: bool) -> Any:
    from scipy.sparse import csr_array

    if not is_category:
        return csr_array(np.nan_to_num(codes)[:, None])
    return csr_array((1.0 * ~np.isnan(codes), (np.arange(len(codes)), np.nan_to_num(codes).astype(int))))


def _matches(
    new: np.ndarray, known: np.ndarray, levels: np.ndarray, attributes: Sequence[tuple[np.ndarray, bool]]
) -> list[_Match]:
    """A ridge regression of the log level says how much each attribute matters, and how it scales a series."""
    from scipy.sparse import hstack
    from scipy.sparse.linalg import lsqr

    designs = [_design(*attribute) for attribute in attributes]
    slopes = lsqr(hstack(designs, format="csr")[known], levels - levels.mean(), damp=0.2)[0]
    parts = np.split(slopes, np.cumsum([design.shape[1] for design in designs])[:-1])
    effects = np.array([design @ part for design, part in zip(designs, parts, strict=True)])
    expected, importance = effects.sum(axis=0), effects[:, known].std(axis=1) + LEAST_IMPORTANCE
    # The regression has seen the analogues, so a new series strays further from it than they do.
    used = min(len(slopes) / len(known), 0.5)
    strays = (levels - levels.mean() - expected[known]) * (((1 + used) / (1 - used)) ** 0.5 - 1)
    matches, theirs = [], [codes[known] for codes, _ in attributes]
    for row in new.tolist():
        distance = np.zeros(len(known))
        for (codes, is_category), others, weight in zip(attributes, theirs, importance, strict=True):
            distance += weight * (
                others != codes[row] if is_category else np.nan_to_num(abs(others - codes[row]), nan=1)
            )
        nearest = np.argsort(distance, kind="stable")
        nearest = nearest[: np.count_nonzero(distance <= distance[nearest[:NEAREST][-1]])]
        nearest = nearest[spread_rows(len(nearest), 2 * NEAREST)] if distance[nearest].max() == 0 else nearest[:NEAREST]
        further, same = distance[nearest] - distance.min(), np.count_nonzero(distance == 0)
        weights = np.exp(-further / max(0 if same >= MIN_SHARING else further[:SURE][-1], LEAST_IMPORTANCE / 5))
        factors = np.exp(expected[row] - expected[known[nearest]] + strays[nearest])
        matches.append(_Match(row, known[nearest], weights / weights.sum(), factors))
    return matches


def _find(panel: Panel, known: np.ndarray, sizes: np.ndarray, numbers: Mapping[str, np.ndarray]) -> list[_Match]:
    """Series that know the same attributes share a regression. One that knows none has no match."""
    ids = {name: panel.labels.columns[name] for name in panel.labels.ids if len(panel.labels.ids) > 1}
    columns = [column for name, column in ids.items() if name not in panel.static and len(set(column)) > 1]
    columns += [*panel.static.values(), *numbers.values()]
    attributes = [(_coded(column, known), column.dtype == object) for column in columns]
    new, usable = np.flatnonzero(panel.lengths == 0), []
    for codes, is_category in attributes:
        values, counts = np.unique(codes[known], return_counts=True)
        usable.append(np.isin(codes[new], values[counts >= MIN_SHARING]) if is_category else ~np.isnan(codes[new]))
    levels, matches = np.log(sizes + 0.01 * np.median(sizes) + 1e-30), []
    for pattern in np.unique(np.transpose(usable), axis=0) if usable else ():
        if pattern.any():
            chosen = [attribute for attribute, is_used in zip(attributes, pattern, strict=True) if is_used]
            matches += _matches(new[(np.transpose(usable) == pattern).all(axis=1)], known, levels, chosen)
    return matches


def _effects(panel: Panel) -> np.ndarray:
    """What a unit of each future covariate adds to a series, as a share of its size: pooled, within series."""
    first, everyone = panel.ends - EFFECT_STEPS, slice(None)
    values = panel.window(everyone, first, EFFECT_STEPS)
    columns = [panel.window(everyone, first, EFFECT_STEPS, name) for name in panel.future]
    table = np.array([values / (row_mean(np.abs(values))[:, None] + np.float32(1e-30)), *columns], float)
    table[:, np.isnan(values)] = np.nan
    target, *centred = np.nan_to_num(table - row_mean(table)[..., None]).reshape(len(table), -1)
    gram = np.inner(centred, centred)
    return np.linalg.solve(gram + np.diag(0.01 * np.diag(gram) + 1e-12), np.inner(centred, target))


def _mixture(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[LEVELS, steps] quantiles of a mix of [analogues, steps, LEVELS] ones."""
    pooled = values.transpose(1, 0, 2).reshape(values.shape[1], -1)
    order, masses = pooled.argsort(axis=1), np.outer(weights, MASSES).ravel()
    middles = masses[order].cumsum(axis=1) - masses[order] / 2
    return np.transpose(
        [np.interp(LEVELS, at, row[rank]) for at, row, rank in zip(middles, pooled, order, strict=True)]
    )


def place(panel: Panel, goal: Goal, forecast: Callable[[np.ndarray], Marginals]) -> Placed | None:
    """`panel` has only the user's own static covariates. `forecast` gives that of some of its rows."""
    if panel.lengths.all():
        return None
    sizes = recent_sizes(panel, goal.recent)
    known = np.flatnonzero(~np.isnan(sizes) & (panel.ends == panel.ends.max()))
    if len(known := known[spread_rows(len(known), CANDIDATES)]) < MIN_SHARING:
        return None
    numbers = _covariate_levels(panel, goal, known)
    if not (matches := _find(panel, known, sizes[known], numbers)):
        return None
    donors = np.unique(np.concatenate([match.rows for match in matches]))
    theirs, lifts = forecast(donors), np.zeros((len(panel), goal.horizon), np.float32)
    effects = _effects(panel.take(known[spread_rows(len(known), EFFECT_SERIES)])) if panel.future else ()
    for name, effect in zip(panel.future, effects, strict=True):
        ahead = panel.window(slice(None), panel.ends, goal.horizon, name)
        usual = numbers[name][:, None] if name in numbers else row_mean(ahead[known].T)
        lifts += np.nan_to_num(effect * (ahead - usual))
    placed = Placed(
        panel.ids[[m.row for m in matches]], Forecast.empty(len(matches), goal.horizon), np.zeros(len(matches), bool)
    )
    for index, match in enumerate(matches):
        own = theirs.take(donors.searchsorted(match.rows))
        lift = ((lifts[match.row] - lifts[match.rows]) * sizes[match.rows, None] + own.base[:, None])[..., None]
        values = np.concatenate([own.quantiles, own.mean[..., None]], axis=2) + lift
        values = np.maximum(values, np.where(own.nonnegative, 0, -np.inf)[:, None, None]) * match.factors[:, None, None]
        placed.forecast.quantiles[:, index] = _mixture(values[..., :-1], match.weights)
        placed.forecast.mean[index], placed.whole[index] = match.weights @ values[..., -1], own.whole.all()
    return placed
