"""Opens MLflow's database, and keeps the home's own in step with MLflow's version and with the home's place."""

import logging
import os
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from filelock import FileLock

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.storage.atomic import atomic, copy_sqlite
from nightcast.tasks.storage.consoles import MLFLOW_PORT, Ports, address
from nightcast.tasks.storage.environment import configure
from nightcast.tasks.storage.home import home

# MLflow keeps absolute addresses of artifacts, in these columns, and has no call that changes them.
LOCATIONS = {
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
    "experiments": "artifact_location",
}

logger = logging.getLogger(__name__)


def _own_file() -> Path:
    return home() / "mlflow" / "mlflow.db"


def artifacts_folder() -> Path:
    return home() / "mlflow" / "artifacts"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{_own_file()}"


def is_own() -> bool:
    """Whether the database lies in the home, and so is no other home's."""
    return tracking_uri() == f"sqlite:///{_own_file()}"


def is_served() -> bool:
    """Whether MLflow is reached through a server, which keeps artifacts where it likes."""
    return tracking_uri().startswith(("http", "databricks"))


def console() -> str:
    """Where people see MLflow."""
    if not tracking_uri().startswith("http"):
        return address(Ports.last_used().mlflow or MLFLOW_PORT)
    parts = urlsplit(tracking_uri())
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")


def server_app() -> Any:
    from mlflow.server.fastapi_app import app

    return app


def turn() -> FileLock:
    """Two processes that create the database or an experiment at once would crash."""
    (home() / "mlflow").mkdir(parents=True, exist_ok=True)
    return FileLock(home() / "mlflow" / "create.lock")


def client() -> Any:
    """An MlflowClient."""
    configure()
    import mlflow

    uri = tracking_uri()
    with turn():
        if is_own():
            _migrate()
        opened = mlflow.MlflowClient(uri, uri)
        if uri.startswith(("sqlite", "postgresql", "mysql")):
            _follow_the_home()
        return opened


def _migrate() -> None:
    """A new MLflow may refuse an older database. The one from before each migration is kept beside it."""
    import mlflow

    stamp, kept = _own_file().with_name("version"), _own_file().with_name(f"mlflow-before-{mlflow.__version__}.db")
    if stamp.exists() and stamp.read_text() == mlflow.__version__:
        return
    if _own_file().exists() and not kept.exists():
        with atomic(kept) as draft:
            copy_sqlite(_own_file(), draft)
    try:
        mlflow.MlflowClient(tracking_uri(), tracking_uri())
    except Exception:  # Alembic's own, for a version that it does not know.
        logger.info("Migrating MLflow's database to version %s; the old one is kept as %s", mlflow.__version__, kept)
        upgrade = [sys.executable, "-P", "-m", "mlflow", "db", "upgrade", tracking_uri()]
        if (done := subprocess.run(upgrade, capture_output=True, text=True)).returncode:
            if kept.exists():
                copy_sqlite(kept, _own_file())
                kept.unlink()
            raise NightcastError(
                f"MLflow {mlflow.__version__} cannot open or migrate {_own_file()} "
                f"({done.stderr.strip().splitlines()[-1][:200]}). If a newer MLflow wrote it, install that one."
            ) from None
    stamp.write_text(mlflow.__version__)


def _follow_the_home() -> None:
    """After a move or a copy, point the database at the artifacts that came along."""
    record, here = home() / "mlflow" / "location", artifacts_folder().as_uri()
    before = record.read_text() if record.exists() else ""
    if before == here:
        return
    import sqlalchemy

    with sqlalchemy.create_engine(tracking_uri(), poolclass=sqlalchemy.NullPool).begin() as connection:
        if is_own():
            found = connection.scalars(sqlalchemy.text("select artifact_location from experiments"))
            places = {place for place in found if place.startswith("file:") and place.endswith("/mlflow/artifacts")}
        else:  # A shared database stays with the original for as long as that exists.
            places = {before} if before and not Path(unquote(urlsplit(before).path)).exists() else set()
        for place in places - {here}:
            for name, field in LOCATIONS.items():
                column = sqlalchemy.column(field, sqlalchemy.Text)
                moved = sqlalchemy.literal(here).concat(sqlalchemy.func.substr(column, len(place) + 1))
                inside = (column == place) | column.startswith(f"{place}/", autoescape=True)
                connection.execute(sqlalchemy.table(name, column).update().where(inside).values({field: moved}))
    record.write_text(here)
