"""A night with both Prefect and MLflow on PostgreSQL."""

import json
import os
import subprocess
import sys
from pathlib import Path

from nights import Site, day


def test_a_night_on_postgresql(tmp_path, postgres):
    import psycopg2

    site, home = Site(tmp_path, models=["seasonal-naive"]), tmp_path / "home"
    environment = {key: value for key, value in os.environ.items() if key not in ("PREFECT_API_URL", "PREFECT_HOME")}
    environment |= {
        "NIGHTCAST_HOME": str(home),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"postgresql+asyncpg://{postgres}/prefect",
        "MLFLOW_TRACKING_URI": f"postgresql+psycopg2://{postgres}/mlflow",
    }

    def nightcast(*arguments):
        done = subprocess.run([sys.executable, "-m", "nightcast", *arguments], env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def rows(database, query):
        with psycopg2.connect(f"postgresql://{postgres}/{database}") as connection, connection.cursor() as cursor:
            cursor.execute(query)
            return cursor.fetchall()

    nightcast("nightly", site.path, "--as-of", day(100))
    facts = json.loads(nightcast("status", site.path, "--json"))
    assert Path(facts["forecast"]).is_file() and facts["trouble"] == []
    assert rows("prefect", "select state_name from flow_run") == [("Completed",)]
    aliases = rows("mlflow", "select alias, version from registered_model_aliases order by alias")
    assert aliases == [("challenger", 1), ("champion", 1)]
    assert not list(home.rglob("*.db"))
