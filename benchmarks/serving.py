"""Times `nightcast serve` on a run's folder, and the opening of its report in Chromium.

    python benchmarks/serving.py RUN_FOLDER [--requests 200]

The posted history is 365 simulated days of one series, so the run must be of daily data without covariates.
"""

import argparse
import random
import shutil
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import httpx
import polars as pl
from playwright.sync_api import sync_playwright

from nightcast.processes import Service
from nightcast.services import free_port
from nightcast.tasks.storage.consoles import address, secret


def timed(ask: Callable[[], httpx.Response], count: int, clients: int) -> str:
    def once(_: int) -> tuple[float, bool]:
        started = time.perf_counter()
        is_fine = ask().is_success
        return time.perf_counter() - started, is_fine

    with ThreadPoolExecutor(clients) as pool:
        seconds, fine = zip(*pool.map(once, range(count)), strict=True)
    return f"median {1000 * statistics.median(seconds):.0f} ms, {fine.count(False)} errors"


def opening(report: Path) -> str:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.perf_counter()
        page.goto(report.resolve().as_uri())
        for part in (".plot canvas", ".found tr"):
            page.locator(part).first.wait_for()
        return (
            f"{time.perf_counter() - started:.2f} s, {report.stat().st_size / 1e6:.1f} MB, {page.inner_text('.count')}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--requests", type=int, default=200)
    options, port = parser.parse_args(), free_port()
    names = pl.read_parquet(options.folder / "series.parquet", columns=["series_id"]).to_series().to_list()
    days = [str(date(2017, 1, 1) + timedelta(day)) for day in range(365)]

    def posted() -> httpx.Response:
        rows = [{"series_id": "a", "time": day, "y": random.randint(80, 120)} for day in days]
        return web.post("/api/forecast", json={"rows": rows})

    requests = {
        "lookup": lambda: web.get("/api/forecast", params={"series_id": random.choice(names)}),
        "search": lambda: web.get("/api/series", params={"query": random.choice(names)[:12]}),
        "posted series": posted,
    }
    with (
        Service("pages", ["nightcast", "serve", str(options.folder), "--port", str(port)]) as server,
        httpx.Client(base_url=address(port), auth=("", secret()), trust_env=False, timeout=120) as web,
    ):
        server.wait_for(f"{address(port)}/health")
        for name, ask in requests.items():
            ask().raise_for_status()
            for clients in (1, 16):
                print(f"{name} among {len(names):,}, {clients} at once:", timed(ask, options.requests, clients))
    print("report:", opening(options.folder / "report.html"))


if __name__ == "__main__":
    main()
