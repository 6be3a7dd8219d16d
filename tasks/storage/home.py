"""Where state lives."""

import hashlib
import os
import socket
from pathlib import Path


def home() -> Path:
    """The folder of Prefect's and MLflow's databases, the stage cache and the nightly stores."""
    return Path(os.environ.get("NIGHTCAST_HOME") or "~/.nightcast").expanduser().resolve()


def installation() -> str:
    """Tells this home from others that share a server, its own copies among them."""
    return hashlib.sha256(f"{socket.gethostname()}:{home()}".encode()).hexdigest()[:8]


def cache_folder() -> Path:
    return home() / "cache"


def data_root() -> Path:
    """The folder in which named data sets are looked up, and into which they are downloaded."""
    return Path(os.environ.get("NIGHTCAST_DATA") or home() / "data").expanduser().resolve()
