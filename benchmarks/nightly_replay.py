"""Replays real nights of Wikipedia data, with staged mishaps, and compares warm nights with a full retrain.

    python benchmarks/nightly_replay.py TRAIN_2.csv [--nights 30] [--preset fast] [--before-end 62]

The views are real. The late day, the revision, the new and deleted pages, the bot, the outage and the bad
challenger are staged. Any other alert counts as false, though most are real spikes.
No full retrain is allowed after the first night, so the last champion has been warm-started all the way.
"""

import argparse
import copy
import json
import os
import statistics
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
import yaml

HORIZON = 62
MISHAPS = ("late day", "revised day", "new pages", "deleted pages", "bot spike", "bad challenger", "outage")


def negated(fitted: Any) -> Any:
    """A network with the signs of its weights turned. A baseline has none."""
    if hasattr(fitted, "network"):
        network = copy.deepcopy(fitted.network)
        network.head.output.weight.data.neg_()
        return replace(fitted, network=network)
    if not hasattr(fitted, "checkpoints"):
        return fitted
    turned = [{name: -w if name.endswith("weight") else w for name, w in one.items()} for one in fitted.checkpoints]
    return replace(fitted, checkpoints=turned)


@dataclass
class Replay:
    """Night 0 sees the days before `first`. `staged` gives the night of each mishap."""

    table: pl.DataFrame
    first: int
    staged: dict[str, int]
    folder: Path
    settings: dict[str, Any]
    nights: dict[int, Any] = field(default_factory=dict)
    alerts: dict[int, pl.DataFrame] = field(default_factory=dict)

    def busiest(self) -> np.ndarray:
        """The rows of five much-read pages, which no other mishap touches."""
        return 25 + np.argsort(-self.table[25:, self.first].fill_null(0).to_numpy())[:5]

    def source(self, night: int) -> pl.DataFrame:
        """The file as it stands on a night."""
        at, pages = self.staged, self.table[:, 0].to_numpy()
        views = self.table[:, 1 : 1 + self.first + night].to_numpy().astype(float)
        views[:5, self.first + at["bot spike"] - 1 : self.first + at["bot spike"]] *= 200
        views[self.busiest(), self.first + at["outage"] - 1 : self.first + at["outage"]] = 0
        if night < at["revised day"]:  # Provisional figures, a tenth too low.
            views[:, self.first - 1] = np.floor(0.9 * views[:, self.first - 1])
        if night == at["late day"]:
            views[len(views) // 4 :, -1] = np.nan
        listed = np.ones(len(pages), dtype=bool)
        listed[10:15], listed[20:25] = night >= at["new pages"], night < at["deleted pages"]
        days = self.table.columns[1 : 1 + views.shape[1]]
        return pl.DataFrame(views, days, orient="row").fill_nan(None).insert_column(0, self.table[:, 0]).filter(listed)

    def run(self, night: int) -> None:
        from nightcast.flows.nightly import nightly
        from nightcast.tasks.nightly import challenger
        from nightcast.tasks.nightly.disk import root_of

        self.source(night).write_parquet(self.folder / "views.parquet")
        config = self.folder / "replay.yaml"
        config.write_text(yaml.safe_dump({"data": "views.parquet", "metric": "smape"} | self.settings))
        train_warm = challenger.train_warm

        def spoilt(*arguments: Any) -> tuple[Any, float]:
            predictor, seconds = train_warm(*arguments)
            members = {name: list(map(negated, seeds)) for name, seeds in predictor.ensemble.members.items()}
            return replace(predictor, ensemble=replace(predictor.ensemble, members=members)), seconds

        with patch.object(challenger, "train_warm", spoilt if night == self.staged["bad challenger"] else train_warm):
            self.nights[night] = nightly(str(config), self.table.columns[1 + self.first + night])
        self.alerts[night] = pl.read_csv(root_of(self.settings["name"]) / "current" / "alerts.csv")

    def alert_counts(self) -> dict[str, Any]:
        staged = {"bot spike": self.table[:5, 0], "outage": self.table[self.busiest(), 0]}
        others = dict(self.alerts)
        for mishap, pages in staged.items():
            others[self.staged[mishap]] = others[self.staged[mishap]].filter(~pl.col("series_id").is_in(list(pages)))
        judged, false = sum(night.counts["judged"] for night in self.nights.values()), sum(map(len, others.values()))
        return {
            "values judged": judged,
            "staged and found": sum(map(len, self.alerts.values())) - false,
            "false": false,
            "share": false / judged,
            "most": max(map(len, others.values())),
        }

    def noticed(self) -> dict[str, bool]:
        """Whether each mishap left the mark that it should."""
        on = {mishap: self.nights[night] for mishap, night in self.staged.items()}
        after, last = self.nights[self.staged["late day"] + 1], self.nights[max(self.nights)]
        return {
            "late day": on["late day"].counts["silent_series"] >= after.counts["late"] > 0.7 * len(self.table) - 5,
            "revised day": on["revised day"].counts["revised"] > 0.9 * len(self.table) - 5,
            "new pages": on["new pages"].counts["new_series"] == 5,
            "deleted pages": last.counts["dead_series"] - self.nights[0].counts["dead_series"] == 5,
            "bot spike": set(on["bot spike"].spikes) == set(self.table[:5, 0]),
            "outage": set(self.table[self.busiest(), 0]) <= set(self.alerts[self.staged["outage"]]["series_id"]),
            "bad challenger": on["bad challenger"].decision == "rejected",
        }

    def error(self, forecast: pl.DataFrame) -> float:
        """The sMAPE of a forecast against the real views."""
        actual = self.table.unpivot(index=self.table.columns[0], variable_name="time", value_name="y")
        actual = actual.select(series_id=pl.nth(0), time=pl.col("time").str.to_datetime(), y=pl.col("y").cast(float))
        ours, y = pl.col("forecast"), pl.col("y")
        joined = forecast.join(actual.drop_nulls(), on=["series_id", "time"])
        return joined.select((200 * (ours - y).abs() / (ours + y)).fill_nan(0).mean()).item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="Kaggle's train_2.csv, or some of its rows")
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--preset", default="fast")
    parser.add_argument(
        "--before-end", type=int, default=HORIZON, help="days between the last night and the data's end"
    )
    parser.add_argument("--seeds", type=int, default=3, help="full retrains to compare with")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.setdefault("NIGHTCAST_HOME", folder)
        import nightcast
        from nightcast.models.pretrained.encoding import remembered
        from nightcast.services import prefect_server
        from nightcast.tasks.nightly.disk import root_of
        from nightcast.tasks.nightly.ledger import Ledger

        table, last = pl.read_csv(options.data, infer_schema_length=None), options.nights - 1
        settings = {"name": "replay", "horizon": HORIZON, "preset": options.preset}
        settings |= {"full_every": 1000, "full_on_drift": False}
        staged = dict(zip(MISHAPS, (3, 6, 8, 10, 17, 22, 25), strict=True))
        replay = Replay(table, table.width - 1 - options.before_end - last, staged, Path(folder), settings)
        with prefect_server() as wait:
            wait()
            for number in range(options.nights):
                replay.run(number)
                night = replay.nights[number]
                print(night.as_of, night.training, f"{night.seconds:.2f} s", night.decision, night.reason, *night.drift)

        history, root = replay.source(last), root_of("replay")
        fits = []
        for seed in range(options.seeds):
            remembered.cache_clear()  # Or a fit would be spared the windows that the last one read.
            fits.append(nightcast.fit(history, HORIZON, metric="smape", preset=options.preset, seed=seed))
        naive = nightcast.fit(history, HORIZON, metric="smape", models=["seasonal-naive"])
        full = [fit.leaderboard.filter(model="ensemble")["seconds"].item() for fit in fits]
        results = {
            "noticed": replay.noticed(),
            "alerts": replay.alert_counts(),
            "promoted": sum(night.decision == "promoted" for night in replay.nights.values()) - 1,
            "warm seconds, median": statistics.median(replay.nights[n].seconds for n in range(1, options.nights)),
            "full seconds, median": statistics.median(full),
            "sMAPE after the warm nights": replay.error(pl.read_parquet(root / "current" / "forecast.parquet")),
            "sMAPE of full retrains": [replay.error(fit.predict()) for fit in fits],
            "sMAPE of the seasonal naive": replay.error(naive.predict()),
            "live": Ledger.load(root).model_dump()["accuracy"]["overall"],
        }
        print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
