"""What an operator asks of a config: a night, a rollback or an undo. Each holds the config's lock."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.nightly import attendance, copies, ownership, problems, release
from nightcast.tasks.nightly.disk import locked, root_of
from nightcast.tasks.nightly.events import Event, Notify
from nightcast.tasks.nightly.ledger import Ledger
from nightcast.tasks.nightly.night import NightRun, Outcome, Request
from nightcast.tasks.nightly.prune import prune
from nightcast.tasks.nightly.undo import take_back
from nightcast.tasks.stage import Executor
from nightcast.tasks.validate.data_docs import data_docs_if_broken

logger = logging.getLogger(__name__)


@contextmanager
def _holding(config: Config, file: Path | None) -> Iterator[None]:
    with locked(root_of(config.name)):
        ownership.check(config, file)
        try:
            yield
        except Exception:
            copies.show_alarms(config)
            raise


def run_night(execute: Executor, config: Config, file: Path | None, request: Request, notify: Notify) -> Outcome:
    """`file` is the config's own, which the store must belong to."""
    root = root_of(config.name)
    try:
        with _holding(config, file), problems.recorded(root) as warnings, data_docs_if_broken():
            ownership.claim(config, file)
            if (missed := attendance.untold(config, request.due)) and not notify(Event.MISSED, missed):
                attendance.mark_told(config, request.due)
            copies.check(config)
            prune(config)
            run = NightRun(execute, config, notify, warnings, request.accept)
            if (ledger := run.publish(request)) is None:
                logger.info("Nothing is new since that night was run, so nothing changes")
            return Outcome(ledger, run.finish())
    except Exception as error:
        reason = problems.describe(error, root)
        if not notify(Event.FAILURE, f"The night stopped, and the last good forecast stays published. {reason}"):
            attendance.mark_told(config, datetime.now(UTC))
        if problems.disk_is_full(root, error):
            raise NightcastError(reason) from error
        raise


def _quietly(config: Config) -> NightRun:
    """For a command whose user is watching."""
    return NightRun(Executor(), config, lambda event, body: [], [], accept=True)


def roll_back(config: Config, file: Path | None) -> Ledger:
    with _holding(config, file):
        copies.check(config)
        ledger = release.roll_back(config)
        _quietly(config).finish()
    return ledger


def undo(config: Config, file: Path | None, first_bad: int | None) -> Ledger:
    with _holding(config, file):
        copies.check(config)
        prune(config)
        run, (ledger, taken) = _quietly(config), take_back(config, first_bad)
        ledger = run.advance(ledger, taken, restoring=True)
        run.finish()
    return ledger
