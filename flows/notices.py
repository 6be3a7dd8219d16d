"""Tells people of a night, through the Prefect notification blocks that the setting `notify` names."""

import logging
import re
from contextlib import suppress
from typing import Any

from prefect.blocks.core import Block

from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.nightly.events import Event
from nightcast.tasks.stage import Executor, stage

MAX_LENGTH = 1800

logger = logging.getLogger(__name__)
_last_loaded: dict[str, Any] = {}


def inert(text: str) -> str:
    """A series' name must not become a chat mention, a link or one of the block's placeholders."""
    return re.sub(r"[@{\]]", "\\g<0>\u200b", text).replace("<", "‹")[:MAX_LENGTH]


@stage(retry_on=(Exception,))  # Each kind of block has errors of its own.
def _send(block: Any, body: str, subject: str) -> None:
    block.notify(body, subject, _sync=True)


def _block(slug: str) -> Any:
    """As it is now, or else as it last was: a server that is down, or on a full disk, is just what to tell of."""
    try:
        _last_loaded[slug] = Block.load(slug, _sync=True)  # type: ignore[call-arg]
    except ValueError:  # There is no such block.
        raise
    except Exception:
        if slug not in _last_loaded:
            raise
    return _last_loaded[slug]


def load_blocks(config: Config) -> None:
    for slug in config.notify:
        with suppress(Exception):
            _block(slug)


def notify(config: Config, event: Event, body: str) -> list[str]:
    """Return a sentence for each block that failed; that never stops a night."""
    failures = []
    for slug in config.notify:
        try:
            # Not as a task, whose failure Prefect would log: its text may hold the block's secret address.
            Executor()(_send, _block(slug), inert(body), f"Nightcast {config.name}: {event}")
        except Exception as error:
            failures.append(f"The block {slug!r} did not send a notice ({type(error).__name__}); check it in Prefect.")
            logger.warning("%s", failures[-1])
    return failures
