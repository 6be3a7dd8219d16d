"""Records a function's work on a GPU once, as a CUDA graph, and plays it back.

A small network's step is hundreds of kernels, and Python takes longer to launch each than the GPU does to run it.
"""

from collections.abc import Callable
from dataclasses import is_dataclass, replace
from functools import cache
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

PLAIN_CALLS = 3  # In these, the libraries set up what they need, which they may not do in a recording.

R = TypeVar("R")


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested dataclasses and tuples, with the function applied to each tensor and float."""
    if isinstance(value, Tensor | float):
        return function(value)
    if isinstance(value, tuple):
        return tuple(_mapped(function, item) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _mapped(function, item) for name, item in vars(value).items()})
    return value


def _leaves(value: Any) -> list[Any]:
    found: list[Any] = []
    _mapped(found.append, value)
    return found


def _own_copy(leaf: Tensor | float) -> Tensor:
    return leaf.clone() if isinstance(leaf, Tensor) else torch.full((), leaf, device="cuda")


@cache
def _stream() -> torch.cuda.Stream:
    """The default stream cannot be recorded."""
    return torch.cuda.Stream()


class Recorded(Generic[R]):
    """The function must launch the same kernels at every call, and never wait for their results.

    Its arguments keep their shapes. It is given each float as a tensor, since a recording would keep the first value.
    """

    def __init__(self, function: Callable[..., R]) -> None:
        self.function, self.graph, self.calls = function, torch.cuda.CUDAGraph(), 0

    def __call__(self, *arguments: Any) -> R:
        self.calls += 1
        if self.calls <= PLAIN_CALLS:
            return self._plainly(_mapped(_own_copy, arguments))
        if self.calls == PLAIN_CALLS + 1:
            self._record(_mapped(_own_copy, arguments))
        for place, leaf in zip(self.inputs, _leaves(arguments), strict=True):
            place.copy_(leaf) if isinstance(leaf, Tensor) else place.fill_(leaf)
        self.graph.replay()
        return _mapped(_own_copy, self.result)

    def _plainly(self, arguments: tuple[Any, ...]) -> R:
        _stream().wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(_stream()):
            result = self.function(*arguments)
        torch.cuda.current_stream().wait_stream(_stream())
        return result

    def _record(self, arguments: tuple[Any, ...]) -> None:
        self.inputs = _leaves(arguments)
        with torch.cuda.graph(self.graph, stream=_stream(), capture_error_mode="thread_local"):
            self.result = self.function(*arguments)


def recorded(function: Callable[..., R], network: torch.nn.Module) -> Callable[..., R]:
    """The function itself, unless the network is on a GPU and allows a recording."""
    is_wanted = vars(type(network)).get("is_recordable") and next(network.parameters()).is_cuda
    return Recorded(function) if is_wanted else function
