"""Passes histories through the network's frozen layers, once for all the models that build on them."""

import hashlib
import threading
from collections.abc import Sequence
from typing import NamedTuple

import torch
from cachetools import LRUCache, cached
from torch import Tensor
from torch.nn import functional as F

from nightcast.models.hardware import pretrained_precision
from nightcast.models.pretrained.inputs import PATCH, Inputs, prepare
from nightcast.models.pretrained.transformer import Transformer

CACHE_BYTES = 1 << 26


class Encoded(NamedTuple):
    """Windows as far as the frozen layers take them. Only what the other layers read is kept."""

    inputs: Inputs
    hidden: Tensor  # [windows, patches, width]

    @classmethod
    def concatenate(cls, parts: Sequence["Encoded"]) -> "Encoded":
        """Shorter histories get absent patches before their first."""
        patches = max(part.hidden.shape[1] for part in parts)
        inputs = [
            part.inputs._replace(present=F.pad(part.inputs.present, (patches - part.hidden.shape[1], 0)))
            for part in parts
        ]
        hidden = [F.pad(part.hidden, (0, 0, patches - part.hidden.shape[1], 0)) for part in parts]
        return cls(Inputs(*map(torch.cat, zip(*inputs, strict=True))), torch.cat(hidden))

    @property
    def nbytes(self) -> int:
        return sum(tensor.nbytes for tensor in (*self.inputs, self.hidden))

    def take(self, rows: Tensor | slice) -> "Encoded":
        return Encoded(self.inputs.take(rows), self.hidden[rows])


def _key(network: Transformer, history: Tensor, lags: tuple[int, int], horizon: int) -> tuple:
    digest = hashlib.blake2b(history.cpu().contiguous().numpy().data).digest()
    return network.origin, network.frozen_blocks, digest, history.shape, lags, horizon


@torch.no_grad()
def _encode(network: Transformer, history: Tensor, lags: tuple[int, int], horizon: int) -> Encoded:
    inputs = prepare(history, lags, horizon)
    with pretrained_precision():
        hidden = network.encode(inputs, network.frozen_blocks)
    tokens, present = inputs.tokens[:, -inputs.ahead // PATCH :].clone(), inputs.present[:, -hidden.shape[1] :]
    return Encoded(inputs._replace(tokens=tokens, present=present), hidden)


remembered = cached(LRUCache(CACHE_BYTES, lambda encoded: encoded.nbytes), _key, threading.Lock())(_encode)


def encode(network: Transformer, history: Tensor, lags: tuple[int, int], horizon: int) -> Encoded:
    return (remembered if network.origin else _encode)(network, history, lags, horizon)


def decode(network: Transformer, encoded: Encoded) -> Tensor:
    with pretrained_precision(network.training or network.frozen_blocks < len(network.blocks)):
        return network.decode(encoded.hidden, encoded.inputs, network.frozen_blocks)
