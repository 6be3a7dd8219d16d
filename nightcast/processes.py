"""Child processes that end when the process that started them does, however it ends."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Self

import httpx

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.storage.home import home

START_SECONDS = 180
STOP_SECONDS = 15
LONGEST_PAUSE = 60
# Runs a command, and ends its whole process group once the parent's end of the pipe closes.
GUARD = f'exec 3<&0; (trap "" TERM; read _ <&3; kill 0; sleep {STOP_SECONDS}; kill -9 0) & exec "$@" </dev/null 3<&-'

logger = logging.getLogger(__name__)


class Service:
    """Runs `python -m ARGUMENTS` for the length of a `with` block."""

    def __init__(self, name: str, arguments: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self.name, self.arguments, self.env = name, arguments, {**os.environ, **(env or {})}
        self.log = home() / "logs" / f"{name.lower().replace(' ', '-')}.log"
        self.pause = 0.0  # The least time between two starts. It grows while the process keeps dying young.

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def _start(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.started = datetime.now(UTC)
        with self.log.open("ab") as file:
            self.process = subprocess.Popen(
                ["sh", "-c", GUARD, "sh", sys.executable, "-P", "-m", *self.arguments],
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                env=self.env,
                start_new_session=True,
            )

    def _stop(self) -> None:
        with self.process:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(self.process.pid, signal.SIGTERM)
                self.process.wait(STOP_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def keep_running(self) -> None:
        """Start it again if it has stopped."""
        age = (datetime.now(UTC) - self.started).total_seconds()
        if self.process.poll() is None or age < self.pause:
            return
        logger.warning("The %s stopped, and is started again; its log is %s", self.name, self.log)
        self.pause = 0 if age > 2 * LONGEST_PAUSE else min(2 * self.pause + 5, LONGEST_PAUSE)
        self._stop()
        self._start()

    def wait_for(self, url: str, meanwhile: Sequence[Callable[[], object]] = ()) -> None:
        """Chores are done in order, for as long as there is no answer."""
        deadline, chores = time.monotonic() + START_SECONDS, iter(meanwhile)
        with httpx.Client(trust_env=False, verify=False, timeout=1) as client:  # Plain HTTP needs no certificates.
            while time.monotonic() < deadline:
                if self.process.poll() is not None:
                    raise NightcastError(f"The {self.name} has stopped; its log is {self.log}.")
                with suppress(httpx.TransportError):
                    if client.get(url).is_success:
                        return
                next(chores, partial(time.sleep, 0.02))()
        raise NightcastError(f"The {self.name} did not start in {START_SECONDS} s; its log is {self.log}.")
