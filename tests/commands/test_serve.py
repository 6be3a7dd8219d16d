import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import polars as pl
import psutil
import pytest
from nights import BASELINE, Site, day
from pages import KOREAN, LONG, find, open_page
from samples import QUICK, long_frame, weekly_counts

import nightcast
from nightcast.processes import Service
from nightcast.services import free_port
from nightcast.tasks.storage.consoles import address, secret

NAMES = [KOREAN, LONG, "a/b?c=1&d#e", "007"]


@contextmanager
def served(source):
    port = free_port()
    with Service("pages", ["nightcast", "serve", str(source), "--port", str(port)]) as server:
        server.wait_for(f"{address(port)}/health")
        listening = [c.laddr.ip for c in psutil.Process(server.process.pid).net_connections() if c.status == "LISTEN"]
        assert listening == ["127.0.0.1"]
        with httpx.Client(base_url=address(port), auth=("", secret()), trust_env=False, timeout=120) as web:
            yield web


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("served") / "run", long_frame(weekly_counts(4), NAMES)
    forecaster = nightcast.fit(rows, 7, models=QUICK, totals="total", out=folder)
    with served(folder) as web:
        yield web, rows, forecaster


def records(rows):
    return json.loads(rows.write_json())


def test_a_lookup_gives_the_published_forecast(run):
    web, _, forecaster = run
    for name in NAMES:
        found = web.get("/api/forecast", params={"series_id": name}).json()
        own = forecaster.predict().filter(series_id=name)
        assert found["series_id"] == name and found["forecast"][0]["time"] == "2024-05-20T00:00:00"
        assert pl.DataFrame(found["forecast"])["forecast", "q90", "mean"].equals(own["forecast", "q90", "mean"])
    total = web.get("/api/forecast?series_id=total").json()["forecast"]
    assert [row["mean"] for row in total] == forecaster.predict(by=[])["mean"].to_list()
    assert web.get("/api/series?query=WIKIPEDIA&sort=series_id").json()["series"][0]["series_id"] == KOREAN
    assert (missing := web.get("/api/forecast?series_id=07")).status_code == 404 and "'007'" in missing.text


def test_many_clients_at_once_get_the_forecasts_of_their_own_histories(run):
    web, rows, forecaster = run

    def ask(client):
        history = records(rows.filter(series_id=NAMES[client % 4]))
        return [row["forecast"] for row in web.post("/api/forecast", json={"rows": history}).json()["forecast"]]

    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(ask, range(32)))
    assert answers == [forecaster.predict(rows.filter(series_id=name))["forecast"].to_list() for name in NAMES] * 8
    weekly = web.post("/api/forecast", json={"rows": records(rows), "by": [], "over": "week"}).json()["forecast"]
    assert len(weekly) == 1 and weekly[0]["q10"] < weekly[0]["mean"] < weekly[0]["q90"]


def test_it_needs_the_secret_and_refuses_what_is_wrong_or_too_large(run):
    web, rows, _ = run
    assert {web.get(path, auth=None).status_code for path in ("/", "/api/series", "/docs")} == {401}
    assert web.get("/api/series", headers={"Origin": "http://example.org"}).status_code == 403
    assert web.post("/api/forecast", content=b" " * 10_000_001).status_code == 413
    weekly = web.post("/api/forecast", json={"rows": records(rows.filter(series_id="007")[::7])})
    assert weekly.status_code == 422 and "trained on daily data" in weekly.json()["detail"]
    for body in ({"rows": [{}]}, {"rows": [{"time": "soon", "y": "some"}]}, {"rows": records(rows), "data": "x.csv"}):
        assert web.post("/api/forecast", json=body).status_code == 422


@pytest.mark.parametrize("width", [1280, 390])
def test_the_page_and_the_apis_page_fetch_from_this_server_alone(run, browser, width):
    url, requests = str(run[0].base_url), []
    page = open_page(browser, url, width, http_credentials={"username": "me", "password": secret()})
    page.on("request", lambda request: requests.append(request.url))
    assert [len(find(page, name[:5], name)) for name in NAMES] == [8] * 4
    page.goto(f"{url}/docs")
    page.get_by_text("Forecast History").wait_for()
    assert all(request.startswith((url, "data:")) for request in requests) and "/view?" in "".join(requests)


def test_it_follows_a_configs_newest_night(tmp_path, prefect_api):
    site = Site(tmp_path, models=BASELINE)
    with served(site.path) as web:
        assert web.get("/api/series").status_code == 503
        for night in (100, 101):
            site.run(night)
            found = web.get("/api/forecast?series_id=s03").json()
            assert found["forecast"][0]["time"].startswith(day(night)) and (found["error"] is None) == (night == 100)


@pytest.mark.slow
def test_any_of_145063_series_is_found(tmp_path, browser):
    names = [KOREAN, LONG, *(f"Page_{n}_fr.wikipedia.org_desktop_all-agents" for n in range(145_061))]
    wide = pl.DataFrame(weekly_counts(145_063, 42), [day(k) for k in range(42)]).insert_column(
        0, pl.Series("Page", names)
    )
    nightcast.fit(wide, 7, models=["seasonal-naive"], out=tmp_path / "run")
    assert (tmp_path / "run/report.html").stat().st_size < 10_000_000
    with served(tmp_path / "run") as web:
        for width in (1280, 390):
            page = open_page(browser, str(web.base_url), width, http_credentials={"username": "", "password": secret()})
            assert page.inner_text(".count") == "145,063 found" and not page.is_visible(".in-file")
            for words, row in (("종로", 0), ("very long", 1), ("page 145060", 145_062)):
                assert find(page, words, names[row])[-1][1] == f"{wide[row, -1]:,.0f}"


def test_lookups_are_served_without_importing_pytorch():
    code = "import sys, nightcast.api; print('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
