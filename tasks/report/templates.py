"""Fills the reports' templates."""

import base64
import hashlib
from pathlib import Path
from typing import Any

import jinja2

from nightcast.tasks.report import charts
from nightcast.tasks.report.text import amount, number


def render(template: str, *folders: Path, script: str = "", link: str | None = None, **context: Any) -> str:
    """Fill a template from this folder or one of `folders`. Every value is escaped.

    `script` is the only one that the page may run. `link` leads to the run that made it.
    """
    loader = jinja2.FileSystemLoader([*folders, Path(__file__).parent])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"number": number, "amount": amount, "count": "{:,}".format, "percent": "{:.0%}".format}
    environment.globals["box"] = charts
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template(template).render(context, script=script, script_digest=digest, link=link)
