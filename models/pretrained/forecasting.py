"""Forecasts from the pretrained network, in the data's units and for any horizon."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from nightcast.data_contracts.batches import slices
from nightcast.data_contracts.forecast import LEVELS, MASSES, MEDIAN
from nightcast.models.pretrained.encoding import decode, encode
from nightcast.models.pretrained.inputs import LIMIT, MAX_AHEAD, MAX_PAST
from nightcast.models.pretrained.transformer import Transformer

CHUNK = 32  # Series in one pass. More are slower on a CPU, as they no longer fit its cache.
REACH = 4  # A forecast leaves its history's range by at most so many times that range, and more further ahead.


class Distribution(NamedTuple):
    quantiles: np.ndarray  # [series, horizon, LEVELS]
    mean: np.ndarray  # [series, horizon]


@torch.no_grad()
def forecast(
    network: Transformer, history: np.ndarray, lags: tuple[int, int], horizon: int, chunk: int = CHUNK
) -> Distribution:
    """Forecast `history` [series, steps], which is NaN where unobserved. `lags` are as for `prepare`.

    A history in float64 is centred and answered in float64, and any other in float32. A series with no negative value
    gets no negative forecast, and one with no value but zero, or none at all, gets zeros.
    """
    if horizon < 1:
        raise ValueError(f"The horizon must be at least 1, not {horizon}.")
    device = next(network.parameters()).device
    dtype = np.float64 if history.dtype == np.float64 else np.float32
    quantiles = np.empty((len(history), horizon, len(LEVELS)), dtype)
    for rows in slices(len(history), chunk):
        recent = visible(history[rows].astype(dtype), device)
        quantiles[rows] = _bounded(_any_horizon(network, recent, lags, horizon), recent).cpu().numpy()
    return Distribution(quantiles, np.einsum("...l,l", quantiles, np.array(MASSES, dtype)))


def visible(history: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(_recent(history)).to(device)


def _recent(history: np.ndarray) -> np.ndarray:
    """The steps that the network may see, from the first with a value. A series silent for longer keeps its last."""
    observed = np.isfinite(history)
    if not observed.any():
        return np.full((len(history), 1), np.nan, history.dtype)
    history = np.where(observed, history, np.nan)
    always_seen = MAX_PAST - MAX_AHEAD
    silent = np.flatnonzero(observed.any(1) & ~observed[:, -always_seen:].any(1))
    if len(silent):
        history[silent, -always_seen] = history[silent, -1 - observed[silent, ::-1].argmax(1)]
    return history[:, observed.any(0).argmax() :][:, -MAX_PAST:]


def _one_pass(network: Transformer, history: Tensor, lags: tuple[int, int], horizon: int) -> Tensor:
    """Quantiles [series, horizon, LEVELS] in the data's units, for up to MAX_AHEAD steps."""
    encoded = encode(network, history, lags, horizon)
    inputs, scaled = encoded.inputs, decode(network, encoded)[:, :horizon].clamp(-LIMIT, LIMIT)
    return inputs.centre[..., None] + inputs.scale[..., None] * scaled.sinh()


def _any_horizon(network: Transformer, history: Tensor, lags: tuple[int, int], horizon: int) -> Tensor:
    """Beyond one pass, the forecast is carried on as if it had been observed.

    What is fed back is a decile picked at random for each step, since the network would trust every wiggle of a
    series as smooth as the median. It does not wander as the series would, so the spread comes from the first pass.
    """
    first = _one_pass(network, history, lags, min(horizon, MAX_AHEAD))
    if horizon <= MAX_AHEAD:
        return first
    random, steps = np.random.default_rng(0), np.arange(MAX_AHEAD)
    latest, medians = _bounded(first, history), []
    for _ in range(MAX_AHEAD, horizon, MAX_AHEAD):
        deciles = random.integers(LEVELS.index(0.1), LEVELS.index(0.9), MAX_AHEAD, endpoint=True)
        history = torch.cat([history, latest[:, steps, deciles]], 1)[:, -MAX_PAST:]
        latest = _bounded(_one_pass(network, history, lags, MAX_AHEAD), history)
        medians.append(latest[..., MEDIAN])
    later = torch.cat(medians, 1)[:, : horizon - MAX_AHEAD, None] + _later_spread(first, lags, horizon)
    return torch.cat([first, later], 1)


def _later_spread(first: Tensor, lags: tuple[int, int], horizon: int) -> Tensor:
    """Offsets from the median after the first pass: its last season's, widened at the rate that they grew at."""
    offsets = first - first[..., MEDIAN, None]
    season = max((lag for lag in lags if 0 < lag <= MAX_AHEAD), default=1)
    steps = torch.arange(MAX_AHEAD, horizon, device=first.device)
    source = MAX_AHEAD - season + (steps - MAX_AHEAD) % season

    widths = offsets[..., LEVELS.index(0.9)] - offsets[..., LEVELS.index(0.1)]
    early, late = (half.mean(1, keepdim=True) for half in widths.chunk(2, 1))
    # The second half is on average three times as far ahead as the first. A random walk's exponent is one half.
    exponent = ((late / early).log() / np.log(3)).nan_to_num().clamp(0, 0.5)
    return offsets[:, source] * ((steps / source) ** exponent)[..., None]


def _bounded(quantiles: Tensor, history: Tensor) -> Tensor:
    """Keep forecasts within reach of their history, and not below zero unless it has been."""
    observed = history.isfinite()
    lowest = history.where(observed, torch.inf).amin(1, keepdim=True).nan_to_num(posinf=0)
    highest = history.where(observed, -torch.inf).amax(1, keepdim=True).nan_to_num(neginf=0)
    known = observed.sum(1, keepdim=True).clamp(min=1)
    # A few values may lie close together by chance, so their size counts too.
    span = (highest - lowest).maximum(highest.abs() / known**2)
    lead = torch.arange(1, quantiles.shape[1] + 1, device=quantiles.device)
    reach = span * (REACH + 2 * lead / known)
    floor = (lowest - reach).where(lowest < 0, (lowest - reach).clamp(min=0))
    return quantiles.nan_to_num().clamp(floor[..., None], (highest + reach)[..., None]).nan_to_num()
