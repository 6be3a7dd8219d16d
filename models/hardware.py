"""Where networks run, and in what precision they train."""

from functools import cache

import torch


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def has_bf16() -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulated, it is many times slower than float32."""
    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision(wanted: bool) -> torch.autocast:
    return torch.autocast(device().type, torch.bfloat16, enabled=wanted and has_bf16())
