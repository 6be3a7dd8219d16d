"""Chooses the grid to read onto: the data's own, an earlier reading's, or the one that `frequency` names."""

from dataclasses import replace

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid, named_grid
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.arrays import distinct
from nightcast.tasks.ingest.time.parsed import SECOND, ParsedTimes
from nightcast.tasks.ingest.time.spacing import ON_GRID, aligned_to_times, infer_grid, locate

AGGREGATE_EXAMPLE = "as in --frequency {} --aggregate mean"


def choose_grid(parsed: ParsedTimes, used: np.ndarray, source: Source) -> tuple[Grid, Grid | None]:
    """The grid to read onto, and the data's own."""
    count = len(distinct(parsed.wall[used]))
    own = infer_grid(parsed, used) if count > 1 or parsed.integer else None
    hint = source.inferred and source.inferred.grid
    if hint and (hint.unit == "integer") == parsed.integer and not source.aggregate:
        hint = replace(hint, timezone=parsed.zone)
        positions, exact = (array[used] for array in locate(hint, parsed))
        agrees = source.frequency in (None, hint.name)
        unclear = count == 1 or (count < 4 and (own is None or own.name[0].isdigit()))
        if agrees and exact.all() and (unclear or (np.diff(distinct(positions)) == 1).any()):
            return hint, hint
    if source.frequency is None:
        if source.aggregate:
            raise NightcastError(
                f"`aggregate` needs a `frequency` to combine values into, {AGGREGATE_EXAMPLE.format('daily')}."
            )
        if own is None and count == 1:
            raise NightcastError(
                "The data has only one time, so its frequency is unknown. Check `time`, or set `frequency`."
            )
        if own is None:
            raise NightcastError(
                "The times are not evenly spaced. "
                f"Name a step and how to combine its values, {AGGREGATE_EXAMPLE.format('hourly')}."
            )
        return own, own
    named = replace(named_grid(source.frequency), timezone=parsed.zone)
    if (named.unit == "integer") != parsed.integer:
        have, fix = ("whole numbers", "set `season` instead") if parsed.integer else ("dates", "leave it out")
        raise NightcastError(f"The `frequency` is {named.name}, but the data's times are {have}; {fix}.")
    if own and own.name == named.name and not source.aggregate:
        return own, own
    if (
        own
        and count >= 8
        and own.seconds > 1.5 * named.seconds > 0
        and not (np.diff(distinct(locate(named, parsed)[0][used])) == 1).any()
    ):
        raise NightcastError(
            f"The `frequency` is {named.name}, but the data is {own.name}. Correct it, or leave it out."
        )
    if source.aggregate:
        if named.unit == "second" and parsed.instant is not None:  # Steps start on the local clock's hours.
            named = replace(named, offset=int((parsed.instant - parsed.wall)[used][0]) // SECOND % named.step)
        return (own if own and own.name == named.name and own.unit != "second" else named), own
    if (
        own
        and (own.seconds or own.step) < 0.7 * (named.seconds or named.step)
        and locate(aligned_to_times(named, parsed, used), parsed)[1][used].mean() < ON_GRID
    ):
        raise NightcastError(
            f"The `frequency` is {named.name}, but the data is {own.name}. Set `aggregate` to combine each step's "
            "values, as in --aggregate mean or --aggregate sum, or leave `frequency` out."
        )
    return aligned_to_times(named, parsed, used), own
