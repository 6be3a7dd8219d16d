"""The home's Prefect and MLflow servers: where they listen, and the secret that both ask for."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.storage.atomic import atomic, is_locked
from nightcast.tasks.storage.home import home

HOST = "127.0.0.1"
PREFECT_PORT, MLFLOW_PORT, PAGES_PORT = 4200, 5000, 4300


def secret_file() -> Path:
    return home() / "secret"


def secret() -> str:
    """It is made on first use, and only its owner can read it."""
    home().mkdir(parents=True, exist_ok=True)
    path = secret_file()
    with FileLock(home() / "secret.lock"):
        path.touch(0o600)
        path.chmod(0o600)
        if not path.read_text().strip():
            path.write_text(secrets.token_hex(24))
        return path.read_text().strip()


@dataclass(frozen=True)
class Ports:
    """Those of `nightcast up`. A server that it does not run itself has none."""

    prefect: int | None = PREFECT_PORT
    mlflow: int | None = MLFLOW_PORT

    @classmethod
    def last_used(cls) -> Self:
        """Links lead there, since that is where the consoles will be when someone follows one."""
        with suppress(FileNotFoundError, ValueError):
            return cls(**json.loads((home() / "up.json").read_text()))
        return cls()

    @classmethod
    def in_use(cls) -> Self:
        """The secret goes to these alone: while `up` is down, anyone may listen on its ports."""
        return cls.last_used() if is_locked(home() / "serving.lock") else cls(None, None)

    @contextmanager
    def announced(self) -> Iterator[None]:
        if self != self.last_used():  # So a restart needs no room on the disk.
            with atomic(home() / "up.json") as draft:
                draft.write_text(json.dumps(asdict(self)))
        with FileLock(home() / "serving.lock"):
            yield


@contextmanager
def sole_up() -> Iterator[None]:
    home().mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(home() / "up.lock").acquire(timeout=2)
    except Timeout:
        raise NightcastError(f"`nightcast up` is already running for {home()}; stop it first.") from None
    with held:
        yield


def address(port: int) -> str:
    return f"http://{HOST}:{port}"


def _leads_to(variable: str, port: int | None) -> bool:
    return urlsplit(os.environ.get(variable, "")).netloc in (f"{HOST}:{port}", f"localhost:{port}")


def sign_in() -> None:
    """Give the libraries the secret, where the environment points them at this home's own servers."""
    if not (os.environ.get("PREFECT_API_URL") or os.environ.get("MLFLOW_TRACKING_URI")):
        return
    ports = Ports.in_use()
    if _leads_to("PREFECT_API_URL", ports.prefect):
        os.environ["PREFECT_API_AUTH_STRING"] = secret()
    if _leads_to("MLFLOW_TRACKING_URI", ports.mlflow):
        os.environ["MLFLOW_TRACKING_TOKEN"] = secret()
