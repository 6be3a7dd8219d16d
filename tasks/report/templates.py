"""Fills the reports' templates."""

import base64
import hashlib
from dataclasses import dataclass
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.report.text import amount, number
from nightcast.tasks.storage.atomic import atomic

STATIC = Path(__file__).with_name("static")


@dataclass(frozen=True, repr=False)
class Page:
    """A whole HTML page, which a notebook shows in a frame of its own."""

    html: str
    height: int

    def __repr__(self) -> str:
        return "A page: show it in a notebook, or write it with `save`."

    def _repr_html_(self) -> str:
        style = f"width: 100%; height: {self.height}px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{escape(self.html)}"></iframe>'

    def save(self, path: str | PathLike[str]) -> None:
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise NightcastError(f"Cannot write a page to {str(path)!r}: give a file name that ends in .html.")
        with atomic(Path(path).expanduser()) as draft:
            draft.write_text(self.html, encoding="utf-8")


def _joined(*names: str) -> str:
    return "\n".join((STATIC / name).read_text(encoding="utf-8") for name in names)


def render(template: str, *folders: Path, link: str | None = None, **context: Any) -> str:
    """Fill a template from this folder or one of `folders`. Every value is escaped, and only our own script may run.

    `link` leads to the run that made the page.
    """
    loader = jinja2.FileSystemLoader([*folders, Path(__file__).parent])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"number": number, "amount": amount, "count": "{:,}".format, "percent": "{:.0%}".format}
    script, style = (
        _joined("uplot/uPlot.iife.min.js", "charts.js", "explorer.js"),
        _joined("uplot/uPlot.min.css", "page.css"),
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template(template).render(context, script=script, digest=digest, style=style, link=link)
