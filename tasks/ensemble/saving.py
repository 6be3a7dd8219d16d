"""A trained model on disk: JSON and arrays, with no pickles and no code."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict
from os import PathLike
from pathlib import Path

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.settings.config import Config
from nightcast.models import custom
from nightcast.models.base import Goal
from nightcast.models.ensemble import Ensemble
from nightcast.models.uncertainty.calibration import Calibration
from nightcast.models.uncertainty.intervals import Intervals
from nightcast.tasks.ensemble.predictor import Predictor, Totals
from nightcast.tasks.storage.digests import files_in
from nightcast.tasks.storage.owned import OwnedFolder, settled

FORMAT = 2
MANIFEST = "forecaster.json"
IN_RUN = "model"  # The subfolder of a run's folder.
TOTALS = "totals"  # The subfolder with the model of the totals.
_OWN_FILE = re.compile(
    r"(forecaster|ensemble)\.json|(intervals|calibration|spread-\d+)\.npz|leaderboard\.parquet"
    r"|member-\d+-\d+/(member-\d+/)?((recipe|network|trees)\.json|weights-\d+\.npz|(weights|mlp)\.safetensors)"
)


def model_files(folder: Path) -> list[str]:
    """The files that bear a saved model's names."""
    return [name for name in files_in(folder) if _OWN_FILE.fullmatch(name)] if (folder / MANIFEST).exists() else []


def write_model(predictor: Predictor, folder: Path) -> None:
    """Into a folder that is being filled."""
    manifest = {
        "format": FORMAT if predictor.calibration else 1,
        "config": predictor.config.model_dump(mode="json", exclude_unset=True),
        "goal": asdict(predictor.goal),
        "grid": asdict(predictor.grid),
        "neighbours": predictor.neighbours,
        "trained_until": predictor.trained_until,
    }
    folder.mkdir(exist_ok=True)
    if totals := predictor.totals:
        manifest["trusts"] = totals.trusts
        write_model(totals.predictor, folder / TOTALS)
        totals.leaderboard.write_parquet(folder / TOTALS / "levels.parquet")
    predictor.ensemble.save(folder)
    if predictor.calibration:
        predictor.calibration.save(folder / "calibration.npz")
    predictor.intervals.save(folder / "intervals.npz")
    predictor.leaderboard.write_parquet(folder / "leaderboard.parquet")
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1))


def save_model(predictor: Predictor, path: str | PathLike[str]) -> None:
    """An earlier model in the folder is replaced, and other files are kept."""
    folder = Path(path).expanduser()
    owned = OwnedFolder(folder, "model", model_files(folder))
    owned.check([])
    if not (folder / MANIFEST).exists() and any(not path.name.startswith(".") for path in folder.glob("*")):
        raise NightcastError(f"{folder} already holds other files; save the model to a new or empty folder.")
    with owned.replacing() as draft:
        write_model(predictor, draft)


def load_model(path: str | PathLike[str], models: Iterable[str] = ()) -> Predictor:
    """Open a saved model, or the model in a run's folder. `models` names the custom ones that it may use."""
    custom.import_models(models)
    given = Path(path).expanduser().resolve()
    if given.is_dir():
        with settled(given), settled(given.parent if given.name == IN_RUN else given):
            for folder in (given / IN_RUN, given):
                if (folder / MANIFEST).exists():
                    return _read(folder)
    raise NightcastError(f"There is no model in {str(given)!r}; give the folder of a finished run.")


def _read_totals(folder: Path, trusts: list[float]) -> Totals:
    return Totals(_read(folder), tuple(trusts), pl.read_parquet(folder / "levels.parquet", glob=False))


def _read(folder: Path) -> Predictor:
    try:
        saved = json.loads((folder / MANIFEST).read_text())
        if saved["format"] > FORMAT:
            raise NightcastError(
                f"The model in {folder} has format {saved['format']}, and this Nightcast reads up to {FORMAT}. "
                "Upgrade Nightcast."
            )
        # A suite may hold expressions that pandas evaluates, and a query is code too, so only a caller can name one.
        settings = {name: value for name, value in saved["config"].items() if name not in ("expectations", "query")}
        return Predictor(
            Config.parse(settings),
            Goal(**saved["goal"]),
            Grid(**saved["grid"]),
            saved["neighbours"],
            Ensemble.load(folder),
            Calibration.load(folder / "calibration.npz") if saved["format"] > 1 else None,
            Intervals.load(folder / "intervals.npz"),
            saved["trained_until"],
            pl.read_parquet(folder / "leaderboard.parquet", glob=False),
            _read_totals(folder / TOTALS, saved["trusts"]) if "trusts" in saved else None,
        )
    except NightcastError:
        raise
    except Exception as error:  # Each library has its own error for a cut or missing file.
        raise NightcastError(f"The model in {folder} is damaged ({error}); restore it, or train again.") from error
