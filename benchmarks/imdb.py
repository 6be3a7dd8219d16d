"""IMDB sentiment with the forecasters' recurrent encoder: a teaching recipe, then an embedding with an LSTM.

python benchmarks/imdb.py FOLDER

FOLDER holds train.jsonl.gz and test.jsonl.gz of the Large Movie Review Dataset (Maas et al., 2011), each line
with a `label` and a `text`. Both models read the same words of the same reviews.
"""

import argparse
import copy
import re
import time
from collections import Counter
from pathlib import Path

import polars as pl
import torch
from torch import Tensor, nn

from nightcast.models.networks.layers import Dropout
from nightcast.models.networks.recurrent import RecurrentEncoder

WORDS, LENGTH, BATCH = 1000, 100, 64
TRAIN, TEST, VALIDATION = 5000, 1000, 500
PADDING, UNKNOWN = 0, 1

Reviews = tuple[Tensor, Tensor]


def read(path: Path, count: int) -> tuple[list[list[str]], Tensor]:
    """A fixed sample of the reviews as words, and whether each is positive."""
    table = pl.read_ndjson(path).sample(count, shuffle=True, seed=0)
    texts = [re.findall(r"[a-z0-9']+", text.lower().replace("<br />", " ")) for text in table["text"]]
    return texts, torch.tensor((table["label"] == table["label"].max()).to_list()).float()


def encode(texts: list[list[str]], vocabulary: dict[str, int]) -> Tensor:
    tails = [[vocabulary.get(word, UNKNOWN) for word in text[-LENGTH:]] for text in texts]
    return torch.tensor([[PADDING] * (LENGTH - len(tail)) + tail for tail in tails])


class TeachingRecipe(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.head = RecurrentEncoder("relu", WORDS, 128, layers=2, init="he"), nn.Linear(128, 1)

    def forward(self, words: Tensor) -> Tensor:
        one_hot = torch.zeros(*words.T.shape, WORDS).scatter_(2, words.T[..., None], 1.0).transpose(0, 1)
        return self.head(self.encoder(one_hot)[:, -1])[:, 0]


class Gated(nn.Module):
    """Averages its states, so that an early word need not be carried to the end."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Embedding(WORDS, 32), Dropout(0.3))
        nn.init.normal_(self.embed[0].weight, std=0.1)  # type: ignore[arg-type]
        self.encoder, self.head = RecurrentEncoder("lstm", 32, 64), nn.Linear(64, 1)

    def forward(self, words: Tensor) -> Tensor:
        return self.head(self.encoder(self.embed(words)).mean(1))[:, 0]


@torch.no_grad()
def accuracy(model: nn.Module, reviews: Reviews) -> float:
    model.eval()
    guesses = torch.cat([model(part) > 0 for part in reviews[0].split(BATCH)])
    return float((guesses == reviews[1].bool()).float().mean())


def train(model: nn.Module, reviews: Reviews, epochs: int, rate: float, held_out: Reviews | None = None) -> nn.Module:
    """The model after the last epoch, or after the best one on `held_out`."""
    optimizer, best, kept = torch.optim.Adam(model.parameters(), rate, fused=True), 0.0, model
    for _ in range(epochs):
        model.train()
        for rows in torch.randperm(len(reviews[0])).split(BATCH):
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(model(reviews[0][rows]), reviews[1][rows]).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        if held_out and (right := accuracy(model, held_out)) > best:
            best, kept = right, copy.deepcopy(model)
    return kept


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    torch.set_flush_denormal(True)  # Gradients that vanish over 100 steps are otherwise many times slower.
    (texts, labels), (test_texts, test_labels) = (
        read(folder / "train.jsonl.gz", TRAIN),
        read(folder / "test.jsonl.gz", TEST),
    )
    common = Counter(word for text in texts for word in text).most_common(WORDS - 2)
    vocabulary = {word: index for index, (word, _) in enumerate(common, 2)}
    words, test = encode(texts, vocabulary), (encode(test_texts, vocabulary), test_labels)
    fitting, held_out = (words[VALIDATION:], labels[VALIDATION:]), (words[:VALIDATION], labels[:VALIDATION])
    recipes = {
        "one-hot, two ReLU RNN layers": lambda: train(TeachingRecipe(), (words, labels), 20, 1e-3),
        "embedding, LSTM": lambda: train(Gated(), fitting, 10, 3e-3, held_out),
    }
    print(f"{'model':<30}{'weights':>9}{'accuracy':>10}{'CPU s':>7}")
    print(f"{'the commoner training label':<39}{float((test_labels == labels.mean().round()).float().mean()):>10.1%}")
    for title, recipe in recipes.items():
        torch.manual_seed(0)
        started, model = time.process_time(), recipe()
        weights = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
        print(
            f"{title:<30}{weights:>9,}{accuracy(model, test):>10.1%}{time.process_time() - started:>7.0f}", flush=True
        )
    print("The first recipe is quoted at 62.5%.")


if __name__ == "__main__":
    main()
