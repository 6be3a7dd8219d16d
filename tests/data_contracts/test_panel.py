import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightcast.data_contracts.grid import MONTH_END, Grid
from nightcast.data_contracts.panel import Panel

GRIDS = [Grid("second", 900), Grid("day", 7, 4), Grid("business_day"), Grid("month", 3, 2, MONTH_END), Grid("integer")]


@pytest.mark.parametrize("grid", GRIDS, ids=lambda grid: grid.name)
def test_times_and_positions_are_inverses(grid):
    positions = np.arange(-300, 300)
    np.testing.assert_array_equal(grid.positions(grid.times(positions)), positions)


@given(st.integers(-5, 25), st.integers(-12, 25), st.integers(1, 70))
def test_a_window_shows_only_its_own_series_before_the_cutoff(cutoff, first, width):
    values = np.arange(60.0).reshape(3, 20)
    values[1, :6] = np.nan
    panel = Panel.from_matrix(Grid("day"), ["a", "b", "c"], values).until(cutoff)
    expected = [[row[t] if 0 <= t < min(cutoff, 20) else np.nan for t in range(first, first + width)] for row in values]
    np.testing.assert_array_equal(panel.window(slice(None), np.full(3, first), width), expected)
