"""One night, in order: take in, score, challenge, gate, publish and tidy up."""

import logging
import uuid
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from nightcast.data_contracts.errors import NightcastError, counted
from nightcast.data_contracts.settings.config import Config
from nightcast.models.custom import UnnamedModelError
from nightcast.tasks import pipeline
from nightcast.tasks.datasets.page_names import unknown_pages_sentence
from nightcast.tasks.ensemble.evaluation import evaluate
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.ensemble.tables import ForecastTables
from nightcast.tasks.ensemble.trained import Trained
from nightcast.tasks.nightly import (
    alerts,
    attendance,
    challenger,
    clock,
    copies,
    drift,
    gate,
    intake,
    monitoring,
    problems,
    release,
)
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.nightly.events import Event, Notify
from nightcast.tasks.nightly.ledger import Cause, Ledger, Night, output_digest, training_digest
from nightcast.tasks.nightly.prune import prune
from nightcast.tasks.nightly.registration import register
from nightcast.tasks.nightly.status import alert_lines, night_lines
from nightcast.tasks.stage import Executor
from nightcast.tasks.storage import cache
from nightcast.tasks.tracking.tracker import RunAddress
from nightcast.tasks.tracking.training import track_training
from nightcast.tasks.train.jobs import Failure
from nightcast.tasks.validate.stages import profile_on_workers, validate
from nightcast.tasks.validate.verdicts import Verdict

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    as_of: clock.Moment | None
    due: datetime  # Stands for `as_of` if there is none.
    accept: bool = False  # Store data that looks broken.
    again: bool = False  # Run even if nothing is new.


class Outcome(NamedTuple):
    ledger: Ledger | None  # With this night at its end; None if nothing was new.
    tracked: RunAddress | None


@dataclass
class NightRun:
    """The work of one night, under the config's lock."""

    execute: Executor
    config: Config
    notify: Notify
    warnings: list[str]
    accept: bool
    trained: Trained | None = None  # By a full retrain.

    def publish(self, request: Request) -> Ledger | None:
        config, ledger = self.config, Ledger.load(root_of(self.config.name))
        if last := ledger.last:
            cutoff = clock.cutoff_of(intake.store_of(config).version(last.version).grid, request.as_of, request.due)
            if cutoff < last.cutoff:
                done = any(cutoff in (night.cutoff, night.end) for night in ledger.nights if not night.undone)
                return None if done else self._announce(self._backfill(ledger, cutoff))
        taken = self.execute(intake.take_in, config, request.as_of, request.due, request.accept)
        if taken.overdue:
            late = counted(taken.overdue, "step")
            self._warn(Event.LATE_DATA, f"As of {taken.as_of}, the data is {late} late. It is not read as zero.")
        state = (taken.version.number, taken.end, training_digest(config))
        unchanged = last and (last.version, last.end, last.training_digest) == state and last.decision != "failed"
        published = None if unchanged and not request.again else self._announce(self.advance(ledger, taken))
        attendance.finish(config, request.due, taken.version.grid)
        return published

    def finish(self) -> RunAddress | None:
        """What follows publishing. Each part can be done again, so the next run finishes what this one cannot."""
        execute, config = self.execute, self.config
        copies.update(config)
        prune(config)
        tracked = None
        try:
            tracked = execute(register, config)
            if self.trained:
                evaluation = execute(evaluate, self.trained)
                execute(track_training, config, self.trained, evaluation, uuid.uuid4().hex, None, execute.link, tracked)
        except Exception as error:
            problem = str(error)[:300]
            self._warn(Event.MLFLOW_BEHIND, f"The forecast is published, and MLflow will catch up next run: {problem}")
        cache.prune()
        copies.hand_on(execute, config)
        return tracked

    def _begin(self, taken: intake.Intake, ledger: Ledger) -> tuple[Night, intake.Active, list[Verdict]]:
        """The night's entry for the ledger, the series to forecast, and their contract's verdicts."""
        config, since = self.config, max((night.version for night in ledger.nights), default=0)
        active = self.execute(intake.active_series, config, taken)
        night = Night(
            number=len(ledger.nights) + 1,
            as_of=taken.as_of,
            cutoff=taken.cutoff,
            end=taken.end,
            version=taken.version.number,
            training_digest=training_digest(config),
            output_digest=output_digest(config),
            counts=intake.census(config, taken, active, since),
            run_link=self.execute.link,
        )
        if unknown := active.retired.filter(reason=intake.UNKNOWN_PAGE)["series_id"].to_list():
            self._warn(Event.UNKNOWN_PAGES, unknown_pages_sentence(unknown))
        # A user's own suite has judged the source, as it does for any other command.
        profile = profile_on_workers(self.execute, active.reading)
        verdicts = self.execute(validate, active.reading, config.changed(expectations=None), profile)
        return night, active, [*verdicts, *taken.own_verdicts]

    def advance(self, ledger: Ledger, taken: intake.Intake, restoring: bool = False) -> Ledger:
        """Add a night to the ledger, and publish it. In `restoring` older data, a champion is not challenged."""
        execute, config = self.execute, self.config
        ledger = execute(monitoring.score_issued, config, ledger, taken.panel)
        night, active, verdicts = self._begin(taken, ledger)
        panel = active.reading.panel
        found = execute(drift.find_drift, panel, config.backtest_series)
        night.drift = found.shifts + drift.in_errors(ledger)
        night.counts["spikes"], night.spikes = found.spike_count, found.worst_spikes
        surprises, night.counts["judged"] = execute(alerts.find_alerts, config, ledger, taken)
        night.counts["alerts"], night.alerts = len(surprises), alerts.leading(surprises, panel)
        night.champion, champion = self._champion(ledger, night)
        night.training, night.cause = challenger.choose(config, ledger, night)
        newcomer, tables = None, None
        if restoring and champion:
            night.training, night.cause, night.decision = "none", Cause.UNDO, "restored"
            night.reason = f"Later data was taken back, and the model of night {night.champion} issued the forecast."
        elif night.training == "none":
            night.reason = f"No challenger was trained: {night.cause}."
        else:
            try:
                newcomer, tables = self._challenge(night, champion, active)
            except Exception as error:  # Whatever befalls the challenger, the champion can still forecast.
                if champion is None:
                    raise
                night.decision, night.reason = "failed", problems.describe(error, root_of(config.name))
        issuer = newcomer if night.decision == "promoted" else champion
        assert issuer is not None
        tables = tables or pipeline.forecast(execute, issuer, panel, config, issuer.forecasts_days)
        issue = release.Issue(issuer, active, verdicts, tables, surprises)
        return execute(release.publish, config, ledger, night, newcomer, issue)

    def _champion(self, ledger: Ledger, night: Night) -> tuple[int, Predictor | None]:
        """The champion and its night, if it forecasts what the settings now ask for, and with code that they name."""
        if not ledger.champions or ledger.night(ledger.champions[-1]).output_digest != night.output_digest:
            return 0, None
        try:
            return ledger.champions[-1], release.model_of(self.config, ledger.champions[-1])
        except UnnamedModelError:
            logger.warning("The champion has a custom model that the settings no longer name, so it is replaced")
            return 0, None

    def _challenge(
        self, night: Night, champion: Predictor | None, active: intake.Active
    ) -> tuple[Predictor, ForecastTables | None]:
        """Train and judge a challenger. Return it, and its forecast if it has won."""
        execute, config, panel = self.execute, self.config, active.reading.panel
        held = challenger.held_steps(config, panel, champion)
        history = panel.until(panel.cutoff(held))
        if champion and night.training == "warm":
            newcomer, night.seconds = challenger.train_warm(execute, config, champion, history)
        else:
            self.trained = pipeline.fit(execute, config, replace(active.reading, panel=history))
            newcomer, night.seconds = self.trained.predictor, self.trained.predictor.of_ensemble("seconds")
            if failed := [outcome for outcome in self.trained.outcomes if isinstance(outcome, Failure)]:
                sentence = f"{len(failed)} of the models failed to train, first with {failed[0]}"
                self._warn(Event.TRAINING_FAILED_IN_PART, sentence)
        promoted, night.reason = True, "There was no champion for these settings."
        if champion:
            night.gate = execute(gate.contest, champion, newcomer, panel, held)
            promoted, night.reason = gate.ruling(night.gate, champion.goal.metric)
        elif not self.accept:
            gate.check_unopposed(newcomer)
        if not promoted:
            night.decision = "rejected"
            return newcomer, None
        tables = pipeline.forecast(execute, newcomer, panel, config, newcomer.forecasts_days)
        night.decision, night.champion = "promoted", night.number
        return newcomer, tables

    def _backfill(self, ledger: Ledger, cutoff: int) -> Ledger:
        """Issue a missed night's forecast with the champion of that time. What is published stays."""
        config, store, last = self.config, intake.store_of(self.config), ledger.regular[-1]
        version = store.version(last.version)
        before = next((night for night in reversed(ledger.regular) if night.cutoff < cutoff), None)
        if not (before and before.output_digest == output_digest(config) and release.is_kept(config, before.champion)):
            raise NightcastError(
                f"{version.grid.label(cutoff)} is before the last night, {last.as_of}, and no model from "
                "before it is kept. To replay the past from its start, give the config another `name`."
            )
        night, active, verdicts = self._begin(
            intake.at_cutoff(config, version, store.rebuild(version.number), cutoff), ledger
        )
        night.decision, night.champion = "backfilled", before.champion
        night.reason = f"The model of night {before.champion} issued it; a later forecast stays published."
        issuer = release.model_of(config, before.champion)
        tables = pipeline.forecast(self.execute, issuer, active.reading.panel, config, issuer.forecasts_days)
        return self.execute(
            release.publish, config, ledger, night, None, release.Issue(issuer, active, verdicts, tables)
        )

    def _announce(self, ledger: Ledger) -> Ledger:
        night = ledger.nights[-1]
        for line in night_lines(night):
            logger.info("%s", line)
        if night.decision == "failed":
            self._warn(Event.TRAINING_FAILED, f"Training failed, so the champion issued the forecast. {night.reason}")
        if night.gate and night.gate.both_lose:
            self._warn(Event.WORSE_THAN_NAIVE, f"The champion and its challenger both fare badly. {night.reason}")
        if night.alerts:
            self.warnings += self.notify(Event.ALERTS, "\n".join(alert_lines(night)))
        if night.drift:
            self.warnings += self.notify(Event.DRIFT, f"As of {night.as_of}: {' '.join(night.drift)}")
        if night.decision == "promoted":
            self.warnings += self.notify(Event.PROMOTION, f"Night {night.number} has a new champion. {night.reason}")
        return ledger

    def _warn(self, event: Event, sentence: str) -> None:
        logger.warning("%s", sentence)
        self.warnings += [sentence, *self.notify(event, sentence)]
