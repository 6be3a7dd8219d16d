"""Wikimedia's daily page views, from its API or its dump files. A growing file or folder needs only the readers."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.datasets.page_names import read_pages
from nightcast.tasks.datasets.wikimedia import api, dumps
from nightcast.tasks.datasets.wikimedia.client import Client

GRID = Grid("day")
FIRST_DAY = (date(2015, 7, 1) - api.EPOCH).days
HISTORY_DAYS = {"api": 730, "dumps": 60}


@dataclass(frozen=True)
class Held:
    """What the store has: the pages that have had a view, the day after its last, and recent days that it lacks."""

    pages: frozenset[str]
    present: int
    gaps: frozenset[int]


def fetch(config: Config, cutoff: int, held: Held | None) -> Reading:
    """The days before `cutoff` that are new, or worth reading again.

    Wikimedia leaves out a page's days of no views. They become zero only once the day is known to be loaded, and only
    after the page's first view.
    """
    settings = config.wikimedia
    assert settings
    if config.data or config.static or config.past or config.future or config.join or config.holidays:
        raise NightcastError("`wikimedia` takes the place of `data` and of covariates; remove one or the other.")
    pages = read_pages(settings.pages)
    first = max(cutoff - HISTORY_DAYS[settings.via], FIRST_DAY)
    if settings.since:
        first = (settings.since - api.EPOCH).days
    if first >= cutoff:
        raise NightcastError(f"The page views start at {GRID.label(first)}, not before this night; check `since`.")
    held = held or Held(pages=frozenset(), present=first, gaps=frozenset())
    known = np.array([page.name in held.pages for page in pages])
    fresh = min(held.present, cutoff)
    with Client(settings) as client:
        if settings.via == "api":
            again = min([fresh - settings.reread_days, cutoff - 1, *held.gaps])
            starts = np.where(known, max(again, FIRST_DAY), first)
            start, views = api.views(client, pages, starts, cutoff)
        else:
            gaps = [day for day in held.gaps if first <= day < cutoff]
            start, views = dumps.views(client, pages, sorted({*range(fresh, cutoff), *gaps}), cutoff)
    before_first_view = ~np.logical_or.accumulate(views > 0, axis=1)
    views[~known[:, None] & before_first_view] = np.nan
    panel = Panel.from_matrix(GRID, [page.name for page in pages], views, start)
    return Reading(panel, f"Wikimedia's {settings.via}")
