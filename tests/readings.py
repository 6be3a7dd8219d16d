"""What the readers' tests share."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from nightcast import NightcastError
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks import ingest
from nightcast.tasks.ingest.export import long_table
from nightcast.tasks.validate.stages import validate

SMALL = Path(__file__).parent / "small"  # Made-up files, in forms that people really export.


def read(data, /, **settings):
    """Read a frame or a path, and hold it to the contract."""
    is_path = isinstance(data, str) or hasattr(data, "is_dir")
    source = Source(**settings | ({"data": data} if is_path else {}))
    reading = ingest.read(source, None if is_path else data)
    validate(reading, source)
    return reading


def again(reading, data, **settings):
    """Read newer data as a trained model does."""
    return read(data, **reading.source.model_dump(exclude_unset=True) | settings)


def refusal(data, **settings):
    with pytest.raises(NightcastError) as caught:
        read(data, **settings)
    return str(caught.value)


def plain(values):
    return [None if np.isnan(value) else float(f"{value:.7g}") for value in values]


def series(reading, covariate=None):
    """Each series' values, or a covariate's, with None in the gaps."""
    panel = reading.panel
    widths = panel.spans if covariate in panel.future else panel.lengths
    return {
        name: plain(panel.window(np.array([row]), panel.starts[[row]], int(widths[row]), covariate)[0])
        for row, name in enumerate(panel.ids)
    }


def exact(reading):
    """The same, with every digit."""
    table = long_table(reading.panel)
    return dict(table.group_by("series_id", maintain_order=True).agg("y").iter_rows())


def span(reading):
    """The frequency, the first time, and the time at which the forecast starts."""
    panel = reading.panel
    return panel.grid.name, panel.grid.label(panel.starts.min()), panel.grid.label(panel.ends.max())


def steps(start, count, step=1):
    unit = np.datetime_data(np.datetime64(start).dtype)[0]
    return (np.datetime64(start) + np.timedelta64(step, unit) * np.arange(count)).astype("datetime64[us]")


def long(start="2024-01-01", **columns):
    """A frame of series_id, time and y, with a series per keyword."""
    return pl.concat(
        pl.DataFrame({"series_id": name, "time": steps(start, len(y)), "y": pl.Series(y, dtype=pl.Float64)})
        for name, y in columns.items()
    )


def saved(folder, text, name="data.csv", encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path
