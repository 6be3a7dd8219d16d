"""The pretrained network: a small Transformer over patches of steps, which gives quantiles."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from nightcast.data_contracts.forecast import LEVELS
from nightcast.models.pretrained.inputs import FEATURES, GUESSES, PATCH, Inputs

WEIGHTS = Path(__file__).with_name("weights.safetensors")
HEAD_WIDTH = 32


def visibility(present: Tensor, future_patches: int) -> Tensor:
    """Which patches [series, from, to] may attend to which. None sees a later future patch than itself."""
    patch = torch.arange(present.shape[1], device=present.device)
    is_past = patch < len(patch) - future_patches
    return (is_past | (patch <= patch[:, None])) & present[:, None] | (patch == patch[:, None])


def rotary_angles(patches: int, device: torch.device) -> Tensor:
    """The cosines and sines [2, patches, HEAD_WIDTH / 2] that encode positions (Su et al., 2021)."""
    frequencies = 200 ** -torch.linspace(0, 1, HEAD_WIDTH // 2, device=device)
    angles = torch.arange(patches, device=device)[:, None] * frequencies
    return torch.stack([angles.cos(), angles.sin()])


def _normalised(x: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:])


def _rotated(heads: Tensor, angles: Tensor) -> Tensor:
    cos, sin = angles
    real, imaginary = _normalised(heads.float()).chunk(2, -1)
    return torch.cat([real * cos - imaginary * sin, real * sin + imaginary * cos], -1).to(heads.dtype)


class Block(nn.Module):
    """Attention, then a feed-forward layer. A new block changes nothing."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query_key_value = nn.Linear(width, 3 * width, bias=False)
        self.merge = nn.Linear(width, width, bias=False)
        self.expand = nn.Linear(width, 4 * width, bias=False)
        self.contract = nn.Linear(4 * width, width, bias=False)
        nn.init.zeros_(self.merge.weight)
        nn.init.zeros_(self.contract.weight)

    def forward(self, hidden: Tensor, visible: Tensor, angles: Tensor, start: int = 0) -> Tensor:
        """The new states of the patches from `start` on."""
        projected = self.query_key_value(_normalised(hidden))
        query, key, value = projected.unflatten(2, (3, -1, HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        query, key = _rotated(query[:, :, start:], angles[:, start:]), _rotated(key, angles)
        attended = F.scaled_dot_product_attention(query, key, value, visible[:, None, start:], scale=0.25)
        hidden = hidden[:, start:] + self.merge(attended.transpose(1, 2).flatten(2))
        return hidden + self.contract(F.gelu(self.expand(_normalised(hidden))))


class Embedding(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.direct = nn.Linear(FEATURES, width, bias=False)
        self.expand = nn.Linear(FEATURES, 2 * width)
        self.contract = nn.Linear(2 * width, width)

    def forward(self, tokens: Tensor) -> Tensor:
        return (self.direct(tokens) + self.contract(F.gelu(self.expand(tokens)))).float()


class Head(nn.Module):
    """From future patches to distributions. The median is a weighted sum of the guesses, plus a shift.

    The other quantiles lie at positive gaps from it, so they cannot cross.
    """

    OUTPUTS = (GUESSES, 1, len(LEVELS) - 1)

    def __init__(self, width: int) -> None:
        super().__init__()
        self.expand = nn.Linear(width + FEATURES, 4 * width)
        self.output = nn.Linear(4 * width, PATCH * sum(self.OUTPUTS))
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, hidden: Tensor, tokens: Tensor, guesses: Tensor, unit: Tensor) -> Tensor:
        features = F.gelu(self.expand(torch.cat([_normalised(hidden), tokens], 2)))
        with torch.autocast(hidden.device.type, enabled=False):
            outputs = self.output(features.float()).view(len(hidden), -1, sum(self.OUTPUTS))
        weights, shift, gaps = outputs.split(self.OUTPUTS, 2)

        median = 0.3 * (weights * guesses).sum(2, keepdim=True) + unit[..., None] * shift
        below, above = (unit[..., None] * F.softplus(gaps - 1)).chunk(2, 2)
        return torch.cat([median - below.cumsum(2).flip(2), median, median + above.cumsum(2)], 2)


class Transformer(nn.Module):
    def __init__(self, width: int = 192, depth: int = 6) -> None:
        super().__init__()
        self.embedding = Embedding(width)
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))
        self.head = Head(width)
        self.frozen_blocks = depth  # These and the embedding are not fine-tuned,
        self.origin = ""  # and this names their weights, once they are final.

    def encode(self, inputs: Inputs, blocks: int) -> Tensor:
        """The states [series, patches, width] after the first so many blocks, to keep while those are frozen."""
        return self._through(range(blocks), self.embedding(inputs.tokens), inputs)

    def decode(self, hidden: Tensor, inputs: Inputs, blocks: int) -> Tensor:
        """Carry on from `encode(inputs, blocks)` to quantiles [series, ahead, LEVELS], as `Inputs.scaled` has it."""
        future = slice(-inputs.ahead // PATCH, None)
        hidden = self._through(range(blocks, len(self.blocks)), hidden.float(), inputs)
        return self.head(hidden[:, future], inputs.tokens[:, future], inputs.guesses, inputs.unit)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.decode(self.encode(inputs, 0), inputs, 0)

    def _through(self, blocks: range, hidden: Tensor, inputs: Inputs) -> Tensor:
        patches, future_patches = inputs.present.shape[1], inputs.ahead // PATCH
        visible, angles = visibility(inputs.present, future_patches), rotary_angles(patches, hidden.device)
        for index in blocks:
            # The head reads only future patches, so the last block skips the others.
            start = patches - future_patches if index == len(self.blocks) - 1 else 0
            hidden = self.blocks[index](hidden, visible, angles, start)
        return hidden


def load(path: Path = WEIGHTS) -> Transformer:
    """The network in a file of weights, by default the one that is shipped."""
    weights = {name: tensor.float() for name, tensor in load_file(path).items()}
    depth = sum(name.endswith("merge.weight") for name in weights)
    with torch.device("meta"):
        network = Transformer(len(weights["embedding.direct.weight"]), depth)
    network.load_state_dict(weights, assign=True)
    return network


def save(network: Transformer, path: Path) -> None:
    """Write the weights in half precision."""
    save_file({name: tensor.half().cpu() for name, tensor in network.state_dict().items()}, path)
