"""Score weights on real validation periods, beside the seasonal naive forecast: python -m pretraining.validate"""

import argparse
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import torch
from torch import Tensor

from nightcast.data_contracts.forecast import LEVELS
from nightcast.models.pretrained.forecasting import forecast
from nightcast.models.pretrained.transformer import WEIGHTS, Transformer, load
from pretraining.scoring import DECILES, seasonal_naive
from pretraining.validation_sets import DEVELOPMENT, HELD_OUT, Sets


def deciles(network: Transformer, history: Tensor, lags: tuple[int, int], horizon: int) -> Tensor:
    quantiles = forecast(network, history.numpy(), lags, horizon).quantiles
    return torch.from_numpy(quantiles[..., [LEVELS.index(level) for level in DECILES]])


def report(network: Transformer, sets: Sets) -> None:
    """Print a Markdown table, a row at a time."""
    print("| Set | Windows | Horizon | Metric | Error | Naive's | Pinball | Naive's | Outside 80% |")
    print("|---|--:|--:|---|--:|--:|--:|--:|--:|")
    ratios: dict[str, list[float]] = {"error": [], "pinball": []}
    for name, (read, backtest) in sets.items():
        history, truth = backtest.windows(read())
        ours = backtest.score(partial(deciles, network), history, truth)
        naive = backtest.score(seasonal_naive, history, truth)
        for score, found in ratios.items():
            found.append(ours[score] / naive[score])
        figures = [f"{scores[score]:.4g}" for score in ratios for scores in (ours, naive)]
        cells = [name, len(history), backtest.horizon, backtest.metric, *figures, f"{ours['outside']:.0%}"]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    for score, found in ratios.items():
        print(f"Geometric mean of the {score} over the seasonal naive's: {geometric_mean(found):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help="by default, all the development sets")
    parser.add_argument("--weights", type=Path, default=WEIGHTS)
    parser.add_argument("--held-out", action="store_true", help="score the held-out sets instead")
    options = parser.parse_args()
    sets = HELD_OUT if options.held_out else DEVELOPMENT
    if unknown := set(options.sets) - set(sets):
        parser.error(f"no set is called {', '.join(sorted(unknown))}; choose from {', '.join(sets)}")
    network = load(options.weights).to("cuda" if torch.cuda.is_available() else "cpu")
    report(network, {name: sets[name] for name in options.sets or sets})


if __name__ == "__main__":
    main()
