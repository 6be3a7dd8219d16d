"""One night: take in, score, challenge, gate and publish."""

import logging
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.runtime import flow_run

from nightcast.data_contracts.config import Config, load_config
from nightcast.data_contracts.errors import NightcastError
from nightcast.flows import steps
from nightcast.flows.notices import notify
from nightcast.flows.runners import spread
from nightcast.flows.steps import step
from nightcast.tasks import cache, record
from nightcast.tasks.forecaster import Forecaster
from nightcast.tasks.nightly import challenger, clock, drift, gate, intake, live, registry, release, report, trouble
from nightcast.tasks.nightly.disk import locked, root_of
from nightcast.tasks.nightly.ledger import Ledger, Night
from nightcast.tasks.nightly.prune import prune
from nightcast.tasks.nightly.status import night_lines
from nightcast.tasks.tracking import Tracker

logger = logging.getLogger(__name__)
warm_member = step(challenger.warm_member, "warm-{name}-{seed}")


class Run:
    """The work of one night, under the config's lock."""

    def __init__(self, config: Config, warnings: list[str]) -> None:
        self.config, self.root, self.warnings = config, root_of(config.name), warnings
        self.copies: list[Path] = []  # Of the whole panel: worth keeping only for a run that must resume.
        self.trained: tuple[Path, steps.Trained] | None = None

    def warn(self, event: str, sentence: str) -> None:
        logger.warning("%s", sentence)
        self.warnings += [sentence, *notify(self.config, event, sentence)]

    def open(self, taken: intake.Intake, ledger: Ledger) -> tuple[Night, Path]:
        config, since = self.config, max((night.version for night in ledger.nights), default=0)
        data = step(intake.living)(config, taken)
        self.copies.append(data)
        night = Night(
            number=len(ledger.nights) + 1,
            as_of=taken.as_of,
            cutoff=taken.cutoff,
            end=taken.end,
            version=taken.version.number,
            recipe=challenger.digest(config, challenger.RECIPE),
            promise=challenger.digest(config, challenger.PROMISE),
            counts=intake.census(config, taken, data, since),
        )
        return night, data

    def train_full(self, data: Path, checked: Path) -> tuple[Path, float]:
        trained = steps.train_ensemble(self.config, data, checked)
        self.trained, model = (data, trained), trained.ensemble / "model"
        if failed := [job for job in trained.jobs if isinstance(job, str)]:
            if lost := [job for job in failed if job.startswith("OSError")]:  # The disk's fault, and not a model's.
                raise OSError(lost[0].removeprefix("OSError: "))
            self.warn("training failed in part", f"{len(failed)} of the models failed to train, first with {failed[0]}")
        return model, Forecaster.load(model).leaderboard.filter(model="ensemble")["seconds"].item()

    def train_warm(self, champion: Path, data: Path) -> tuple[Path, float]:
        config, forecaster = self.config, Forecaster.load(champion)
        features = steps.featurize(data, forecaster.goal.seasons, forecaster.neighbours)
        members = [(name, seed) for name, seeds in forecaster.ensemble.members.items() for seed in range(len(seeds))]
        shared = {"model": champion, "data": data, "features": features, "effort": config.warm_effort}
        shared["time_limit"] = config.time_limit and config.time_limit / len(members)
        parts = spread(config, warm_member, [shared | {"name": name, "seed": seed} for name, seed in members])
        for part in parts:
            if isinstance(part, BaseException):
                raise part
        return step(challenger.warm_ensemble)(champion, data, parts)

    def challenge(self, night: Night, champion: Path | None, data: Path, checked: Path) -> tuple[Path, Path | None]:
        """Train and judge a challenger. Return it, and its forecast if it has won."""
        held = challenger.held_steps(self.config, data, champion)
        self.copies.append(history := step(challenger.hold_back)(data, held))
        if champion and night.training == "warm":
            model, night.seconds = self.train_warm(champion, history)
        else:
            model, night.seconds = self.train_full(history, checked)
        promoted, night.reason = True, "There was no champion for these settings."
        if champion:
            night.gate = step(gate.contest)(champion, model, data, held)
            promoted, night.reason = gate.ruling(night.gate, Forecaster.load(champion).goal.metric)
        forecast = steps.forecast(self.config, model, data) if promoted else None
        night.decision, night.champion = ("promoted", night.number) if promoted else ("rejected", night.champion)
        return model, forecast

    def advance(self, taken: intake.Intake) -> Night:
        config = self.config
        ledger = step(live.scored, "score-live")(self.root, taken.everything, config.quantiles)
        night, data = self.open(taken, ledger)
        checked = steps.validate(config, data)
        shifts, night.counts["spikes"], night.spikes = step(drift.in_inputs, "find-drift")(data, config.backtest_series)
        night.drift = shifts + drift.in_errors(ledger)
        night.training, night.cause = challenger.choose(config, ledger, night)
        defender, model, forecast = challenger.defender(ledger, night), None, None
        night.champion = defender.number if defender else 0
        champion = release.model_of(config, defender.number) if defender else None
        if champion:
            Forecaster.load(champion)  # Refuses one that is damaged, or too new.
        if night.training == "none":
            night.reason = f"No challenger was trained: {night.cause}."
        else:
            try:
                model, forecast = self.challenge(night, champion, data, checked)
            except Exception as error:  # Whatever befalls the challenger, the champion can still forecast.
                if not defender:
                    raise
                night.decision, night.reason = "failed", trouble.describe(error, self.root)
        forecast = forecast or steps.forecast(config, release.model_of(config, night.champion), data)
        self.announce(step(release.publish)(config, ledger, night, model, data, checked, forecast))
        return night

    def backfill(self, ledger: Ledger, cutoff: int) -> Night:
        """Issue a missed night's forecast with the champion of that time. What is published stays."""
        config, store = self.config, intake.store_of(self.config)
        version = store.version(ledger.regular[-1].version)
        before = next((night for night in reversed(ledger.regular) if night.cutoff < cutoff), None)
        same = before and before.promise == challenger.digest(config, challenger.PROMISE)
        if not (before and same and (model := release.model_of(config, before.champion)).exists()):
            raise NightcastError(
                f"{version.grid.label(cutoff)} is before the last night, {ledger.regular[-1].as_of}, and no model from "
                "before it is kept. To replay the past from its start, give the config another `name`."
            )
        taken = intake.saved(version, store.rebuild(version.number), cutoff)
        self.copies.append(taken.everything)
        night, data = self.open(taken, ledger)
        night.decision, night.champion = "backfilled", before.champion
        night.reason = f"The model of night {before.champion} issued it; a later forecast stays published."
        checked, forecast = steps.validate(config, data), steps.forecast(config, model, data)
        self.announce(step(release.publish)(config, ledger, night, None, data, checked, forecast))
        return night

    def announce(self, ledger: Ledger) -> None:
        night = ledger.nights[-1]
        for line in night_lines(night):
            logger.info("%s", line)
        if night.decision == "failed":
            self.warn("training failed", f"Training failed, so the champion issued the forecast. {night.reason}")
        if night.drift:
            self.warnings += notify(self.config, "drift", f"As of {night.as_of}: {' '.join(night.drift)}")
        if night.decision == "promoted":
            self.warnings += notify(
                self.config, "promotion", f"Night {night.number} has a new champion. {night.reason}"
            )
        with suppress(Exception):  # The forecast is out, whatever has become of Prefect's server.
            create_markdown_artifact(report.summary(ledger), "nightly", "The night's summary")

    def go(self, as_of: clock.Moment | None, due: datetime, accept: bool, again: bool) -> Night | None:
        config, ledger = self.config, Ledger.load(self.root)
        if last := ledger.last:
            cutoff = clock.cutoff_of(intake.store_of(config).version(last.version).grid, as_of, due)
            if cutoff < last.cutoff:
                done = any(cutoff in (night.cutoff, night.end) for night in ledger.nights)
                return None if done else self.backfill(ledger, cutoff)
        taken = step(intake.take_in)(config, as_of, due, accept)
        self.copies.append(taken.everything)
        if taken.overdue:
            late = f"{taken.overdue:,} step{'s' * (taken.overdue > 1)}"
            self.warn("late data", f"As of {taken.as_of}, the data is {late} late. It is not read as zero.")
        state = (taken.version.number, taken.end, challenger.digest(config, challenger.RECIPE))
        if last and (last.version, last.end, last.recipe) == state and last.decision != "failed" and not again:
            return None
        return self.advance(taken)

    def track(self) -> None:
        registry.sync(self.config)
        if self.trained:
            data, trained = self.trained
            record.log_training(
                Tracker(self.config.name), self.config, data, trained.plan, trained.jobs, trained.ensemble
            )

    def close(self) -> None:
        """What follows publishing. Each part can be done again, so the next run finishes what this one cannot."""
        release.copy_out(self.config)
        prune(self.config)
        if (tracked := step(self.track)(return_state=True)).is_failed():
            problem = str(tracked.result(raise_on_failure=False))[:300]
            self.warn("MLflow is behind", f"The forecast is published, and MLflow will catch up next run: {problem}")
        for folder in self.copies:
            cache.remove(folder.rename(folder.with_name(f".spent-{folder.name}")))
        cache.prune()


def crashed(flow: Any, run: Any, state: Any) -> None:
    """The worker calls this for a night whose process died."""
    notify(load_config(run.parameters["config"]), "failure", f"The night's process died: {state.message}")


@flow(name="nightly", persist_result=False, on_crashed=[crashed])
def nightly(config: str, as_of: str | None = None, accept: bool = False, again: bool = False) -> Night | None:
    """Take in new data, score past forecasts, train and gate a challenger, and publish. None if nothing was new.

    Args:
        config: The path of a YAML config.
        as_of: Use only data from before this time. By default, the time for which the run was scheduled.
        accept: Store data that looks broken.
        again: Run even if nothing is new.
    """
    chosen = load_config(config)
    root, moment = root_of(chosen.name), None if as_of is None else clock.parse(as_of)
    due = min(flow_run.scheduled_start_time, datetime.now(UTC))
    try:
        with locked(root), trouble.watched(root) as warnings:
            release.check_out(chosen)
            prune(chosen)
            run = Run(chosen, warnings)
            if not (night := run.go(moment, due, accept, again)):
                logger.info("Nothing is new since that night was run, so nothing changes")
            run.close()
    except Exception as error:
        reason = trouble.describe(error, root)
        notify(chosen, "failure", f"The night stopped, and the last good forecast stays published. {reason}")
        if reason.startswith(trouble.FULL):
            raise NightcastError(reason) from error
        raise
    return night
