import numpy as np
import pytest

from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.models import registry
from nightcast.models.base import Goal
from nightcast.models.evaluation import backtest as backtester
from nightcast.models.evaluation.backtest import Scorer, Scoring, Split, backtest, score_forecast
from nightcast.models.evaluation.folds import Fold
from nightcast.models.evaluation.metrics import error_scale, score

GOAL, SCORING = Goal(5, "mae", (7,)), Scoring(("mase", "rmse", "smape"))


def test_scoring_in_groups_equals_scoring_at_once(monkeypatch):
    """The last group's series end early, so on their own they would get another cutoff."""
    monkeypatch.setattr(backtester, "POINTS_AT_ONCE", 200)
    values = np.random.default_rng(0).gamma(5, size=(7, 90))
    values[::2, ::5] = np.nan
    panel = Panel.from_matrix(Grid("day"), list("abcdefg"), values).until(np.array([90] * 5 + [80] * 2))
    split, model = Split(panel, Fold(20, 20)), registry.create("seasonal-naive", GOAL)
    assert len(list(Scorer(split, GOAL, SCORING).groups())) == 3

    (fold,), points = backtest(model, [split], SCORING).folds, split.fold.points(panel, GOAL)
    forecast, scale = model.fit(panel).predict(points.inputs), error_scale(split.training, 7)[points.rows]
    np.testing.assert_array_equal(fold.forecast, forecast)
    assert fold.errors == pytest.approx({name: score(name, forecast, points.truth, scale) for name in SCORING.metrics})
    assert score_forecast(forecast, split, GOAL, SCORING) == fold.errors


def test_weights_are_carried_from_fold_to_fold_and_on_to_the_end():
    panel = Panel.from_matrix(Grid("day"), list("ab"), np.random.default_rng(0).gamma(5, size=(2, 90)))
    model = registry.create("linear", GOAL, steps=40, patience=0)
    result = backtest(model, [Split(panel, Fold(10, 5)), Split(panel, Fold(5, 5))], SCORING, final=panel)
    assert [history.steps for history in result.histories] == [40, 10, 20]
    assert result.curve[-1]["step"] == 70 and result.final.history is result.histories[-1]
