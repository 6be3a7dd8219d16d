"""Runs scheduled nights through a real `nightcast up` while things go wrong, and checks what it told and published.

    python benchmarks/soak.py TRAIN_2.csv [--nights 100] [--period 30] [--pages 812] [--seed 0]

The views are real. Each day of them becomes a step of `period` seconds, so that Prefect's own scheduler and the real
clock can be used. The home lies on a small file system in a mount namespace of its own, which can be filled; where
Linux allows none, that fault is left out. It exits with 1 if a promise is broken.
"""

import argparse
import json
import os
import random
import re
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
import psutil
import yaml
from soak_faults import FAULTS, HISTORY, Site

from nightcast.data_contracts.settings.loading import load_config
from nightcast.services import free_port, prefect_server
from nightcast.tasks.nightly import attendance, intake, problems
from nightcast.tasks.nightly.ledger import Ledger

HORIZON = 14
CALM = 3  # The last nights, which have no fault.
LEAD = 5  # Seconds by which a night's file comes before it.
SLACK = 10  # Seconds that an alarm may take.
OF_A_LOST_NIGHT = ("failure", "night missed", "late data")
UNSHARE = ["unshare", "--map-root-user", "--mount"]


@dataclass
class Monitor:
    """Looks as a reader, a monitor and the person on call would. All times are Unix times."""

    site: Site
    config: Any = None
    notices: list[tuple[float, str]] = field(default_factory=list)
    in_status: list[float] = field(default_factory=list)
    on_page: list[float] = field(default_factory=list)
    finished: list[tuple[float, float]] = field(default_factory=list)  # When, and up to which due time.
    reads: int = 0
    partial: int = 0

    def listen(self) -> str:
        notices = self.notices

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                subject = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["subject"]
                notices.append((time.time(), subject.rpartition(": ")[2]))
                self.send_response(200)
                self.end_headers()

            def log_message(self, *_: Any) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    def look(self) -> None:
        now, current = time.time(), self.site.home / "nightly" / "soak" / "current"
        if problems.alarms(self.config) or problems.warnings_of(self.config):
            self.in_status.append(now)
        if finished := attendance.Finished.of("soak"):
            self.finished.append((now, finished.due.timestamp()))
        if not current.is_symlink():
            return
        page = (current / "report.html").read_text()
        after = re.search(r'data-after="(.*?)"', page)
        if 'role="alert">' in page or (after and datetime.fromisoformat(after[1]).timestamp() < now):
            self.on_page.append(now)
        release = current.resolve()
        for file in (release / "forecast.parquet", self.site.folder / "out" / "forecast.parquet"):
            if file.exists() or file.parent == release:
                steps = pl.read_parquet(file.read_bytes()).group_by("series_id").agg(pl.len(), pl.min("time"))
                self.reads += 1
                self.partial += bool((steps["len"] != HORIZON).any() or steps["time"].n_unique() > 1)
                self.partial += len(steps) < 0.95 * len(self.site.views)

    def silences(self, night: int, was_published: bool) -> list[str] | None:
        """Where a night that was late or lost raised no alarm. None if it was on time."""
        due = self.site.due(night).timestamp()
        deadline, ended = due + 60 * self.config.deadline, min(when for when, until in self.finished if until >= due)
        is_late = ended > deadline + SLACK
        if was_published and not is_late:
            return None
        told = [when for when, event in self.notices if event in OF_A_LOST_NIGHT]
        heard = {"status": self.in_status, "notify": told} | ({"page": self.on_page} if is_late else {})
        return [name for name, times in heard.items() if not any(due <= when <= ended + SLACK for when in times)]


def set_up(site: Site, monitor: Monitor, preset: str) -> None:
    with prefect_server() as wait:
        from prefect.blocks.notifications import CustomWebhookNotificationBlock

        wait()
        block = CustomWebhookNotificationBlock(name="ops", url=monitor.listen(), json_data={"subject": "{{subject}}"})
        block.save("ops")
    settings = {"name": "soak", "data": "views.csv", "out": "out", "horizon": HORIZON, "preset": preset}
    settings |= {"schedule": f"* * * * * */{site.period}", "timezone": "UTC", "deadline": 2 * site.period / 60}
    settings |= {"season": 7, "max_delay": 2, "gate_steps": 7, "retire_after": 200, "keep_nights": 3}
    (site.folder / "soak.yaml").write_text(yaml.safe_dump(settings | {"notify": "custom-webhook/ops"}))
    monitor.config = load_config(site.folder / "soak.yaml")


def plan_faults(site: Site, nights: int, share: float, names: list[str]) -> list[tuple[float, str]]:
    """Each kind comes once before any comes twice. One to a night's file strikes just before that comes."""
    struck = sorted(site.random.sample(range(1, nights - CALM), round(share * (nights - CALM - 1))))
    kinds = [kind for _ in struck for kind in site.random.sample(names, len(names))]
    moments = [-LEAD - 1 if kind.endswith(("file", "unit")) else site.random.uniform(0, 10) for kind in kinds]
    return [(site.due(n).timestamp() + at, kind) for n, at, kind in zip(struck, moments, kinds, strict=False)]


def run_nights(site: Site, monitor: Monitor, nights: int, planned: list[tuple[float, str]]) -> Counter[str]:
    done, delivered, last = Counter[str](), 0, site.due(nights - 1).timestamp()
    site.deliver(0)
    site.start_up()
    while not (monitor.finished and monitor.finished[-1][1] >= last and not site.mends):
        if time.time() > last + 20 * site.period:
            sys.exit(f"The last night has not finished: {problems.alarms(monitor.config)}")
        site.tend()
        if planned and planned[0][0] <= time.time():
            if FAULTS[planned[0][1]](site):
                done[planned[0][1]] += 1
                print(f"{datetime.now():%H:%M:%S}  night {delivered}: {planned.pop(0)[1]}", flush=True)
            elif time.time() > planned[0][0] + 2 * site.period:
                planned.pop(0)
        if time.time() >= site.due(delivered + 1).timestamp() - LEAD:
            site.deliver(delivered := delivered + 1)
        monitor.look()
        time.sleep(0.5)
    running = set(site.home.glob("running/*"))  # The last night is still telling MLflow.
    while running & set(site.home.glob("running/*")) and time.time() < last + 30 * site.period:
        time.sleep(0.2)
    time.sleep(SLACK / 2)  # And then Prefect.
    return done


def wrong_versions(site: Site, config: Any) -> int:
    """How many of the store's versions differ from the true views of their time."""
    store, truth = intake.store_of(config), site.views.sort(pl.first())[:, 1:].to_numpy().astype(float)
    wrong = 0
    for number in range(1, store.latest().number + 1):
        panel = store.rebuild(number)
        first = int(panel.grid.positions(np.datetime64(site.due(-HISTORY).replace(tzinfo=None))))
        stored = panel.exact_window(np.argsort(panel.ids), np.full(len(panel), first), int(panel.ends.max()) - first)
        wrong += not np.array_equal(stored, truth[:, : stored.shape[1]], equal_nan=True)
    return wrong


def equals_undisturbed(site: Site, config: Any) -> bool:
    """Against a store that took in each night's whole file, on time."""
    store = intake.store_of(config)
    last = store.rebuild(store.latest().number)
    with patch.dict(os.environ, NIGHTCAST_HOME=str(site.folder / "calm")):
        for night in range(HISTORY):
            site.deliver(night)
            taken = intake.take_in(config, None, site.due(night))
            if taken.end == last.ends.max():
                return intake.store_of(config).rebuild(taken.version.number).digest() == last.digest()
    return False


def left_behind(site: Site, ledger: Ledger, nights: int) -> dict[str, Any]:
    """What the consoles show at the end."""
    import mlflow

    from nightcast.tasks.tracking.database import client, tracking_uri

    champion = client().get_model_version_by_alias("soak", "champion")
    mlflow.set_tracking_uri(tracking_uri())
    opens = bool(mlflow.models.get_model_info("models:/soak@champion").signature)
    query = "select state_name from flow_run where state_type != 'SCHEDULED' and expected_start_time < ?"
    with sqlite3.connect(site.home / "prefect" / "prefect.db") as database:
        states = Counter(state for (state,) in database.execute(query, [f"{site.due(nights):%F %T}"]))
    return {
        "runs in Prefect": states,
        "MLflow has the champion": opens and int(champion.tags["nightcast_night"]) in ledger.champions[-2:],
    }


def soak(options: argparse.Namespace, folder: Path) -> bool:
    (folder / "disk").mkdir()
    can_fill = bool(os.environ.get("SOAK_NAMESPACE"))
    if can_fill:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1500m", "soak", folder / "disk"], check=True)
    views = pl.read_csv(options.data, infer_schema_length=None)
    views = views.filter(pl.nth(HISTORY).is_not_null()).sample(fraction=1, shuffle=True, seed=0).head(options.pages)
    ports = ["--prefect-port", str(free_port()), "--mlflow-port", str(free_port())]
    site = Site(folder, views, 0, options.period, ports, random.Random(options.seed))
    os.environ["NIGHTCAST_HOME"] = str(site.home)
    set_up(site, monitor := Monitor(site), options.preset)
    site.start = (int(time.time() + 30) // site.period + 1) * site.period
    names = [name for name in options.faults or FAULTS if can_fill or name != "full disk"]
    try:
        done = run_nights(site, monitor, options.nights, plan_faults(site, options.nights, options.share, names))
    finally:
        if site.up:
            site.up.send_signal(signal.SIGINT)
            site.up.wait()
        for process in site.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        if options.keep:
            subprocess.run(["cp", "-a", folder, options.keep], check=False)
    ledger = Ledger.load(site.home / "nightly" / "soak")
    published = {night.as_of[:19] for night in ledger.nights}
    grid = intake.store_of(monitor.config).latest().grid
    labels = [grid.label(int(site.due(night).timestamp()) // site.period) for night in range(options.nights)]
    silences = {night: monitor.silences(night, label in published) for night, label in enumerate(labels)}
    results = {
        "pages": len(views),
        "faults": done,
        "nights on time": sum(silence is None for silence in silences.values()),
        "nights late": sum(silences[night] is not None and label in published for night, label in enumerate(labels)),
        "nights lost": sum(label not in published for label in labels),
        "late or lost without an alarm": {night: silence for night, silence in silences.items() if silence},
        "notices": Counter(event for _, event in monitor.notices),
        "reads of the forecast": monitor.reads,
        "partial forecasts": monitor.partial,
        "store versions with bad data": wrong_versions(site, monitor.config),
        "the last store equals an undisturbed one": equals_undisturbed(site, monitor.config),
        **left_behind(site, ledger, options.nights),
    }
    print(json.dumps(results, indent=1))
    if can_fill:
        subprocess.run(["umount", "--lazy", folder / "disk"], check=True)
    broken = ("late or lost without an alarm", "partial forecasts", "store versions with bad data")
    kept = ("the last store equals an undisturbed one", "MLflow has the champion")
    is_stuck = results["runs in Prefect"].keys() & {"Running", "Pending"}
    return all(map(results.get, kept)) and not any(map(results.get, broken)) and not is_stuck


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", help="Kaggle's train_2.csv, or some of its rows")
    parser.add_argument("--nights", type=int, default=100)
    parser.add_argument("--period", type=int, default=30, choices=(15, 20, 30), help="seconds between nights")
    parser.add_argument("--pages", type=int, default=812)
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--share", type=float, default=0.4, help="of the nights, those with a fault")
    parser.add_argument("--faults", nargs="+", choices=FAULTS, help="by default, all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", help="a new folder for the home and the logs")
    options = parser.parse_args()
    if "SOAK_NAMESPACE" not in os.environ:
        with tempfile.TemporaryDirectory() as probe:
            tried = subprocess.run(["sh", "-c", '"$@"', "sh", *UNSHARE, "mount", "-t", "tmpfs", "soak", probe])
        if tried.returncode == 0:
            os.execvpe("unshare", [*UNSHARE, sys.executable, *sys.argv], os.environ | {"SOAK_NAMESPACE": "1"})
        print("Linux allows no mount namespace here, so the disk is never filled.")
    for name in ("PREFECT_API_URL", "PREFECT_HOME", "MLFLOW_TRACKING_URI"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory(prefix="soak-", ignore_cleanup_errors=True) as folder:
        sys.exit(not soak(options, Path(folder).resolve()))


if __name__ == "__main__":
    main()
