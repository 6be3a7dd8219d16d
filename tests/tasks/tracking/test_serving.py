"""A logged model, behind `mlflow models serve` and in Python."""

import json
import os
import sys
from pathlib import Path
from unittest import mock

import httpx
import mlflow
import numpy as np
import polars as pl
import pytest
from nights import counts, day, write_counts

import nightcast
from nightcast.processes import Service
from nightcast.services import free_port
from nightcast.tasks.tracking.database import tracking_uri
from nightcast.tasks.tracking.packaging import log_model
from nightcast.tasks.tracking.tracker import Tracker

IDS = ["001", "002", "010"]


def logged(data):
    return log_model(Tracker("serving").log("run", {}, {}), nightcast.fit(data, 2, models=["naive"]), "ensemble")


def strictly(response):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    return json.loads(response.text, parse_constant=refuse)


def test_the_server_answers_with_strict_json_whole_ids_and_its_reasons(tmp_path):
    write_counts(file := tmp_path / "sales.csv", counts(3), IDS)
    port = free_port()
    command = ["mlflow", "models", "serve", "-m", logged(file), "--env-manager", "local", "--port", str(port)]
    environment = {"MLFLOW_TRACKING_URI": tracking_uri(), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with Service("model", command, environment) as server, httpx.Client(trust_env=False, timeout=60) as web:
        server.wait_for(f"http://127.0.0.1:{port}/ping")
        url, rows = f"http://127.0.0.1:{port}/invocations", pl.read_csv(file, schema_overrides={"series_id": str})
        as_csv = strictly(web.post(url, content=file.read_bytes(), headers={"Content-Type": "text/csv"}))["predictions"]
        assert [row["series_id"] for row in as_csv[::2]] == IDS
        assert (as_csv[0]["time"], as_csv[0]["fallback"]) == (f"{day(140)}T00:00:00", None)

        records = [*rows.to_dicts(), {"series_id": "011", "time": day(139), "y": None}]
        *as_json, _, empty = strictly(web.post(url, json={"dataframe_records": records}))["predictions"]
        assert as_json == as_csv and empty["forecast"] is None and empty["fallback"]

        body = {"dataframe_records": rows.to_dicts(), "params": {"by": "total", "over": "2"}}
        (total,) = strictly(web.post(url, json=body))["predictions"]
        assert total["mean"] == pytest.approx(sum(row["mean"] for row in as_csv))

        refused = web.post(url, json={"dataframe_records": [*records, records[0] | {"y": 1e6}]})
        assert refused.status_code == 400 and "'001'" in strictly(refused)["message"]


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_python_callers_keep_their_own_types(layout):
    table = pl.DataFrame({"store": np.repeat([1, 2], 40), "date": np.tile(np.datetime64(day(0)) + np.arange(40), 2)})
    table = table.with_columns(y=counts(2, 40).ravel().astype(int))
    if layout == "wide":
        table = table.with_columns(pl.col("store").cast(str).str.zfill(3)).pivot("date", index="store")
    with mock.patch.object(sys, "path", sys.path.copy()):  # MLflow adds the model's code.
        model = mlflow.pyfunc.load_model(logged(table))
    forecast = model.predict(table.with_columns(pl.col("store").cast(int)).to_pandas())
    assert forecast["series_id"].tolist()[::2] == (["1", "2"] if layout == "long" else ["001", "002"])
    assert forecast["forecast"].dtype == float and (model.metadata.get_input_schema() is None) == (layout == "wide")
