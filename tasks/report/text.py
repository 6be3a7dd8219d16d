"""Numbers and tables as text, for the terminal and for Markdown."""

import math
import re
from collections.abc import Sequence

from tabulate import tabulate


def number(value: float | None) -> str:
    """About four significant digits, without an exponent at everyday sizes."""
    if value is None or not math.isfinite(value):
        return "–"
    if value == 0 or not 1e-4 <= abs(value) < 1e12:
        return f"{value:.3g}"
    return f"{value:,.{max(3 - max(math.floor(math.log10(abs(value))), -4), 0)}f}"


def amount(value: float) -> str:
    """A value of the data, which if it is whole has no decimals."""
    return f"{value:,.0f}" if value == round(value) and abs(value) < 1e12 else number(value)


def plain(text: object) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[^\w\s,%]|_", lambda mark: f"&#{ord(mark[0])};", " ".join(str(text).split()))


def text_table(header: Sequence[str], rows: Sequence[Sequence[object]], align: str, style: str = "plain") -> str:
    """`align` has a letter for each column: l for left, r for right."""
    sides = [{"l": "left", "r": "right"}[letter] for letter in align]
    return tabulate(rows, header, tablefmt=style, colalign=sides, disable_numparse=True)
