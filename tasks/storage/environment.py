"""Where state lives, and the settings that keep the libraries from calling home."""

import os
from pathlib import Path

# The packages whose code decides a forecast. In a checkout they lie beside `nightcast`, and once installed, inside it.
SOURCE_FOLDERS = tuple(Path(__file__).resolve().parents[2] / name for name in ("data_contracts", "models", "tasks"))
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}


def home() -> Path:
    """The folder of Prefect's and MLflow's databases, the stage cache and the nightly stores."""
    return Path(os.environ.get("NIGHTCAST_HOME") or "~/.nightcast").expanduser().resolve()


def cache_folder() -> Path:
    return home() / "cache"


def data_root() -> Path:
    """The folder in which named data sets are looked up, and into which they are downloaded."""
    return Path(os.environ.get("NIGHTCAST_DATA") or home() / "data").expanduser().resolve()


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow' / 'mlflow.db'}"


def configure() -> None:
    """Call before importing Prefect, MLflow or Great Expectations."""
    os.environ.update(NO_TELEMETRY)
    os.environ.setdefault("PREFECT_HOME", str(home() / "prefect"))
    os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "nightcast")
    os.environ.setdefault("PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW", "ignore")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # The default waits minutes for a dead server.
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "120")
