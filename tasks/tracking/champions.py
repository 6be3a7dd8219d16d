"""Brings MLflow into line with a config's nights.

It adds only what is lacking, so it catches up after an outage, and puts back a kept model that someone has deleted.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.storage.home import installation
from nightcast.tasks.tracking import database
from nightcast.tasks.tracking.packaging import log_model
from nightcast.tasks.tracking.tracker import RunAddress, Tracker

LEDGER, NIGHT, HOME = "nightcast_ledger", "nightcast_night", "nightcast_home"
VERSIONS = "mlflow.modelVersions"  # By this tag, MLflow's UI shows a logged model as registered.
ALL_RUNS = 3  # The deleted ones too.


@dataclass(frozen=True)
class NightRecord:
    """What MLflow shows of a night."""

    number: int
    as_of: str
    decision: str
    reason: str
    drift: Sequence[str]
    rolled_back: bool
    params: Mapping[str, Any]
    metrics: Mapping[str, Any]
    description: str  # Markdown.
    run_link: str | None
    files: Sequence[Path]
    model: Callable[[], Predictor] | None  # Opens the night's challenger, if that is kept.


class ModelRegistry:
    """The registered model `name`, as far as it comes from one ledger."""

    def __init__(self, name: str, ledger: str) -> None:
        self.name, self.ledger, self.tracker = name, ledger, Tracker(name)
        self.client = self.tracker.client

    def sync(self, nights: Sequence[NightRecord], aliases: Mapping[str, int]) -> RunAddress | None:
        """A run for each night, a version for each model that is kept, and each alias on its night's version."""
        client, name = self.client, self.name
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name, description="Nightcast moves its aliases each night.")
        logged = next((night.number for night in reversed(nights) if self._runs_of(night)), 0)
        for night in nights[logged:]:
            self._log(night)
        kept = {night.number: (night, night.model) for night in nights if night.model}
        versions = self._prune(set(kept))
        for number, (night, open_model) in kept.items():
            if number not in versions:
                versions[number] = self._register(night, self._run_of(night) or self._log(night), open_model())
            if night.rolled_back and "rolled_back" not in versions[number].tags:
                client.set_model_version_tag(name, versions[number].version, "rolled_back", "true")
        present = client.get_registered_model(name).aliases
        for alias, number in aliases.items():
            if number in kept and str(present.get(alias)) != str(versions[number].version):
                client.set_registered_model_alias(name, alias, versions[number].version)
        return RunAddress(self.tracker.experiment, run) if (run := self._run_of(nights[-1])) else None

    def _prune(self, kept: set[int]) -> dict[int, Any]:
        """Delete the versions that are not kept, or whose model is gone. Return the others, by night."""
        found = self.client.search_model_versions(f"name = '{self.name}'")
        versions = {}
        for version in filter(self._is_ours, found):
            model, number = self._logged_model(version), int(version.tags[NIGHT])
            if model and number in kept:
                versions[number] = version
                self._mark_registered(model, version)
            else:
                self._forget(version, model)
        return versions

    def _is_ours(self, version: Any) -> bool:
        """A copy of the home that shares the original's MLflow leaves the original's models alone."""
        is_here = database.is_own() or version.tags.get(HOME, installation()) == installation()
        return version.tags.get(LEDGER) == self.ledger and is_here

    def _logged_model(self, version: Any) -> Any:
        import mlflow

        try:
            return self.client.get_logged_model(version.source.removeprefix("models:/"))
        except mlflow.MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def _mark_registered(self, model: Any, version: Any) -> None:
        if VERSIONS not in model.tags:
            listing = json.dumps([{"name": self.name, "version": version.version}])
            self.client.set_logged_model_tags(model.model_id, {VERSIONS: listing})

    def _runs_of(self, night: NightRecord) -> list[Any]:
        query = f"tags.{LEDGER} = '{self.ledger}' and tags.{NIGHT} = '{night.number}' and status = 'FINISHED'"
        return list(self.client.search_runs([self.tracker.experiment], query, ALL_RUNS))

    def _run_of(self, night: NightRecord) -> str | None:
        return next((run.info.run_id for run in self._runs_of(night) if run.info.lifecycle_stage == "active"), None)

    def _tags(self, night: NightRecord) -> dict[str, str]:
        return {LEDGER: self.ledger, NIGHT: str(night.number), HOME: installation(), "reason": night.reason}

    def _log(self, night: NightRecord) -> str:
        tags = self._tags(night) | ({"drift": " ".join(night.drift)[:4000]} if night.drift else {})
        name, seconds = f"{self.name} night {night.as_of}", night.metrics["seconds"]
        run = self.tracker.log(name, night.params, night.metrics, tags=tags, seconds=seconds, files=night.files)
        self.tracker.describe(run, night.description, night.run_link)
        return run

    def _register(self, night: NightRecord, run: str, predictor: Predictor) -> Any:
        address = log_model(run, predictor, f"night-{night.number}")
        tags = self._tags(night) | {"as_of": night.as_of, "decision": night.decision}
        model = address.removeprefix("models:/")
        version = self.client.create_model_version(
            self.name, address, run, tags, description=night.reason, model_id=model
        )
        self._mark_registered(self.client.get_logged_model(model), version)
        return version

    def _forget(self, version: Any, model: Any) -> None:
        """The version goes last, so that the next run finishes what this one cannot."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        if model:
            place = model.artifact_location
            if not place.startswith("file:") or place.startswith(f"{database.artifacts_folder().as_uri()}/"):
                get_artifact_repository(place, tracking_uri=database.tracking_uri()).delete_artifacts()
            self.client.delete_logged_model(model.model_id)
        self.client.delete_model_version(version.name, version.version)
