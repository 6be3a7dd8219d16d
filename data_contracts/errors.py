"""The errors that a user can put right."""

import difflib
from collections.abc import Iterable


class NightcastError(ValueError):
    """A mistake in the data or the settings. Its message names the cause and the fix."""


class ContractError(NightcastError):
    """Data or forecasts broke a contract."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choices nearest to a wrong name."""
    known = {choice.casefold(): choice for choice in choices}
    if near := difflib.get_close_matches(name.casefold(), known, n=3):
        return "Did you mean " + " or ".join(repr(known[choice]) for choice in near) + "?"
    shown = list(known.values())
    return "Choose from " + ", ".join(map(repr, shown[:30])) + (", ..." if len(shown) > 30 else ".")
