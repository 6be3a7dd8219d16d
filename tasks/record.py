"""What a training leaves in MLflow: a parent run, a child per model and seed, and the ensemble as a pyfunc."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import nightcast
from nightcast.data_contracts.config import Config
from nightcast.models.pretrained import Chronos
from nightcast.tasks.environment import tracking_uri
from nightcast.tasks.evaluate import METRICS
from nightcast.tasks.forecaster import Forecaster
from nightcast.tasks.plan import Plan
from nightcast.tasks.stages import outcomes_of
from nightcast.tasks.tracking import Tracker

# What predicting needs. Nightcast's own source travels with the model, so it needs no installing.
REQUIREMENTS = (
    "charset-normalizer",
    "fastexcel",
    "holidays",
    "httpx",
    "mlflow",
    "numpy",
    "pandas",
    "polars",
    "pyarrow",
    "pydantic",
    "pyyaml",
    "torch",
)


def log_training(
    tracker: Tracker, config: Config, data: Path, plan: Plan, trained: Sequence[Path | str], ensemble: Path
) -> str:
    """Return the parent run's id. It and its children name their parameters and metrics alike."""
    board = {row["model"]: row for row in Forecaster.load(ensemble).leaderboard.iter_rows(named=True)}
    breakdowns, outcomes = json.loads((ensemble / "breakdowns.json").read_text()), outcomes_of(plan, trained)
    shared = {
        "metric": plan.goal.metric,
        "horizon": config.horizon,
        "season": plan.goal.season,
        "folds": len(plan.folds),
        "preset": "custom" if config.models else config.preset,
        "data": config.data,
        "data_digest": data.name.rpartition("-")[2],
    }
    baselines = {f"{name}_error".replace("-", "_"): board[name].get("error") for name in ("naive", "seasonal-naive")}
    scores = {name: board["ensemble"][name] for name in ("error", "validation_error", "seconds", *METRICS)}
    scores["coverage_80"] = breakdowns["coverage"]["80%"]
    by_step = enumerate(breakdowns["by_step"]["ensemble"], start=1)
    curve = [{"step": step, "error_by_step": error} for step, error in by_step]
    params = shared | {"model": "ensemble", "seed": config.seed}
    parent = tracker.log(config.name, params, scores | baselines, curve, seconds=scores["seconds"])
    for outcome in outcomes:
        job = outcome.job
        # The compare view opens on the first metric, and on the first parameters by name that differ.
        options = {f"with.{name}": value for name, value in asdict(job.model(plan.goal).options).items()}
        params = options | shared | {"model": job.title, "seed": job.seed}
        scores = {"error": None} | breakdowns["jobs"].get(job.key, {}) | baselines
        scores |= {"seconds": outcome.seconds, "weight": board[job.title]["weight"]}
        scores["steps"] = sum(one.steps for one in outcome.histories)
        curve = [{key if key == "step" else f"{key}_loss": v for key, v in point.items()} for point in outcome.curve]
        curve += [{"step": index, "fold_error": error} for index, error in enumerate(outcome.errors, start=1)]
        tags = {"status": outcome.status}
        tracker.log(job.key, params, scores, curve, parent, tags, outcome.seconds, outcome.error)
    return parent


def log_model(run: str, model: Path) -> str:
    """Log a saved model's folder under a run, as code and arrays with no pickle. Return its `models:/` address."""
    import mlflow

    package, tasks = Path(nightcast.__file__).resolve().parent, Path(__file__).resolve().parent
    members = Forecaster.load(model).ensemble.members.values()
    needed = [*REQUIREMENTS, *{"chronos-forecasting" for seeds in members if isinstance(seeds[0].model, Chronos)}]
    mlflow.set_tracking_uri(tracking_uri())
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch, "nightcast")
        for name in ("data_contracts", "models", "tasks"):
            shutil.copytree(tasks.parent / name, bundle / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(package / "__init__.py", bundle)
        with mlflow.start_run(run_id=run):
            logged = mlflow.pyfunc.log_model(
                name="ensemble",
                python_model=str(tasks / "pyfunc.py"),
                artifacts={"model": str(model)},
                code_paths=[str(bundle)],
                pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in needed],
            )
    return str(logged.model_uri)
