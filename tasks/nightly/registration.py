"""What MLflow is told of the ledger."""

from functools import partial
from typing import Any

from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.nightly import release
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.nightly.ledger import Ledger, Night
from nightcast.tasks.stage import stage
from nightcast.tasks.tracking.champions import ModelRegistry, NightRecord
from nightcast.tasks.tracking.tracker import MLFLOW_ERRORS

PARAMS = {"as_of", "training", "cause", "decision", "metric", "champion", "version"}


def _record(config: Config, ledger: Ledger, night: Night) -> NightRecord:
    metrics: dict[str, Any] = {"seconds": night.seconds, "drift": len(night.drift), **night.counts}
    if night.gate:
        metrics |= {f"gate_{key}": v for key, v in night.gate.model_dump(exclude={"first", "last"}).items()}
    if night is ledger.last and ledger.accuracy:
        metrics |= {f"live_{key}": value for key, value in ledger.accuracy.overall.model_dump().items()}
    return NightRecord(
        night.number,
        night.as_of,
        night.decision,
        night.reason,
        night.drift,
        night.rolled_back,
        night.model_dump(mode="json", include=PARAMS),
        metrics,
        partial(release.model_of, config, night.number) if release.is_kept(config, night.number) else None,
    )


@stage(retry_on=MLFLOW_ERRORS)
def register(config: Config) -> None:
    ledger = Ledger.load(root_of(config.name))
    aliases = {"challenger": ledger.challenger.number if ledger.challenger else 0, "champion": ledger.champions[-1]}
    ModelRegistry(config.name, ledger.id).sync([_record(config, ledger, night) for night in ledger.nights], aliases)
