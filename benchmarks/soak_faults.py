"""The site that benchmarks/soak.py runs, and what it does to it."""

import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import psutil

HISTORY = 400


@dataclass
class Site:
    """A step of `period` seconds stands for each day of the views. Night 0 is due at `start`, a Unix time."""

    folder: Path
    views: pl.DataFrame  # The page, then a column for each day.
    start: int
    period: int
    ports: list[str]
    random: random.Random
    up: subprocess.Popen[bytes] | None = None
    spoil: Callable[[int], bytes | None] | None = None  # Gives a night's file in place of the right one.
    mends: list[tuple[float, Callable[[], None]]] = field(default_factory=list)  # Each with its time.

    @property
    def home(self) -> Path:
        return self.folder / "disk" / "home"

    def due(self, night: int) -> datetime:
        return datetime.fromtimestamp(self.start + night * self.period, UTC)

    def table(self, night: int) -> pl.DataFrame:
        """All that is known on a night."""
        times = [f"{self.due(step - HISTORY):%Y-%m-%d %H:%M:%S}" for step in range(HISTORY + night)]
        table = self.views[:, : 1 + len(times)]
        return table.rename(dict(zip(table.columns, ["Page", *times], strict=True)))

    def deliver(self, night: int) -> None:
        if (content := self.spoil(night) if self.spoil else self.table(night).write_csv().encode()) is not None:
            (self.folder / "next").write_bytes(content)
            (self.folder / "next").replace(self.folder / "views.csv")

    def start_up(self) -> None:
        command = [sys.executable, "-P", "-m", "nightcast", "up", "soak.yaml", *self.ports]
        with (self.folder / "up.log").open("ab") as log:
            self.up = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    def tend(self) -> None:
        """What an operator and systemd would do: mend faults in their time, and start `up` if it has ended."""
        for mend in [mend for mend in self.mends if mend[0] <= time.time()]:
            self.mends.remove(mend)
            mend[1]()
        if self.up and self.up.poll() is not None:
            self.up = None
            self.later(0.2, self.start_up)

    def later(self, nights: float, action: Callable[[], None]) -> None:
        self.mends.append((time.time() + nights * self.period, action))

    def processes(self) -> list[psutil.Process]:
        """Only those that this site's `up` has started."""
        found = psutil.process_iter(["environ", "cmdline", "cwd"])
        here = (one for one in found if one.info["cwd"] == str(self.folder) and one.pid != os.getpid())
        return [one for one in here if (one.info["environ"] or {}).get("NIGHTCAST_HOME") == str(self.home)]


def _kill(site: Site, is_victim: Callable[[psutil.Process], bool]) -> bool:
    victims = [one for one in site.processes() if one.info["cmdline"][:1] != ["sh"] and is_victim(one)]
    for victim in victims:
        with suppress(psutil.NoSuchProcess):
            victim.kill()
    return bool(victims)


def _kill_named(word: str) -> Callable[[Site], bool]:
    return lambda site: _kill(site, lambda one: word in " ".join(one.info["cmdline"][1:]))


def kill_night(site: Site) -> bool:
    """The process of a night that is at work."""
    running = {sign.name for sign in site.home.glob("running/*")}
    return _kill(site, lambda one: one.info["environ"].get("PREFECT__FLOW_RUN_ID") in running)


def _stop_up(site: Site, stop: Callable[[subprocess.Popen[bytes]], object]) -> bool:
    if not site.up:
        return False
    up, site.up = site.up, None
    stop(up)

    def start_again() -> None:
        up.wait()
        site.start_up()

    site.later(site.random.choice([0.1, 0.5, 3]), start_again)
    return True


def _spoil_for(site: Site, nights: int, spoil: Callable[[int], bytes | None]) -> bool:
    site.spoil = spoil
    site.later(nights, lambda: setattr(site, "spoil", None))
    return True


def cut_file(site: Site) -> bool:
    where = site.random.choice(["anywhere", "in the last number", "at the end of a line"])

    def cut(night: int) -> bytes:
        whole = site.table(night).write_csv().encode()
        end = site.random.randrange(len(whole) // 4, len(whole) - 1)
        if where == "at the end of a line":
            end = whole.rindex(b"\n", 0, end) + 1
        return whole[: len(whole) - 2 if where == "in the last number" else end]

    return _spoil_for(site, 1, cut)


def change_unit(site: Site) -> bool:
    return _spoil_for(site, 1, lambda night: site.table(night).with_columns(pl.last() * 100).write_csv().encode())


def fill_disk(site: Site) -> bool:
    filler = site.folder / "disk" / "filler"
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))
    site.later(site.random.choice([0.5, 1, 3]), filler.unlink)
    return True


def delete_in_mlflow(site: Site) -> bool:
    """As a person can in its UI."""
    from nightcast.tasks.tracking.database import client

    mlflow = client()
    try:
        champion = mlflow.get_model_version_by_alias("soak", "champion")
        site.random.choice(
            [
                lambda: mlflow.delete_logged_model(champion.source.removeprefix("models:/")),
                lambda: mlflow.delete_run(champion.run_id),
                lambda: mlflow.delete_model_version("soak", champion.version),
                lambda: mlflow.delete_registered_model("soak"),
                lambda: mlflow.delete_experiment(mlflow.get_experiment_by_name("soak").experiment_id),
            ]
        )()
    except Exception:  # It is gone already, or the disk is full.
        return False
    return True


# Each returns whether it could be done; if not, it is tried again in a moment.
FAULTS: dict[str, Callable[[Site], bool]] = {
    "kill the night": kill_night,
    "kill the worker": _kill_named("worker start"),
    "kill Prefect": _kill_named("nightcast.server "),
    "kill MLflow": _kill_named("mlflow"),
    "kill up": lambda site: _stop_up(site, lambda up: up.kill()),
    "restart up": lambda site: _stop_up(site, lambda up: up.send_signal(signal.SIGTERM)),
    "kill everything": lambda site: _stop_up(site, lambda up: [one.kill() for one in site.processes()]),
    "cut file": cut_file,
    "late file": lambda site: _spoil_for(site, site.random.choice([1, 4]), lambda night: None),
    "change of unit": change_unit,
    "full disk": fill_disk,
    "deletion in MLflow": delete_in_mlflow,
}
