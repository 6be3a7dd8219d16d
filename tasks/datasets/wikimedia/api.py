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
EPOCH = date(1970, 1, 1)

logger = logging.getLogger(__name__)


def _stamp(day: int) -> str:
    return f"{EPOCH + timedelta(day):%Y%m%d}"


def _items(response: httpx.Response) -> dict[int, float]:
    items = json.loads(response.read())["items"]
    return {(date.fromisoformat(item["timestamp"][:8]) - EPOCH).days: float(item["views"]) for item in items}


def views(client: Client, pages: Sequence[Page], starts: np.ndarray, cutoff: int) -> tuple[int, np.ndarray]:
    """The first day, and [pages, days] views from each page's start; NaN on a day that is not loaded.

    A page's 404 or absent day may mean either, so its project's total for that day settles it. The totals are asked
    for first: a day that loads midway then waits for the next night, and is never taken for zero.
    """
    if len(pages) > MAX_PAGES:
        raise NightcastError(
            f"The API takes too long for over {MAX_PAGES:,} pages; set `via: dumps` for {len(pages):,}."
        )
    first, last, loaded = int(starts.min()), _stamp(cutoff - 1), {}
    for group in dict.fromkeys(f"{page.project}/{page.access}/{page.agent}" for page in pages):
        loaded[group] = client.get(f"aggregate/{group}/daily/{_stamp(first)}00/{last}00", _items) or {}
        if not loaded[group]:
            logger.warning("Wikimedia has no views at all for %s in these days; check its spelling", group)
    matrix = np.full((len(pages), cutoff - first), np.nan)
    for row, (page, start) in enumerate(zip(pages, starts.tolist(), strict=True)):
        group = f"{page.project}/{page.access}/{page.agent}"
        if days := [day for day in loaded[group] if start <= day < cutoff]:
            found = client.get(f"per-article/{group}/{quote(page.title, safe='')}/daily/{_stamp(start)}/{last}", _items)
            matrix[row, np.array(days) - first] = [(found or {}).get(day, 0) for day in days]
        if (row + 1) % PAGES_PER_MESSAGE == 0:
            logger.info("Fetched %s of %s pages", f"{row + 1:,}", f"{len(pages):,}")
    return first, matrix
