"""When a config's next night is due, and whether one has been missed. It needs no server."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

from croniter import croniter
from pydantic import BaseModel

from nightcast.data_contracts.grid import DAY, Grid
from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.storage.atomic import atomic

USUAL_DEADLINE = timedelta(hours=3)


class _Record(BaseModel):
    @classmethod
    def _file(cls, name: str) -> Path:
        return root_of(name) / f"{cls.__name__.lower()}.json"

    @classmethod
    def of(cls, name: str) -> Self | None:
        with suppress(FileNotFoundError, ValueError):
            return cls.model_validate_json(cls._file(name).read_bytes())
        return None

    def save(self, name: str) -> None:
        with atomic(self._file(name)) as draft:
            draft.write_text(self.model_dump_json())


class Schedule(_Record):
    """Written by `nightcast up`. No night is due before `since`."""

    cron: str
    timezone: str
    since: datetime

    def _walk(self, moment: datetime) -> croniter:
        """By the wall clock, as Prefect does."""
        return croniter(self.cron, moment.astimezone(ZoneInfo(self.timezone)).replace(tzinfo=None))

    def _instant(self, wall: datetime) -> datetime:
        return wall.replace(tzinfo=ZoneInfo(self.timezone)).astimezone(UTC)

    def after(self, moment: datetime) -> datetime:
        walk = self._walk(moment)
        while (due := self._instant(walk.get_next(datetime))) <= moment:  # The clocks may have gone back.
            pass
        return due

    def before(self, moment: datetime) -> datetime:
        return self._instant(self._walk(moment).get_prev(datetime))


class Finished(_Record):
    """The last night that ran to its end, whether or not anything was new."""

    due: datetime
    step_seconds: float = 0


class Told(_Record):
    """People have heard of every night that was lost up to this time."""

    until: datetime


def schedule(configs: Sequence[Config], now: datetime) -> None:
    """Record the schedules of these configs alone. A change of one makes no past night due, and excuses none."""
    for record in root_of("").glob(f"*/{Schedule._file('').name}"):
        if all(config.name != record.parent.name for config in configs):
            record.unlink()
    for config in configs:
        before, timezone = Schedule.of(config.name), config.timezone or "UTC"
        if not before or (before.cron, before.timezone) != (config.schedule, timezone):
            since = before.since if before and missed(config, now) else now
            Schedule(cron=config.schedule, timezone=timezone, since=since).save(config.name)


def finish(config: Config, due: datetime, grid: Grid) -> None:
    step_seconds = 3 * DAY if grid.unit == "business_day" else grid.seconds * (31 / 30 if grid.unit == "month" else 1)
    before = Finished.of(config.name)
    Finished(due=max(due, before.due) if before else due, step_seconds=step_seconds).save(config.name)


def _last_finished(config: Config) -> Finished | None:
    if finished := Finished.of(config.name):
        return finished
    with suppress(FileNotFoundError):  # Release 0.1 kept no record, but its ledger has a date.
        published = (root_of(config.name) / "current" / "ledger.json").stat().st_mtime
        return Finished(due=datetime.fromtimestamp(published, UTC))
    return None


def next_night(config: Config) -> tuple[datetime, datetime] | None:
    """When the first night that has not finished is due, and by when it must have.

    A config that `up` does not run, and that names no schedule, is expected every day, or every step if that is longer.
    """
    plan, finished = Schedule.of(config.name), _last_finished(config)
    if not plan and finished and "schedule" in config.model_fields_set:
        plan = Schedule(cron=config.schedule, timezone=config.timezone or "UTC", since=finished.due)
    if plan:
        due = plan.after(max(plan.since, finished.due) if finished else plan.since)
        period = plan.after(due) - due
    elif finished:
        period = timedelta(seconds=max(finished.step_seconds, DAY))
        due = finished.due + period
    else:
        return None
    return due, due + (timedelta(minutes=config.deadline) if config.deadline else min(USUAL_DEADLINE, period))


def missed_sentence(due: datetime) -> str:
    return f"The night that was due at {due.astimezone(UTC):%Y-%m-%d %H:%M} UTC has not finished."


def missed(config: Config, now: datetime) -> str | None:
    due, deadline = next_night(config) or (now, now)
    return missed_sentence(due) if now > deadline else None


def untold(config: Config, now: datetime, told: datetime | None = None) -> str | None:
    """A missed night of which nobody has heard. `told` stands in for a record that could not be written."""
    record = Told.of(config.name)
    times = [time for time in (told, record.until if record else None) if time]
    due, deadline = next_night(config) or (now, now)
    if times and max(times) >= due:  # Each further night that is lost gets its own notice.
        plan = Schedule.of(config.name)
        deadline += (plan.after(max(times)) if plan else max(times) + timedelta(days=1)) - due
    return missed_sentence(due) if now > deadline else None


def mark_told(config: Config, until: datetime) -> None:
    with suppress(OSError):
        Told(until=until).save(config.name)
