"""Training on a GPU. The rest of the suite also runs on one, if there is one."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from test_conformance import GOAL, HISTORY, NETWORKS, small
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from nightcast.models import registry
from nightcast.models.training import neural, recording, replay, trainer

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

RECORDABLE = [name for name in NETWORKS if vars(registry.entry(name).kind).get("is_recordable")]


class Launches(TorchDispatchMode):
    """Lists the operations on the device, with all that a recording would fix of them."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        def shape(tensor):
            assert tensor.is_meta or not tensor.dim(), f"{operation} reads from the host"
            return tensor.shape if tensor.is_meta else float(tensor)

        self.found.append(f"{operation}{tree_map_only(torch.Tensor, shape, (arguments, keywords))}")
        return operation(*arguments, **keywords or {})


@pytest.mark.parametrize("name", RECORDABLE)
def test_every_step_launches_the_same_work_and_never_waits_for_it(name, monkeypatch):
    """On PyTorch's `meta` device, which has no values to wait for."""

    def watched(function, network):
        calls = []

        def call(*arguments):
            arguments = [torch.empty((), device="meta") if isinstance(one, float) else one for one in arguments]
            if not calls:  # The first may set things up.
                function(*arguments)
            with Launches() as launches:
                result = function(*arguments)
            calls.append(launches.found)
            assert calls[-1] == calls[0]
            if len(calls) == 3 and isinstance(result, torch.Tensor):
                raise InterruptedError
            return result

        return call

    monkeypatch.setattr(neural, "device", lambda: torch.device("meta"))
    monkeypatch.setattr(neural, "has_gpu", lambda: True)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda _: False)
    for module in (trainer, replay):
        monkeypatch.setattr(module, "recorded", watched)
    with pytest.raises(InterruptedError):
        small(name, steps=100, optimizer="cocob").fit(HISTORY)


@needs_gpu
@pytest.mark.parametrize("name", RECORDABLE)
def test_a_recording_trains_as_plain_steps_do(name, monkeypatch):
    played = small(name, steps=40).fit(HISTORY).predict(HISTORY)
    monkeypatch.setattr(recording, "PLAIN_CALLS", 1000)
    np.testing.assert_allclose(played, small(name, steps=40).fit(HISTORY).predict(HISTORY), rtol=1e-4)


@needs_gpu
@pytest.mark.parametrize("name", NETWORKS)
def test_a_seed_repeats_at_the_default_size(name):
    """Larger layers get other kernels."""
    first, second = (registry.create(name, GOAL, steps=8).fit(HISTORY).predict(HISTORY) for _ in range(2))
    np.testing.assert_array_equal(first, second)
