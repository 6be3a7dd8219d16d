"""The pageviews API: a request for each page."""

import json
import logging
from collections.abc import Sequence
from datetime import date, timedelta
from urllib.parse import quote

import httpx
import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.datasets.page_names import Page
from nightcast.tasks.datasets.wikimedia.client import Client

MAX_PAGES = 10_000
PAGES_PER_MESSAGE = 500
WITNESS = ("en.wikipedia.org/all-access/all-agents", "Main_Page")  # It has views on every day.
BUSY_VIEWS, BUSY_DAYS = 10, 7
MAX_AWAITED = 0.02  # If more of the busy pages lack a day, the others may lack it for the same reason.
EPOCH = date(1970, 1, 1)

logger = logging.getLogger(__name__)


def _stamp(day: int) -> str:
    return f"{EPOCH + timedelta(day):%Y%m%d}"


def _items(response: httpx.Response) -> dict[int, float]:
    items = json.loads(response.read())["items"]
    return {(date.fromisoformat(item["timestamp"][:8]) - EPOCH).days: float(item["views"]) for item in items}


def _article(client: Client, group: str, title: str, start: int, cutoff: int) -> dict[int, float]:
    path = f"per-article/{group}/{quote(title, safe='')}/daily/{_stamp(start)}/{_stamp(cutoff - 1)}"
    return client.get(path, _items) or {}


def _without_a_partial_day(matrix: np.ndarray, newest: int) -> None:
    """The articles of a day take a while to load. On the newest, a page that is never without views is not zero."""
    before = matrix[:, max(newest - BUSY_DAYS, 0) : newest]
    is_busy = np.fmin.reduce(before, axis=1, initial=np.nan) >= BUSY_VIEWS
    is_awaited = is_busy & (matrix[:, newest] == 0)
    matrix[(is_awaited.sum() > MAX_AWAITED * is_busy.sum()) & (matrix[:, newest] == 0) | is_awaited, newest] = np.nan


def views(client: Client, pages: Sequence[Page], starts: np.ndarray, cutoff: int) -> tuple[int, np.ndarray]:
    """The first day, and [pages, days] views from each page's start; NaN on a day that is not loaded.

    A page's 404 or absent day may mean no views, or no data yet. Wikimedia loads a day's totals and its articles apart,
    so it is zero only if its project has a total, and an article that always has views has that day.
    """
    if len(pages) > MAX_PAGES:
        raise NightcastError(
            f"The API takes too long for over {MAX_PAGES:,} pages; set `via: dumps` for {len(pages):,}."
        )
    first, totals = int(starts.min()), {}
    for group in dict.fromkeys(page.group for page in pages):
        totals[group] = client.get(f"aggregate/{group}/daily/{_stamp(first)}00/{_stamp(cutoff - 1)}00", _items) or {}
        if not totals[group]:
            logger.warning("Wikimedia has no views at all for %s in these days; check its spelling", group)
    witnessed = _article(client, *WITNESS, first, cutoff)  # First, since a day may load while the others are fetched.
    matrix, may_be_zero = np.full((len(pages), cutoff - first), np.nan), np.zeros((len(pages), cutoff - first), bool)
    for row, (page, start) in enumerate(zip(pages, starts.tolist(), strict=True)):
        if days := [day for day in totals[page.group] if start <= day < cutoff]:
            found = _article(client, page.group, page.title, start, cutoff)
            matrix[row, np.array(days) - first] = [found.get(day, np.nan) for day in days]
            may_be_zero[row, np.array(days) - first] = True
        if (row + 1) % PAGES_PER_MESSAGE == 0:
            logger.info("Fetched %s of %s pages", f"{row + 1:,}", f"{len(pages):,}")
    if witnessed:
        loaded = np.isin(np.arange(first, cutoff), list(witnessed))
    else:  # A mirror may lack that page. The days up to the last that any page has are then taken as loaded.
        loaded = np.logical_or.accumulate(~np.isnan(matrix).all(axis=0)[::-1])[::-1]
    matrix[may_be_zero & loaded & np.isnan(matrix)] = 0
    if loaded.any():
        _without_a_partial_day(matrix, int(np.flatnonzero(loaded)[-1]))
    return first, matrix
