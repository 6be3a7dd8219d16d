"""What every flow run has: a name, a sign of life, messages that suit its form, and links to its results."""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock
from prefect.artifacts import create_markdown_artifact
from prefect.runtime import deployment, flow_run

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.locations import last_name
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.loading import settings_of
from nightcast.tasks.report.text import plain
from nightcast.tasks.storage.home import home
from nightcast.tasks.tracking.tracker import RunAddress

EARLY_START = timedelta(minutes=1)
_FLAG = re.compile(
    r"(?<![^\s(])--(no-)?([a-z]+(?:-[a-z]+)*)(?:[ =](?!(?:and|or|if|to|keeps|another|a)\b)(\S*[^\s.,;]))?"
)

logger = logging.getLogger(__name__)


def _config_name(given: Mapping[str, Any]) -> str:
    source = given.get("config") or given.get("model") or given["name"]
    with suppress(NightcastError, OSError):
        return given.get("name") or (given.get("settings") or {}).get("name") or settings_of(source)["name"]
    return last_name(source)  # The run itself will say what is wrong.


def due_time() -> datetime:
    """When the run was scheduled for, or now if someone has started it well ahead of that."""
    scheduled, now = flow_run.scheduled_start_time, datetime.now(UTC)
    return scheduled if scheduled < now + EARLY_START else now


def run_name() -> str:
    """The config and the date, as in "sales 2024-03-01 04:00"."""
    given, due = flow_run.parameters, due_time()
    name = f"{_config_name(given)} {given.get('as_of') or format(due, '%Y-%m-%d %H:%M')}"
    return re.sub(r"[{}]", "", name)  # Prefect would take braces for a template's.


def signs_of_life() -> Path:
    """Holds a locked file for each run that is under way. The system frees the lock if its process dies."""
    return home() / "running"


def in_a_forms_words(message: str) -> str:
    """A deployment has fields where the command line has flags."""
    known = {*Config.model_fields, *flow_run.parameters}

    def field(flag: re.Match[str]) -> str:
        name, value = flag[2].replace("-", "_"), "false" if flag[1] else flag[3]
        if name not in known:
            return flag[0]
        return f"`{name}: {value}`" if value else f"`{name}`"

    return _FLAG.sub(field, message)


@contextmanager
def attended() -> Iterator[None]:
    signs_of_life().mkdir(parents=True, exist_ok=True)
    sign = signs_of_life() / str(flow_run.id)
    with FileLock(sign):
        try:
            yield
        except NightcastError as error:
            if deployment.id:
                error.args = (in_a_forms_words(str(error)),)
            raise
        finally:
            sign.unlink(missing_ok=True)


def show_results(key: str, summary: str, files: Mapping[str, Path | str], tracked: RunAddress | None) -> None:
    """In the run's log, and as its artifact. The results are out, whatever has become of Prefect's server."""
    lines = [f"- {label}: {plain(path)}" for label, path in files.items()]
    if tracked:
        logger.info("The report in MLflow: %s", tracked.report_link)
        logger.info("The run in MLflow: %s", tracked.link)
        lines.insert(0, f"[Open the report]({tracked.report_link}) · [Open the run in MLflow]({tracked.link})\n")
    with suppress(Exception):
        create_markdown_artifact("\n".join([*lines, "", summary]), key, "Results")
