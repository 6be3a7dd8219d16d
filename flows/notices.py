"""Tells people of a night, through the Prefect notification blocks that the setting `notify` names."""

import logging
import re
from typing import Any

from prefect.blocks.core import Block

from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.nightly.night import Event
from nightcast.tasks.stage import Executor, stage

MAX_LENGTH = 1800

logger = logging.getLogger(__name__)


def inert(text: str) -> str:
    """A series' name must not become a chat mention, a link or one of the block's placeholders."""
    return re.sub(r"[@{\]]", "\\g<0>\u200b", text).replace("<", "‹")[:MAX_LENGTH]


@stage(retry_on=(Exception,))  # Each kind of block has errors of its own.
def _send(block: Any, body: str, subject: str) -> None:
    block.notify(body, subject, _sync=True)


def notify(config: Config, event: Event, body: str) -> list[str]:
    """Return a sentence for each block that failed; that never stops a night."""
    failures = []
    for slug in config.notify:
        try:
            block = Block.load(slug, _sync=True)  # type: ignore[call-arg]
            # Not as a task, whose failure Prefect would log: its text may hold the block's secret address.
            Executor()(_send, block, inert(body), f"Nightcast {config.name}: {event}")
        except Exception as error:
            failures.append(f"The block {slug!r} did not send a notice ({type(error).__name__}); check it in Prefect.")
            logger.warning("%s", failures[-1])
    return failures
