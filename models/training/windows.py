"""Gathers batches straight from a panel, so that memory follows the data and not the number of windows."""

from functools import cached_property

import numpy as np
import torch

from nightcast.data_contracts.panel import Panel
from nightcast.models import seasons
from nightcast.models.network import Batch, Shape, Training
from nightcast.models.training.encoding import Encoder


def masked(values: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
    """Values with 0 for NaN, and their mask."""
    tensor = torch.from_numpy(values)
    return tensor.nan_to_num(), torch.from_numpy((~np.isnan(values)).astype(np.float32))


class Windows:
    """A window is a row of the panel and an origin: the position of its first forecast step."""

    def __init__(self, panel: Panel, shape: Shape, encoder: Encoder, cycles: list[seasons.Cycle]) -> None:
        self.panel, self.shape, self.encoder, self.cycles = panel, shape, encoder, cycles
        self.static = encoder.static(panel)

    @cached_property
    def _positions(self) -> np.ndarray:
        return np.arange(self.panel.starts.min() - self.shape.context, self.panel.ends.max() + self.shape.horizon)

    @cached_property
    def _phases(self) -> np.ndarray:
        return seasons.phases(self.panel.grid, self._positions, self.cycles, self.shape.seasons[0])

    @cached_property
    def _distances(self) -> np.ndarray:
        return seasons.lag_distances(self.panel.grid, self._positions, self.shape.seasons)

    def _lags(self, rows: np.ndarray, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
        if not self.shape.lags:
            return np.empty((*steps.shape, 0), dtype=np.float32)
        reach = self.shape.context + int(self._distances[steps[:, 0]].max()) + 4  # Months differ by up to 3 days.
        history = self.panel.window(rows, origins - reach, reach + 1)
        history[:, -1] = np.nan  # Every lag that falls on or after the origin reads this cell.
        cells = np.arange(steps.shape[1])[:, None] + (reach - self.shape.context) - self._distances[steps]
        return history.take(np.clip(cells, 0, reach) + np.arange(len(rows))[:, None, None] * (reach + 1))

    def batch(self, rows: np.ndarray, origins: np.ndarray) -> Batch:
        shape, first = self.shape, origins - self.shape.context
        width = shape.context + shape.horizon
        steps = (first - self._positions[0])[:, None] + np.arange(width)
        calendar = self._phases.take(steps, axis=0) if shape.calendar else np.empty((*steps.shape, 0), np.float32)
        return Batch(
            *masked(self.panel.window(rows, origins - shape.lookback, shape.lookback)),
            torch.zeros(len(rows), 2),
            *masked(self._lags(rows, origins, steps)),
            torch.from_numpy(calendar),
            *masked(self.encoder.dynamic("past", self.panel, rows, first, shape.context)),
            *masked(self.encoder.dynamic("future", self.panel, rows, first, width)),
            torch.from_numpy(self.static[rows]),
        )

    def targets(self, rows: np.ndarray, origins: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        return masked(self.panel.window(rows, origins, self.shape.horizon))


class Sampler:
    """Draws a series evenly, then one of its origins."""

    def __init__(self, panel: Panel, shape: Shape, options: Training, seed: int) -> None:
        if options.full_windows:
            first, last = panel.starts + shape.lookback, panel.ends - shape.horizon
        else:
            first, last = panel.starts + np.clip(panel.lengths // 2, 1, max(shape.seasons[0], 3)), panel.ends - 1
        if options.history_limit:
            first = np.maximum(first, panel.ends - max(int(options.history_limit * shape.horizon), 1))
        self.rows = np.flatnonzero(last >= first)
        self.last, self.counts = last[self.rows], (last - first + 1)[self.rows]
        self.recency, self.random = options.recency, np.random.default_rng(seed)

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    def draw(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        picks = self.random.integers(len(self.rows), size=count)
        ages = (self.random.random(count) ** self.recency * self.counts[picks]).astype(np.int64)
        return self.rows[picks], self.last[picks] - ages

    def up_to(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Every window once, or `count` drawn ones if there are more than that."""
        if self.size > count:
            return self.draw(count)
        ages = np.arange(self.size) - (self.counts.cumsum() - self.counts).repeat(self.counts)
        return self.rows.repeat(self.counts), self.last.repeat(self.counts) - ages
