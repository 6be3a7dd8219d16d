"""The `pageview_complete` dumps: a bzip2 file for each day and agent, streamed and never kept.

A line is "wiki title page_id access daily_total hourly_counts", and a title may have several.
"""

import bz2
import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial

import numpy as np
import polars as pl

from nightcast.tasks.datasets.page_names import Page
from nightcast.tasks.datasets.wikimedia.api import EPOCH
from nightcast.tasks.datasets.wikimedia.client import Client
from nightcast.tasks.storage.cache import remembered

AGENTS = ("user", "spider", "automated")
FIRST_AUTOMATED = "2020-05-01"  # Before it, such views counted as users', and there may be no such file.
BATCH_BYTES = 32 << 20
FILE_GIGABYTES = 0.55  # On average.
ANNOUNCED_DAYS = 3

logger = logging.getLogger(__name__)


class _NotYet(Exception):
    """The file is not published."""


def _batches(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Whole lines, a batch at a time. A file may be several bzip2 streams end to end."""
    unpacker, text = bz2.BZ2Decompressor(), bytearray()
    for chunk in chunks:
        while chunk or not (unpacker.needs_input or unpacker.eof):
            if unpacker.eof:
                unpacker = bz2.BZ2Decompressor()
            try:
                text += unpacker.decompress(chunk, BATCH_BYTES)
            except OSError as error:
                raise ValueError("it is not a bzip2 file") from error
            chunk = unpacker.unused_data if unpacker.eof else b""
            if len(text) >= BATCH_BYTES:
                if not (end := text.rfind(b"\n") + 1):
                    raise ValueError("it has no lines")
                yield bytes(text[:end])
                del text[:end]
    if not unpacker.eof:
        raise EOFError("the file is cut short")
    yield bytes(text)


def _keys(pages: Sequence[Page]) -> pl.DataFrame:
    """How each page's lines begin. A title that holds a quotation mark may be quoted, with backslashes."""
    rows = []
    for row, page in enumerate(pages):
        wiki = page.project.removesuffix(".org")
        titles = [page.title]
        if '"' in page.title:
            titles.append('"' + re.sub(r'(["\\])', r"\\\1", page.title) + '"')
        for title in titles:
            rows += [(f"{name} {title}", row, page.access) for name in {wiki, wiki.removeprefix("www.")}]
    return pl.DataFrame(rows, ["key", "row", "wanted"], orient="row")


def _totals(keys: pl.DataFrame, count: int, chunks: Iterator[bytes]) -> np.ndarray:
    """Each page's views in a file; NaN if its wiki has no line at all."""
    totals, wikis = np.zeros(count), set()
    for batch in filter(None, _batches(chunks)):
        lines = pl.read_csv(
            batch,
            has_header=False,
            separator=" ",
            quote_char=None,
            schema=dict.fromkeys(("wiki", "title", "id", "access", "total"), pl.String),
            encoding="utf8-lossy",
            truncate_ragged_lines=True,
            extra_columns="ignore",
        )
        wikis |= set(lines["wiki"].unique())
        ours = lines.with_columns(key=pl.col("wiki") + " " + pl.col("title")).join(keys, on="key")
        # A line with no page id has its other fields one place to the left.
        short = ~pl.col("id").str.contains(r"^(\d+|null)$")
        ours = ours.with_columns(
            access=pl.when(short).then("id").otherwise("access"),
            total=pl.when(short).then("access").otherwise("total").cast(pl.Float64, strict=False),
        ).filter((pl.col("wanted") == "all-access") | (pl.col("wanted") == pl.col("access")))
        totals += np.bincount(ours["row"].to_numpy(), ours["total"].to_numpy(), count)
    listed = keys.group_by("row").agg(pl.col("key").str.split(" ").list.first().is_in(list(wikis)).any())
    totals[listed.filter(~pl.col("key"))["row"].to_numpy()] = np.nan
    return totals


def _file_views(client: Client, path: str, keys: pl.DataFrame, count: int) -> np.ndarray:
    logger.info("Reading %s", path)
    if (totals := client.get(path, lambda response: _totals(keys, count, client.chunks(response)))) is None:
        raise _NotYet
    return totals


def views(client: Client, pages: Sequence[Page], days: Sequence[int], cutoff: int) -> tuple[int, np.ndarray]:
    """The first day, and [pages, days] views; NaN where a file is not published. A fetch that dies resumes."""
    first, keys, agents = min(days, default=cutoff - 1), _keys(pages), np.array([page.agent for page in pages])
    matrix = np.full((len(pages), cutoff - first), np.nan)
    listing = hashlib.sha256("\n".join(page.name for page in pages).encode()).hexdigest()
    if len(days) > ANNOUNCED_DAYS:
        files = len(days) * (len(AGENTS) if "all-agents" in agents else len(set(agents)))
        logger.warning(
            "Tonight reads %d files of Wikimedia's, about %.0f GB, which takes hours. A later `since` reads less. "
            "A night that is stopped does not read its finished files again",
            files,
            files * FILE_GIGABYTES,
        )
    for day in days:
        when, total = EPOCH + timedelta(day), np.zeros(len(pages))
        seen, awaited = np.zeros((2, len(pages)), dtype=bool)
        for agent in AGENTS:
            counted = (agents == agent) | (agents == "all-agents")
            if not counted.any():
                continue
            path = f"{when:%Y}/{when:%Y-%m}/pageviews-{when:%Y%m%d}-{agent}.bz2"
            fetch = partial(_file_views, client, path, keys, len(pages))
            try:
                in_file = remembered("dump", [client.address, path, listing], fetch)
            except _NotYet:
                if agent != "automated" or str(when) >= FIRST_AUTOMATED:
                    awaited |= counted
                continue
            found = counted & ~np.isnan(in_file)
            total[found] += in_file[found]
            seen |= found
        matrix[:, day - first] = np.where(seen & ~awaited, total, np.nan)
    return first, matrix
