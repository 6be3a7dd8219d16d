"""Fills the reports' templates."""

from pathlib import Path
from typing import Any

import jinja2

from nightcast.tasks.report import charts
from nightcast.tasks.report.text import number


def render(template: str, *folders: Path, **context: Any) -> str:
    """Fill a template from this folder or one of `folders`. Every value is escaped."""
    loader = jinja2.FileSystemLoader([*folders, Path(__file__).parent])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"number": number, "count": "{:,}".format, "percent": "{:.0%}".format}
    environment.globals["box"] = charts
    return environment.get_template(template).render(context)
