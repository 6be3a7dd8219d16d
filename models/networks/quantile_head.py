"""Quantiles around a network's forecast. Their gaps are set at a few knots along the horizon, to be cheap."""

import torch
from torch import Tensor, nn

from nightcast.data_contracts.forecast import LEVELS
from nightcast.models.networks.members import Dense

# The gaps between neighbouring quantiles at the start: those of a distribution with fat tails, in mean absolute errors.
FIRST_GAPS = (1.5, 0.6, 0.6, 0.4, 0.3, 0.3, 0.3, 0.3, 0.4, 0.6, 0.6, 1.5)
OUTPUTS = (len(FIRST_GAPS), 1, 1, 1)


class QuantileHead(nn.Module):
    """At each knot: the gaps, a width for all of them, the median's shift, and how width follows the forecast."""

    gaps: Tensor
    sums: Tensor

    def __init__(self, members: int, width: int, knots: int) -> None:
        super().__init__()
        self.by_knot = Dense(members, width, knots * sum(OUTPUTS), zero=True)
        self.shared = Dense(members, width, sum(OUTPUTS), zero=True)
        self.usual = nn.Parameter(torch.zeros(members, 1, knots, sum(OUTPUTS)))
        gap, level, middle = torch.arange(len(FIRST_GAPS))[:, None], torch.arange(len(LEVELS)), len(LEVELS) // 2
        self.register_buffer("gaps", torch.tensor(FIRST_GAPS), persistent=False)
        self.register_buffer("sums", (gap < level).float() - (gap < middle).float(), persistent=False)

    def forward(self, hidden: Tensor, centre: Tensor, noise: Tensor, hats: Tensor) -> Tensor:
        """[LEVELS, members, batch, steps] from each member's `centre` [members, batch, steps], which it leaves alone.

        `hats` [knots, steps] interpolates between the knots. Out of training, the members are averaged into one.
        """
        by_knot = self.by_knot(hidden).float().unflatten(2, (len(hats), -1))
        outputs = 0.05 * by_knot + 0.15 * self.shared(hidden).float()[:, :, None] + 3 * self.usual
        if not self.training:
            outputs, centre = outputs.mean(0, keepdim=True), centre.mean(0, keepdim=True)
        with torch.autocast(hidden.device.type, enabled=False):
            gaps, width, shift, slope = outputs.clamp(-6, 6).split(OUTPUTS, dim=3)
            offsets = ((gaps + width).exp() * self.gaps) @ self.sums + shift
            centre = centre.detach()
            factor = noise * (slope[..., 0] @ hats * (centre / 2).tanh()).exp()
            return torch.addcmul(centre, offsets.permute(3, 0, 1, 2) @ hats, factor)
