"""The errors that a user can put right, and the phrases that their messages share."""

import difflib
from collections.abc import Iterable


class NightcastError(ValueError):
    """A mistake in the data or the settings. Its message names the cause and the fix."""


class ContractError(NightcastError):
    """Data or forecasts broke a contract."""


class TransientError(NightcastError):
    """A fault that may pass by itself, such as a server that does not answer. A stage that meets one runs again."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choices nearest to a wrong name."""
    known = {choice.casefold(): choice for choice in choices}
    if near := difflib.get_close_matches(name.casefold(), known, n=3):
        return "Did you mean " + " or ".join(repr(known[choice]) for choice in near) + "?"
    shown = list(known.values())
    return "Choose from " + ", ".join(map(repr, shown[:30])) + (", ..." if len(shown) > 30 else ".")


def listed(names: Iterable[object], limit: int = 8) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit:,} more" if len(shown) > limit else "")


def counted(count: int, noun: str) -> str:
    """As in "1 step", "1,200 steps" and "3 series"."""
    return f"{count:,} {noun}" + ("" if count == 1 or noun.endswith("series") else "s")
