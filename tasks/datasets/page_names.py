"""Page names, written as in the Kaggle data: TITLE_PROJECT_ACCESS_AGENT."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError, counted, listed

_NAME = re.compile(
    r"(.+)_((?:[a-z0-9-]+\.)+org)_(all-access|desktop|mobile-app|mobile-web)_(all-agents|user|spider|automated)"
)
# Read from the right, because titles hold underscores, dots and colons.
PAGE_NAME = (
    r"_(?:(?P<language>[a-z][a-z-]*)\.(?P<site>wik[a-z]+\.org)|(?P<other>[a-z]+\.[a-z]+\.org))"
    r"_(?P<agent>(?:all-access|desktop|mobile-web|mobile-app)_(?:all-agents|user|spider|automated))$"
)


class Page(NamedTuple):
    name: str
    title: str
    project: str
    access: str
    agent: str

    @property
    def group(self) -> str:
        return f"{self.project}/{self.access}/{self.agent}"


def read_pages(pages: str | Sequence[str]) -> list[Page]:
    """The pages of a list, or of a file with one on each line."""
    if isinstance(pages, str):
        try:
            pages = Path(pages).expanduser().read_text(encoding="utf-8-sig").split("\n")
        except (OSError, UnicodeError) as error:
            raise NightcastError(f"`pages` must be a list, or a UTF-8 file with a page on each line: {error}") from None
    found = []
    for name in dict.fromkeys(line.strip().replace(" ", "_") for line in pages if line.strip()):
        if not (match := _NAME.fullmatch(name)) or match[1] in (".", ".."):
            raise NightcastError(
                f"{name[:200]!r} is not a page's name. Write TITLE_PROJECT_ACCESS_AGENT, "
                "as in Seoul_en.wikipedia.org_all-access_user."
            )
        found.append(Page(name, *match.groups()))
    if not found:
        raise NightcastError("`pages` lists no page; add one, such as Seoul_en.wikipedia.org_all-access_user.")
    return found


def page_features(ids: np.ndarray) -> pl.DataFrame:
    """Agent, language and site from Wikipedia page names; no columns if no id is one."""
    parts = pl.Series(ids.tolist(), dtype=pl.String).str.extract_groups(PAGE_NAME).struct.unnest()
    if parts["agent"].null_count() == len(ids):
        return pl.DataFrame()
    language, site = pl.col("language"), pl.col("site")
    hosted = site == "wikimedia.org"  # commons.wikimedia.org has no language.
    return parts.select(
        "agent",
        language=pl.when(~hosted).then(language),
        site=pl.when(hosted).then(language + "." + site).otherwise(pl.coalesce(site, "other")),
    )


def unknown_pages_sentence(names: Sequence[str]) -> str:
    encoded = next((name for name in names if unquote(name) != name), None)
    advice = f"Write {encoded!r} as {unquote(encoded)!r}" if encoded else "Check their spelling and their capitals"
    return f"Wikimedia has no view of {counted(len(names), 'page')}, so they are unknown: {listed(names, 5)}. {advice}."
