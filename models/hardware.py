"""Where networks run, and in what precision they train."""

from functools import cache

import torch


@cache
def has_gpu() -> bool:
    return torch.cuda.is_available()


def device() -> torch.device:
    return torch.device("cuda" if has_gpu() else "cpu")


def at_once(on_a_cpu: int) -> int:
    """The size of a batch to forecast. A CPU is quickest on what fits its cache, and a GPU on far more."""
    return on_a_cpu * (32 if has_gpu() else 1)


@cache
def has_bf16() -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is many times slower than float32."""
    if has_gpu():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision(wanted: bool) -> torch.autocast:
    return torch.autocast(device().type, torch.bfloat16, enabled=wanted and has_bf16())


def pretrained_precision(wanted: bool = True) -> torch.autocast:
    """A GPU is quick enough in float32. In bfloat16, its rounding would depend on the other series in the batch."""
    return mixed_precision(wanted and not has_gpu())
