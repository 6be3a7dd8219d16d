"""The settings that the libraries read as they are imported: where to keep state, and not to call home."""

import os
from pathlib import Path

from nightcast.tasks.storage.consoles import sign_in
from nightcast.tasks.storage.home import home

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


def configure() -> None:
    """Call before importing Prefect, MLflow or Great Expectations."""
    os.environ.update(NO_TELEMETRY)
    profiles = Path("~/.prefect/profiles.toml").expanduser()
    if os.environ.get("PREFECT_API_URL") and "PREFECT_HOME" not in os.environ and profiles.is_file():
        os.environ.setdefault("PREFECT_PROFILES_PATH", str(profiles))  # It may hold the credentials for that server.
    sign_in()
    os.environ.setdefault("PREFECT_HOME", str(home() / "prefect"))
    os.environ.setdefault("PREFECT_LOGGING_EXTRA_LOGGERS", "nightcast")
    os.environ.setdefault("PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW", "ignore")
    os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # The default waits minutes for a dead server.
    os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "120")
