"""FEDformer (Zhou et al., 2022): Autoformer's skeleton, mixing a fixed random choice of frequencies."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.fft import irfft, rfft

from nightcast.models.networks.skeleton import Role, Skeleton
from nightcast.models.registry import register


def choose_frequencies(steps: int, most: int) -> Tensor:
    return torch.randperm(max(steps // 2, 1))[:most].sort().values


def spectrum(x: Tensor, frequencies: Tensor) -> Tensor:
    """[batch, heads, size, frequencies] from [batch, heads, steps, size]."""
    return rfft(x.mT, norm="ortho").index_select(3, frequencies)


class Fourier(nn.Module):
    """Multiplies each chosen frequency by a complex matrix per head. Across sequences, it first attends over them."""

    frequencies: Tensor
    key_frequencies: Tensor

    def __init__(self, options: "Fedformer.Options", queries: int, keys: int, cross: bool) -> None:
        super().__init__()
        self.cross, self.quirks, size = cross, options.quirks, options.width // options.heads
        self.register_buffer("frequencies", choose_frequencies(queries, options.modes))
        self.register_buffer("key_frequencies", choose_frequencies(keys, options.modes))
        self.weight = nn.Parameter(torch.rand(2, options.heads, len(self.frequencies), size, size) / options.width**2)

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        steps, chosen = queries.shape[2], spectrum(queries, self.frequencies)
        if self.cross:
            k = spectrum(keys, self.key_frequencies)
            v = k if self.quirks else spectrum(values, self.key_frequencies)
            # A complex tanh has poles, so each part gets its own.
            scores = torch.view_as_complex(torch.view_as_real(k.mT @ chosen).tanh())
            chosen = v @ scores / k.shape[3]
        mixed = torch.einsum("bhif,hfio->bhof", chosen, torch.complex(*self.weight))
        if not self.quirks or self.cross:
            mixed = mixed.new_zeros(*mixed.shape[:3], steps // 2 + 1).index_copy(3, self.frequencies, mixed)
        return irfft(mixed, steps, norm="ortho").mT


@register("fedformer")
class Fedformer(Skeleton):
    @dataclass(frozen=True)
    class Options(Skeleton.Options):
        modes: int = 64
        kernel: int = 24
        quirks: bool = False  # As the authors' code does: write to the lowest frequencies, and use keys as values.

    def mixer(self, role: Role, queries: int, keys: int) -> nn.Module:
        return Fourier(self.options, queries, keys, role == "cross")
