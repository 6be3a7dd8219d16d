"""Writes runs to MLflow. It passes run ids and batches its writes, so that it is quick and safe in any thread."""

import os
import time
from collections.abc import Iterable, Mapping
from typing import Any

from filelock import FileLock

from nightcast.tasks.storage.environment import configure, home, tracking_uri

MAX_PARAMETER = 500
BATCH = "nightcast_batch"
MLFLOW_ERRORS = (Exception,)  # What it raises depends on its backend.


def client() -> Any:
    """An MlflowClient. Two processes that create the local database at once would crash, so they take turns."""
    configure()
    import mlflow

    (home() / "mlflow").mkdir(parents=True, exist_ok=True)
    with FileLock(home() / "mlflow" / "create.lock"):
        return mlflow.MlflowClient(tracking_uri(), tracking_uri())


class Tracker:
    """One experiment. Runs that an earlier try left under the same `batch` are deleted, so a retry doubles none."""

    def __init__(self, experiment: str, batch: str | None = None) -> None:
        self.client, self.tags = client(), {BATCH: batch} if batch else {}
        with FileLock(home() / "mlflow" / "create.lock"):
            found = self.client.get_experiment_by_name(experiment)
            if found is None:
                served = tracking_uri().startswith(("http", "databricks"))  # A server keeps artifacts where it likes.
                location = None if served else (home() / "mlflow" / "artifacts").as_uri()
                tags = {"mlflow.experimentKind": "custom_model_development"}
                self.experiment: str = self.client.create_experiment(experiment, location, tags)
            else:
                self.experiment = found.experiment_id
                if found.lifecycle_stage == "deleted":
                    self.client.restore_experiment(self.experiment)
        if batch:
            for run in self.client.search_runs([self.experiment], f"tags.{BATCH} = '{batch}'", max_results=50_000):
                self.client.delete_run(run.info.run_id)

    def log(
        self,
        name: str,
        params: Mapping[str, object],
        metrics: Mapping[str, float | None],
        curve: Iterable[Mapping[str, float]] = (),
        parent: str | None = None,
        tags: Mapping[str, str] | None = None,
        seconds: float = 0.0,
        error: str | None = None,
    ) -> str:
        """Log a finished run, and return its id. Each point of `curve` has a `step`, and metrics at that step."""
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        labels = {"mlflow.source.name": "nightcast", "mlflow.user": os.environ.get("USER", "")}
        labels |= self.tags | dict(tags or {})
        labels |= {key: value for key, value in (("mlflow.parentRunId", parent), ("error", error)) if value}
        run: str = self.client.create_run(self.experiment, now - int(1000 * seconds), labels, name).info.run_id
        values = [Metric(key, float(value), now, 0) for key, value in metrics.items() if value is not None]
        for point in curve:
            values += [Metric(key, value, now, int(point["step"])) for key, value in point.items() if key != "step"]
        self.client.log_batch(run, values, [Param(key, str(value)[:MAX_PARAMETER]) for key, value in params.items()])
        self.client.set_terminated(run, "FAILED" if error else "FINISHED", now)
        return run
