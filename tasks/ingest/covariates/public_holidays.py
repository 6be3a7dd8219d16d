"""Public holidays as a covariate that is known ahead."""

from dataclasses import replace

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import DAY, Grid
from nightcast.tasks.ingest.arrays import each_cell
from nightcast.tasks.ingest.column_names import match
from nightcast.tasks.ingest.values.gridded import GriddedValues

HOLIDAY = "holiday"


def holiday_column(gridded: GriddedValues, place: str) -> np.ndarray:
    first = int(gridded.starts[gridded.spans > 0].min())
    last = int((gridded.starts + gridded.spans).max())
    counts = holiday_counts(gridded.grid, np.arange(first, last + 1), place)
    out = np.zeros(gridded.values.shape[1], dtype=np.float32)
    for key, step in each_cell(gridded.spans):
        out[gridded.offsets[key] + step] = counts[gridded.starts[key] + step - first]
    return out


def holiday_counts(grid: Grid, positions: np.ndarray, place: str) -> np.ndarray:
    """The public holidays in each step but the last: for steps of a day or less, 1 on a holiday."""
    import holidays

    if grid.unit == "integer":
        raise NightcastError("`holidays` needs dates, and the data's times are whole numbers.")
    if grid.unit == "month":  # A month's holidays count from its first day, whichever day labels it.
        grid = replace(grid, day=1)
    days = grid.local_times(positions).astype("datetime64[D]")
    country, _, region = place.upper().partition("-")
    region = match(region, holidays.list_supported_countries().get(country, ())) or region if region else region
    first, last = (day.astype("datetime64[Y]").astype(int) + 1970 for day in (days[0], days[-1]))
    try:
        calendar = holidays.country_holidays(country, subdiv=region or None, years=range(first, last + 1))
    except (NotImplementedError, AttributeError, TypeError):
        raise NightcastError(
            f"There are no holidays for {place!r}; give a country's code, as in KR, DE or US-CA."
        ) from None
    dates = np.array(sorted(calendar), dtype="datetime64[D]")
    if grid.seconds < 2 * DAY:
        return np.isin(days, dates).astype(np.float32)
    return np.diff(np.searchsorted(dates, days)).astype(np.float32)
