"""Brings MLflow into line with the ledger. It adds only what is lacking, so it catches up after an outage."""

from pathlib import Path
from typing import Any

from nightcast.data_contracts.config import Config
from nightcast.tasks import record
from nightcast.tasks.environment import tracking_uri
from nightcast.tasks.nightly.disk import numbered, numbers_in, root_of
from nightcast.tasks.nightly.ledger import Ledger, Night
from nightcast.tasks.tracking import Tracker

LEDGER, NIGHT = "nightcast_ledger", "nightcast_night"


def _log(tracker: Tracker, ledger: Ledger, night: Night) -> str:
    params = night.model_dump(include={"as_of", "training", "cause", "decision", "metric", "champion", "version"})
    metrics: dict[str, Any] = {"seconds": night.seconds, "drift": len(night.drift), **night.counts}
    if night.gate:
        metrics |= {f"gate_{key}": v for key, v in night.gate.model_dump(exclude={"first", "last"}).items()}
    if night is ledger.last and ledger.accuracy:
        metrics |= {f"live_{key}": value for key, value in ledger.accuracy.overall.model_dump().items()}
    tags = {LEDGER: ledger.id, NIGHT: str(night.number), "reason": night.reason, "drift": " ".join(night.drift)[:4000]}
    return tracker.log(f"night {night.as_of}", params, metrics, tags=tags, seconds=night.seconds)


def _register(tracker: Tracker, name: str, ledger: Ledger, night: Night, run: str, model: Path) -> Any:
    tags = {LEDGER: ledger.id, NIGHT: night.number, "as_of": night.as_of, "decision": night.decision}
    address = record.log_model(run, model)
    logged = tracker.client.get_logged_model(address.removeprefix("models:/"))
    return tracker.client.create_model_version(
        name, address, run, tags | {"reason": night.reason}, description=night.reason, model_id=logged.model_id
    )


def _forget(client: Any, version: Any) -> None:
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    logged = client.get_logged_model(version.source.removeprefix("models:/"))
    get_artifact_repository(logged.artifact_location, tracking_uri=tracking_uri()).delete_artifacts()
    client.delete_model_version(version.name, version.version)
    client.delete_logged_model(logged.model_id)


def sync(config: Config) -> None:
    """A run for each night, a version for each model that is kept, and the aliases `champion` and `challenger`."""
    root, name, tracker = root_of(config.name), config.name, Tracker(config.name)
    ledger, client, kept = Ledger.load(root), tracker.client, numbers_in(root / "models")
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name, description="Nightcast moves its aliases each night.")
    versions = {
        int(version.tags[NIGHT]): version
        for version in client.search_model_versions(f"name = '{name}'")
        if version.tags.get(LEDGER) == ledger.id
    }

    def run_of(night: Night) -> str | None:
        query = f"tags.{LEDGER} = '{ledger.id}' and tags.{NIGHT} = '{night.number}' and status = 'FINISHED'"
        return next((run.info.run_id for run in client.search_runs([tracker.experiment], query, 3)), None)

    logged = next((night.number for night in reversed(ledger.nights) if run_of(night)), 0)
    runs = {night.number: _log(tracker, ledger, night) for night in ledger.nights[logged:]}
    for night in map(ledger.night, kept):
        if night.number not in versions:
            run = runs.get(night.number) or run_of(night) or _log(tracker, ledger, night)
            model = numbered(root / "models", night.number)
            versions[night.number] = _register(tracker, name, ledger, night, run, model)
        if night.rolled_back and "rolled_back" not in versions[night.number].tags:
            client.set_model_version_tag(name, versions[night.number].version, "rolled_back", "true")
    aliases = client.get_registered_model(name).aliases
    challenger = ledger.challenger.number if ledger.challenger else 0
    for alias, number in (("challenger", challenger), ("champion", ledger.champions[-1])):
        if number in kept and str(aliases.get(alias)) != str(versions[number].version):
            client.set_registered_model_alias(name, alias, versions[number].version)
    for number in versions.keys() - set(kept):
        _forget(client, versions[number])
