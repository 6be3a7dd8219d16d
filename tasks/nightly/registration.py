"""What MLflow is told of the ledger."""

from functools import partial
from pathlib import Path

from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.nightly import release
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.nightly.ledger import Ledger, Night
from nightcast.tasks.nightly.status import night_lines
from nightcast.tasks.report.run_folder import REPORT
from nightcast.tasks.report.text import plain
from nightcast.tasks.stage import stage
from nightcast.tasks.tracking.champions import ModelRegistry, NightRecord
from nightcast.tasks.tracking.tracker import MLFLOW_ERRORS, RunAddress, of_level

PARAMS = {"as_of", "training", "cause", "decision", "metric", "champion", "version"}


def _metrics(ledger: Ledger, night: Night) -> dict[str, float | None]:
    """`error` is the backtest's, as in a training's run, and is that of the model that issued the forecast."""
    metrics = {"error": night.backtest, "seconds": night.seconds, "drift": len(night.drift), **night.counts}
    metrics |= {f"{name}_error".replace("-", "_"): error for name, error in night.backtest_baselines.items()}
    if night.gate:
        metrics |= {f"gate_{key}": v for key, v in night.gate.model_dump(exclude={"first", "last"}).items()}
    if night is ledger.last and ledger.accuracy:
        metrics |= {f"live_{key}": value for key, value in ledger.accuracy.overall.model_dump().items()}
        for level, score in ledger.accuracy.totals.items():
            metrics |= {of_level(level, f"live_{key}"): value for key, value in score.model_dump().items()}
    return metrics


def _files(config: Config, ledger: Ledger, night: Night) -> list[Path]:
    """A night that MLflow learns of late gets the newest report, which covers it too."""
    current = root_of(config.name) / "current"
    has_alerts = night is ledger.published and night.counts.get("alerts")
    return [current / REPORT, *([current / release.ALERTS] if has_alerts else [])]


def _record(config: Config, ledger: Ledger, night: Night) -> NightRecord:
    is_kept = night.has_model and release.is_kept(config, night.number)
    return NightRecord(
        number=night.number,
        as_of=night.as_of,
        decision=night.decision,
        reason=night.reason,
        drift=night.drift,
        rolled_back=night.rolled_back,
        params=night.model_dump(mode="json", include=PARAMS),
        metrics=_metrics(ledger, night),
        description=" ".join(map(plain, night_lines(night))),
        run_link=night.run_link,
        files=_files(config, ledger, night),
        model=partial(release.model_of, config, night.number) if is_kept else None,
    )


@stage(retry_on=MLFLOW_ERRORS)
def register(config: Config) -> RunAddress | None:
    """Return the last night's run, unless someone has deleted it."""
    ledger = Ledger.load(root_of(config.name))
    aliases = {"challenger": ledger.challenger.number if ledger.challenger else 0, "champion": ledger.champions[-1]}
    nights = [_record(config, ledger, night) for night in ledger.nights]
    return ModelRegistry(config.name, ledger.id).sync(nights, aliases)
