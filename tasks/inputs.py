"""Reads what a caller hands over, and refuses what no model should see."""

import logging
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from nightcast.data_contracts.config import Config
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.source import DATASET
from nightcast.tasks import ingest, validate

logger = logging.getLogger(__name__)


def noted_reading(config: Config, frame: Any = None) -> ingest.Reading:
    """Read, and log what the reader decided. That values were dropped shows even where logging is not set up."""
    reading = ingest.read(config, frame)
    for note in reading.notes:
        logger.log(logging.WARNING if "sentinel" in note else logging.INFO, "%s", note)
    return reading


def checked_reading(config: Config, data: Any = None) -> ingest.Reading:
    """Read a frame, a path or else the config's own data, and hold it to the input contract."""
    if isinstance(data, str | PathLike):
        path = data if str(data).startswith(DATASET) else Path(data).expanduser().resolve()
        config, data = config.changed(data=str(path)), None
    reading = noted_reading(config, data)
    validate.enforce(validate.check("input", validate.profile_input(reading), config))
    return reading


def check_future(panel: Panel, horizon: int) -> None:
    """Gaps in a known-future covariate are masked. Values that stop short of the horizon are a mistake."""
    live = np.flatnonzero(panel.ends == panel.ends.max()) if panel.aligned else np.arange(len(panel))
    for name in panel.future:
        known = ~np.isnan(panel.window(live, panel.ends[live] - horizon, 2 * horizon, name))
        ahead = known[:, horizon:]
        lacking = ~ahead[:, -1] if not ahead[:, -1].any() else known.any(axis=1) & ~ahead.any(axis=1)
        if lacking.any():
            which = int(lacking.argmax())
            row, have = live[which], int(np.flatnonzero(ahead[which]).max(initial=-1)) + 1
            first, last = (panel.grid.label(int(panel.ends[row]) + step) for step in (have, horizon - 1))
            others = f" and {lacking.sum() - 1:,} more" if lacking.sum() > 1 else ""
            raise NightcastError(
                f"The future covariate {name.partition('=')[0]!r} has no values from {first} to {last}, for the series "
                f"{panel.ids[row]!r}{others}. Add rows for those times with the target left empty, "
                "or declare it as past."
            )
