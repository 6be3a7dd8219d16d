import pytest
import torch

from pretraining.batches import WINDOWS
from pretraining.simulator.draws import Draws
from pretraining.simulator.mixture import FAMILIES, FREQUENCIES, simulate
from pretraining.simulator.seasons import Calendar

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def draws(frequency, count=64, past=224):
    days, (short, long), *_ = FREQUENCIES[frequency]
    lags = torch.tensor([[short or 9, long]]).expand(count, 2)
    return Draws(torch.full((count, 1), float(days)), lags, torch.full((count, 1), float(past)), past, 32)


@pytest.mark.parametrize("frequency", FREQUENCIES)
def test_each_family_gives_finite_values_that_vary(frequency):
    for name in FREQUENCIES[frequency].families:
        values = FAMILIES[name](draws(frequency))
        assert not values.isinf().any(), name
        assert values[:, -32:].isfinite().all(), name
        assert (values.nan_to_num().std(1) > 0).float().mean() > 0.8, name


@pytest.mark.parametrize("window", WINDOWS)
def test_a_batch_has_gaps_counts_and_signs_and_repeats_with_its_seed(window):
    values, lags = simulate(200, window.past, window.ahead, CPU)
    assert values.shape == (200, window.past + window.ahead)
    assert (lags[:, 0] >= 1).all()
    assert values[:, window.past :].isnan().any() and (values < 0).any()
    assert (values.nan_to_num() % 1 == 0).all(1).any()
    torch.manual_seed(0)
    assert torch.equal(simulate(200, window.past, window.ahead, CPU)[0].nan_to_num(), values.nan_to_num())


def test_an_autoregression_has_unit_variance_and_its_memory():
    values = draws("daily", 500).autoregression(torch.full((500, 1), 10.0))
    assert values[:, 0].var() == pytest.approx(1, abs=0.15)
    assert (values[:, 10:] * values[:, :-10]).mean() == pytest.approx(1 / torch.e, abs=0.04)
    assert (values[:, 0] * values[:, -1]).mean() == pytest.approx(0, abs=0.15)


@pytest.mark.parametrize(("frequency", "week"), [("daily", 7), ("hourly", 168), ("15 minutes", 672)])
def test_the_calendar_keeps_step_with_the_lags(frequency, week):
    calendar = Calendar(draws(frequency, past=960))
    assert torch.equal(calendar.weekday[:, week:], calendar.weekday[:, :-week])
    assert calendar.weekend[:, :week].float().mean() == pytest.approx(2 / 7)
