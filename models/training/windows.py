"""Gathers batches straight from a panel, so that memory follows the data and not the number of windows."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from nightcast.data_contracts.panel import Panel
from nightcast.models import seasons
from nightcast.models.arrays import steps_within
from nightcast.models.network import Batch, Shape, Training
from nightcast.models.sharing import shared
from nightcast.models.training.encoding import Encoder, has_covariate, standardise
from nightcast.models.training.resident import Resident, sent


def masked(values: Tensor) -> tuple[Tensor, Tensor]:
    """Values with 0 for NaN, and their mask. On a CPU, NumPy finds that several times as quickly."""
    seen = torch.from_numpy((~np.isnan(values.numpy())).astype(np.float32)) if values.is_cpu else ~values.isnan()
    return values.nan_to_num(), seen.float()


class Windows:
    """A window is a row of the panel and an origin: the position of its first forecast step.

    Batches are on the device. They are gathered there if the panel is `resident`, and otherwise on the host.
    """

    def __init__(
        self,
        panel: Panel,
        shape: Shape,
        encoder: Encoder,
        cycles: list[seasons.Cycle],
        device: torch.device,
        resident: bool = False,
    ) -> None:
        self.panel, self.shape, self.encoder, self.cycles, self.device = panel, shape, encoder, cycles, device
        self.static, self.resident = encoder.static(panel), Resident(panel, device) if resident else None

    @cached_property
    def _positions(self) -> np.ndarray:
        return np.arange(self.panel.starts.min() - self.shape.context, self.panel.ends.max() + self.shape.horizon)

    @cached_property
    def _phases(self) -> Tensor:
        return sent(seasons.phases(self.panel.grid, self._positions, self.cycles, self.shape.seasons[0]), self.device)

    @cached_property
    def _distances(self) -> np.ndarray:
        return seasons.lag_distances(self.panel.grid, self._positions, self.shape.seasons)

    @cached_property
    def _sent_distances(self) -> Tensor:
        return sent(self._distances.copy(), self.device)

    def _window(self, rows: np.ndarray, first: np.ndarray, width: int, covariate: str | None = None) -> Tensor:
        if self.resident:
            return self.resident.window(rows, first, width, covariate)
        return sent(self.panel.window(rows, first, width, covariate), self.device)

    def _by_step(self, table: Tensor, first: np.ndarray) -> Tensor:
        """[windows, context + horizon, any], from a table with a row for each position."""
        stretches = table.unfold(0, self.shape.context + self.shape.horizon, 1).mT
        return stretches.index_select(0, sent(first - self._positions[0], self.device))

    def _none(self, windows: int, steps: int) -> Tensor:
        return torch.empty(windows, steps, 0, device=self.device)

    def _lags(self, rows: np.ndarray, origins: np.ndarray) -> Tensor:
        context, first = self.shape.context, origins - self.shape.context
        reach = context + int(self._distances[first - self._positions[0]].max()) + 4  # Months differ by up to 3 days.
        history = self._window(rows, origins - reach, reach + 1)
        history[:, -1] = torch.nan  # Every lag that falls on or after the origin reads this cell.
        steps = torch.arange(reach - context, reach + self.shape.horizon, device=self.device)
        cells = (steps[:, None] - self._by_step(self._sent_distances, first)).clamp_(0, reach)
        return history.gather(1, cells.flatten(1)).view_as(cells)

    def _covariates(self, role: str, rows: np.ndarray, first: np.ndarray, width: int) -> Tensor:
        """[windows, width, covariates] of the "past" or the "future" ones, as the encoder has them; NaN in gaps."""
        known = getattr(self.encoder, role)
        out = torch.zeros(len(known), len(rows), width, device=self.device)
        for index, (name, moments) in enumerate(known.items()):
            if has_covariate(self.panel, role, name):
                values = self._window(rows, first, width, name)
                out[index] = values if self.encoder.raw else standardise(values, moments)
        return out.permute(1, 2, 0)

    def batch(self, rows: np.ndarray, origins: np.ndarray) -> Batch:
        shape, first = self.shape, origins - self.shape.context
        width, which = shape.context + shape.horizon, (shape.lookback, rows.tobytes(), origins.tobytes())
        return Batch(
            *shared(self.panel, which, lambda: masked(self._window(rows, origins - shape.lookback, shape.lookback))),
            torch.zeros(len(rows), 2, device=self.device),
            *masked(self._lags(rows, origins) if shape.lags else self._none(len(rows), width)),
            self._by_step(self._phases, first) if shape.calendar else self._none(len(rows), width),
            *masked(self._covariates("past", rows, first, shape.context)),
            *masked(self._covariates("future", rows, first, width)),
            sent(self.static[rows], self.device),
        )

    def targets(self, rows: np.ndarray, origins: np.ndarray) -> tuple[Tensor, Tensor]:
        return masked(self._window(rows, origins, self.shape.horizon))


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
        ages = steps_within(self.counts)
        return self.rows.repeat(self.counts), self.last.repeat(self.counts) - ages
