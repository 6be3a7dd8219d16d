"""Matches the names that users type with the names of columns."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from nightcast.data_contracts.errors import NightcastError, suggest

YEAR = r"(?:1[6-9]|2[0-2])\d\d"  # What is taken for one, in a header or in a compact date.


def plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def without_unit(name: str) -> str:
    return re.sub(r"\s*[(\[].*[)\]]$", "", plain(name))


def match(name: str, columns: Iterable[str]) -> str | None:
    """The one column that a typed name means: itself, in another letter case, or without its unit in brackets."""
    columns = list(columns)
    if name in columns:
        return name
    for simplify in (plain, without_unit):
        if len(found := [column for column in columns if simplify(column) == plain(name)]) == 1:
            return found[0]
    return None


def require(name: str, columns: Sequence[str], setting: str, where: str) -> str:
    if (column := match(name, columns)) is None:
        raise NightcastError(f"There is no column {name!r} in {where}, as `{setting}` asks. {suggest(name, columns)}")
    return column
