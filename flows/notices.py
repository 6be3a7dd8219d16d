"""Tells people of a night, through the Prefect notification blocks that the setting `notify` names."""

import logging
import re
from typing import Any

from nightcast.data_contracts.config import Config

MAX_LENGTH = 1800

logger = logging.getLogger(__name__)


def inert(text: str) -> str:
    """A series' name must not become a chat mention, a link or one of the block's placeholders."""
    return re.sub(r"[@{\]]", "\\g<0>\u200b", text).replace("<", "‹")[:MAX_LENGTH]


def notify(config: Config, event: str, body: str) -> list[str]:
    """Return a sentence for each block that failed; that never stops a night."""
    failures = []
    for slug in config.notify:
        from prefect.blocks.core import Block

        try:
            block: Any = Block.load(slug, _sync=True)  # type: ignore[call-arg]
            block.notify(inert(body), f"Nightcast {config.name}: {event}", _sync=True)
        except Exception as error:  # Its text may hold the block's secret address.
            failures.append(f"The block {slug!r} did not send a notice ({type(error).__name__}); check it in Prefect.")
            logger.warning("%s", failures[-1])
    return failures
