"""A panel's buffers on a GPU, where training gathers its windows. Only their rows and origins then travel."""

import numpy as np
import torch
from torch import Tensor

from nightcast.data_contracts.panel import Panel

MAX_BYTES = 1 << 31  # A larger panel stays on the host.


def sent(array: np.ndarray, device: torch.device) -> Tensor:
    """Without waiting for the work that the device has queued."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def is_worth_keeping(panel: Panel, device: torch.device) -> bool:
    return device.type != "cpu" and panel.values.nbytes * (1 + len(panel.past) + len(panel.future)) <= MAX_BYTES


class Resident:
    def __init__(self, panel: Panel, device: torch.device) -> None:
        self.panel, self.device = panel, device
        named = [(None, panel.values), *panel.past.items(), *panel.future.items()]
        # Every step outside a series reads the NaN at the end.
        self.buffers = {name: sent(np.append(values, np.float32(np.nan)), device) for name, values in named}

    def window(self, rows: np.ndarray, first: np.ndarray, width: int, covariate: str | None = None) -> Tensor:
        """As `Panel.window` gives it."""
        panel = self.panel
        limits = panel.spans if covariate in panel.future else panel.lengths
        extents = np.stack([first - panel.starts[rows], limits[rows], panel.offsets[rows]])
        begin, limit, offset = sent(extents, self.device)[..., None]
        steps = begin + torch.arange(width, device=self.device)
        return self.buffers[covariate][torch.where((steps >= 0) & (steps < limit), offset + steps, -1)]
