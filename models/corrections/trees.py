"""LightGBM learns how far the network's median misses."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch

from nightcast.models.base import History
from nightcast.models.corrections.examples import Rows

if TYPE_CHECKING:
    from lightgbm import Booster

PATIENCE = 20
FOLDS, RARE_TREES, MIN_RARE_ROWS, LEAST_GAIN = 3, 40, 20, 0.03


@dataclass(frozen=True)
class Trees:
    booster: "Booster"
    count: int  # The number of trees that the held-out windows chose.
    narrowing: float  # The share of the network's error that they left on those windows.

    def corrections(self, table: np.ndarray) -> np.ndarray:
        shift = np.asarray(self.booster.predict(table, num_threads=torch.get_num_threads()))
        return np.column_stack([shift, np.full((len(table), 2), np.log(self.narrowing))])

    def as_json(self) -> dict[str, Any]:
        return {"booster": self.booster.model_to_string(), "count": self.count, "narrowing": self.narrowing}

    @classmethod
    def of_json(cls, saved: dict[str, Any]) -> Self:
        import lightgbm

        return cls(lightgbm.Booster(model_str=saved["booster"]), saved["count"], saved["narrowing"])


@dataclass(frozen=True)
class Boosting:
    leaves: int
    learning_rate: float
    seed: int
    deadline: float

    def first(self, training: Rows, held_out: Rows, most: int) -> tuple[Trees | None, History]:
        """None if no number of trees helps on the held-out rows."""
        booster, history = self._grow(training, held_out, most)
        error, without = min(point["validation"] for point in history.curve), float(np.abs(held_out.misses).mean())
        return Trees(booster, history.best_step, max(error / without, 0.01)) if error < without else None, history

    def again(self, rows: Rows, before: Trees) -> tuple[Trees, History]:
        booster, history = self._grow(rows, None, before.count)
        return Trees(booster, before.count, before.narrowing), history

    def for_rare_steps(self, rows: Rows, season: int) -> Trees | None:
        """Trees of their own, as a dozen holidays weigh too little among all days to keep the others growing.

        The newest windows may hold none, so the trees are judged on each third of the seasons in turn.
        """
        import lightgbm

        periods, period = np.unique((rows.window_ages - rows.steps) // season, return_inverse=True)
        if len(periods) < FOLDS or len(period) < MIN_RARE_ROWS:
            return None
        settings = self._settings(len(period)) | {"num_leaves": 6, "learning_rate": 0.15, "feature_pre_filter": False}
        data = lightgbm.Dataset(rows.table, rows.misses, params=settings, free_raw_data=False)
        folds = [(np.flatnonzero(period % FOLDS != k), np.flatnonzero(period % FOLDS == k)) for k in range(FOLDS)]
        errors = np.array(lightgbm.cv(settings, data, RARE_TREES, folds)["valid l1-mean"])
        if errors.min() > (1 - LEAST_GAIN) * np.mean([np.abs(rows.misses[judged]).mean() for _, judged in folds]):
            return None
        count = int(errors.argmin()) + 1
        return Trees(lightgbm.train(settings, data, count), count, 1.0)

    def _settings(self, rows: int) -> dict[str, Any]:
        return {
            "objective": "l1",
            "boost_from_average": False,  # One period's mean miss says little of the next.
            "num_leaves": max(self.leaves, 2),
            "learning_rate": self.learning_rate,
            "feature_fraction": 0.6,
            "max_bin": 127,
            "lambda_l2": 10,
            "min_data_in_leaf": int(np.clip(rows // 500, 10, 100)),
            "bin_construct_sample_cnt": 20_000,
            "seed": self.seed,
            "verbosity": -1,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": torch.get_num_threads(),
        }

    def _grow(self, training: Rows, held_out: Rows | None, count: int) -> tuple["Booster", History]:
        import lightgbm

        settings = self._settings(len(training.misses))
        data = lightgbm.Dataset(training.table, training.misses, params=settings)
        booster, history, best = lightgbm.Booster(settings, data), History(), np.inf
        if held_out is not None:
            booster.add_valid(data.create_valid(held_out.table, held_out.misses, params=settings), "held out")
        for step in range(1, count + 1):
            booster.update()
            history.steps, error = step, 0.0
            if held_out is not None:
                error = booster.eval_valid()[0][2]
                history.curve.append({"step": step, "validation": error})
            if error <= best:
                best, history.best_step = error, step
            if step < count and ((late := time.monotonic() > self.deadline) or step - history.best_step >= PATIENCE):
                history.stopped = "time limit" if late else "early stop"
                break
        return lightgbm.Booster(model_str=booster.model_to_string(num_iteration=history.best_step)), history
