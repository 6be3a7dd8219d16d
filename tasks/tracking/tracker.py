"""Writes runs to MLflow. It passes run ids and batches its writes, so that it is quick and safe in any thread."""

import os
import re
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from nightcast.tasks.tracking import database

MAX_PARAMETER, MAX_NOTE = 500, 5000
BATCH = "nightcast_batch"
MLFLOW_ERRORS = (Exception,)  # What it raises depends on its backend.


@dataclass(frozen=True)
class RunAddress:
    experiment: str
    run: str

    def _page(self, tab: str) -> str:
        """Without the query, the UI opens with its pages for language models."""
        return (
            f"{database.console()}/#/experiments/{self.experiment}/runs/{self.run}{tab}?workflowType=machine_learning"
        )

    @property
    def link(self) -> str:
        return self._page("")

    @property
    def report_link(self) -> str:
        return self._page("/artifacts/report.html")


class Tracker:
    """One experiment. Runs that an earlier try left under the same `batch` are deleted, so a retry doubles none."""

    def __init__(self, experiment: str, batch: str | None = None) -> None:
        self.client, self.tags = database.client(), {BATCH: batch} if batch else {}
        with database.turn():
            found = self.client.get_experiment_by_name(experiment)
            if found is None:
                location = None if database.is_served() else database.artifacts_folder().as_uri()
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
        files: Iterable[Path] = (),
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
        given = [Param(key, str(value)[:MAX_PARAMETER]) for key, value in params.items() if value not in (None, "")]
        self.client.log_batch(run, values, given)
        for file in files:
            self.client.log_artifact(run, str(file))
        self.client.set_terminated(run, "FAILED" if error else "FINISHED", now)
        return run

    def describe(self, run: str, markdown: str, prefect_link: str | None) -> None:
        """The text at the top of the run's page, with links to its report and to its run in Prefect."""
        links = [f"[Open the report]({RunAddress(self.experiment, run).report_link})"]
        links += [f"[Open the run in Prefect]({prefect_link})"] if prefect_link else []
        self.client.set_tag(run, "mlflow.note.content", f"{' · '.join(links)}\n\n{markdown}"[:MAX_NOTE])


def of_level(level: str, metric: str) -> str:
    """The name of a metric of one level of totals, in the characters that MLflow allows."""
    return "totals/{}/{}".format(re.sub(r"\W+", "_", level)[:150], metric)
