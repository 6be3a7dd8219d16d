"""Brings MLflow into line with a config's nights. It adds only what is lacking, so it catches up after an outage."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.storage.environment import tracking_uri
from nightcast.tasks.tracking.packaging import log_model
from nightcast.tasks.tracking.tracker import Tracker

LEDGER, NIGHT = "nightcast_ledger", "nightcast_night"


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
    model: Callable[[], Predictor] | None  # Opens the night's challenger, if that is kept.


class ModelRegistry:
    """The registered model `name`, as far as it comes from one ledger."""

    def __init__(self, name: str, ledger: str) -> None:
        self.name, self.ledger, self.tracker = name, ledger, Tracker(name)
        self.client = self.tracker.client

    def sync(self, nights: Sequence[NightRecord], aliases: Mapping[str, int]) -> None:
        """A run for each night, a version for each model that is kept, and each alias on its night's version."""
        client, name = self.client, self.name
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name, description="Nightcast moves its aliases each night.")
        ours = (v for v in client.search_model_versions(f"name = '{name}'") if v.tags.get(LEDGER) == self.ledger)
        versions = {int(version.tags[NIGHT]): version for version in ours}
        logged = next((night.number for night in reversed(nights) if self._run_of(night)), 0)
        runs = {night.number: self._log(night) for night in nights[logged:]}
        kept = {night.number: (night, night.model) for night in nights if night.model}
        for number, (night, open_model) in kept.items():
            if number not in versions:
                run = runs.get(number) or self._run_of(night) or self._log(night)
                versions[number] = self._register(night, run, open_model())
            if night.rolled_back and "rolled_back" not in versions[number].tags:
                client.set_model_version_tag(name, versions[number].version, "rolled_back", "true")
        present = client.get_registered_model(name).aliases
        for alias, number in aliases.items():
            if number in kept and str(present.get(alias)) != str(versions[number].version):
                client.set_registered_model_alias(name, alias, versions[number].version)
        for number in versions.keys() - kept.keys():
            self._forget(versions[number])

    def _run_of(self, night: NightRecord) -> str | None:
        query = f"tags.{LEDGER} = '{self.ledger}' and tags.{NIGHT} = '{night.number}' and status = 'FINISHED'"
        return next((run.info.run_id for run in self.client.search_runs([self.tracker.experiment], query, 3)), None)

    def _tags(self, night: NightRecord) -> dict[str, str]:
        return {LEDGER: self.ledger, NIGHT: str(night.number), "reason": night.reason}

    def _log(self, night: NightRecord) -> str:
        tags, seconds = self._tags(night) | {"drift": " ".join(night.drift)[:4000]}, night.metrics["seconds"]
        return self.tracker.log(f"night {night.as_of}", night.params, night.metrics, tags=tags, seconds=seconds)

    def _register(self, night: NightRecord, run: str, predictor: Predictor) -> Any:
        address, tags = (
            log_model(run, predictor),
            self._tags(night) | {"as_of": night.as_of, "decision": night.decision},
        )
        model = address.removeprefix("models:/")
        return self.client.create_model_version(self.name, address, run, tags, description=night.reason, model_id=model)

    def _forget(self, version: Any) -> None:
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        logged = self.client.get_logged_model(version.source.removeprefix("models:/"))
        get_artifact_repository(logged.artifact_location, tracking_uri=tracking_uri()).delete_artifacts()
        self.client.delete_model_version(version.name, version.version)
        self.client.delete_logged_model(logged.model_id)
