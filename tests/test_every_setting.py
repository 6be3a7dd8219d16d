"""Every setting goes through a flag, YAML, `fit` with a path, `fit` with a frame, and a deployment.

Settings that can go together make one case. A new setting fails the first test until a case has it.
"""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import get_origin

import numpy as np
import polars as pl
import pytest
import yaml
from nights import serving
from polars.testing import assert_frame_equal
from samples import long_frame, weekly_counts

import nightcast
from nightcast import NightcastError
from nightcast.cli import main
from nightcast.data_contracts.settings.config import NIGHTLY, OF_FIT, Config
from nightcast.data_contracts.settings.loading import load_config
from nightcast.tasks.nightly.disk import root_of

AS_OF = "2024-03-01"
BRIEF = {"horizon": 3, "models": ["seasonal-naive"]}
CASES = {
    "text": {
        **{"id": ["shop"], "time": ["when"], "target": ["sold"], "encoding": "cp1252", "separator": ";"},
        **{"decimal": ",", "day_first": True, "time_format": "%d/%m/%Y", "frequency": "weekly", "aggregate": "sum"},
        **{"timezone": "Europe/Berlin", "since": "2024-01-08", "until": "2025-01-05", "duplicates": "max"},
        **{"missing": ["void"], "sentinels": False, "static": ["region"], "past": ["rain"], "future": ["price"]},
        **{"join": ["prices.csv"], "holidays": "DE", "minimum": -0.5, "maximum": 1e6, "max_missing_share": 0.5},
        **{"min_observed": 10, "expectations": "suite.json", "horizon": 2, "gap": 1, "metric": "rmse", "season": 4},
        **{"models": ["naive2", {"name": "linear", "options": {"steps": 5}}], "extra_models": ["nlinear-exact"]},
        **{"preset": "fast", "time_limit": 500.0, "seed": 3, "folds": 3, "backtest_series": 50, "neighbours": 1},
        **{"quantiles": [0.25, 0.75], "thresholds": [500.0], "name": "every setting", "totals": ["total", "region"]},
        **{"absent": "missing", "ends": "shared", "flag": ["checked"], "good": ["ok"]},
        **{"exclude": ["2024-03-04..2024-03-10", {"series": ["Ulm"], "since": "2024-05-01", "until": "2024-05-02"}]},
    },
    "database": BRIEF
    | {"table": "none", "query": "SELECT * FROM sales", "write": "sqlite:///out.db", "write_table": "f"},
    "workbook": BRIEF | {"sheet": "second", "compare": "plan", "weight": "worth"},
    "simulated": BRIEF | {"data": "dataset:simulated-wikipedia", "simulated_series": 5, "dask": None},
    "night": {
        **{"wikimedia": None, "notify": ["custom-webhook/every-setting"], "max_delay": 5, "min_arrived": 0.25},
        **{"retire_after": 9, "full_every": 3, "full_on_drift": False, "warm_effort": 0.5, "gate_steps": 2},
        **{"hold_nights": 2, "keep_nights": 2, "keep_champions": 2, "weeks_end": True, "alert_at": 4.0, **BRIEF},
    },
}
SOURCES = {
    "text": "sales.csv",
    "database": "sqlite:///in.db",
    "workbook": "book.xlsx",
    "simulated": "sales.csv",
    "night": "empty.yaml",
}


def wikimedia_and_webhook(request):
    days = np.arange("2024-01-01", AS_OF, dtype="datetime64[D]")
    items = [{"timestamp": f"{day.item():%Y%m%d}00", "views": 10 + k % 7} for k, day in enumerate(days)]
    return 200, {}, json.dumps({"items": items}).encode()


@dataclass(frozen=True)
class Case:
    name: str
    source: str
    settings: dict

    @property
    def is_night(self):
        return self.name == "night"

    def through(self, interface):
        """The settings, with a folder of their own. Each interface's night is a first one."""
        out = f"{self.name}-{interface}"
        return self.settings | {"out": out} | ({"name": out} if self.is_night else {})

    def command(self, source):
        return ["nightly", source, "--as-of", AS_OF] if self.is_night else ["run", source]


@pytest.fixture(scope="module")
def cases(tmp_path_factory, prefect_api):
    """The cases, in a working folder with their files, and with the servers that they name."""
    import xlsxwriter
    from distributed import LocalCluster
    from prefect.blocks.notifications import CustomWebhookNotificationBlock

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        pytest.MonkeyPatch.context() as patch,
        serving(wikimedia_and_webhook) as url,
        LocalCluster(n_workers=1, threads_per_worker=1, **loopback) as cluster,
    ):
        patch.chdir(tmp_path_factory.mktemp("settings"))
        frame = long_frame(weekly_counts(3, 420) + 0.5, ["Köln", "Bonn", "Ulm"])
        frame.select("time", price=1.5).unique().write_csv("prices.csv")
        sales = frame.select(shop="series_id", when=pl.col("time").dt.to_string("%d/%m/%Y"), sold="y")
        sales = pl.concat([sales, sales[100:101].with_columns(sold=0.5)]).with_columns(
            region="shop", rain=pl.lit("1"), checked=pl.lit("ok")
        )
        sales[200, "rain"] = "void"
        sales.write_parquet("sales.parquet")
        Path("sales.csv").write_text(sales.write_csv(separator=";", decimal_comma=True), encoding="cp1252")
        with xlsxwriter.Workbook("book.xlsx") as book:
            frame.with_columns(y=0).write_excel(book, "first")
            frame.with_columns(plan=100, worth=2).write_excel(book, "second")
        frame.write_database("sales", "sqlite:///in.db")
        expectation = {"type": "expect_column_values_to_not_be_null", "kwargs": {"column": "sold", "mostly": 0.9}}
        Path("suite.json").write_text(json.dumps({"expectations": [expectation]}))
        Path("empty.yaml").write_text("{}")
        CustomWebhookNotificationBlock(name="hook", url=url).save("every-setting", overwrite=True, _sync=True)
        pages = {"pages": ["Seoul_en.wikipedia.org_all-access_user"], "contact": "ops@example.org", "url": url}
        addresses = {"dask": cluster.scheduler_address, "wikimedia": pages | {"since": "2024-01-01"}}
        yield {
            name: Case(name, SOURCES[name], {key: addresses.get(key, value) for key, value in settings.items()})
            for name, settings in CASES.items()
        }


@pytest.fixture(params=CASES)
def case(request, cases):
    return cases[request.param]


def as_flags(settings):
    flags = []
    for name, value in settings.items():
        word = name.replace("_", "-")
        if isinstance(value, bool):
            flags.append(f"--{word}" if value else f"--no-{word}")
            continue
        for item in value if get_origin(Config.model_fields[name].annotation) is tuple else [value]:
            flags += [f"--{word}", json.dumps(item) if isinstance(item, dict) else str(item)]
    return flags


def assert_arrived(case, interface):
    """The job ran with each value, and forecast what every other interface did."""
    settings = case.through(interface)
    folder, wanted = Path(settings["out"]), load_config(case.source, **settings)
    if case.is_night:
        ledger = json.loads((root_of(wanted.name) / "current" / "ledger.json").read_text())
        model = nightcast.load(root_of(wanted.name) / "current")
        assert ledger["nights"][0]["end"] - model.trained_until == wanted.gate_steps
        assert not (root_of(wanted.name) / "trouble.txt").exists()
    else:
        ran = load_config(folder / "config.yaml")
        names = settings.keys() - {"out", "data"} if interface == "frame" else settings.keys() - {"out"}
        assert {name: getattr(ran, name) for name in names} == {name: getattr(wanted, name) for name in names}
    for other in Path().glob(f"{case.name}-*/forecast.parquet"):
        assert_frame_equal(pl.read_parquet(folder / "forecast.parquet"), pl.read_parquet(other))


def test_the_cases_hold_every_setting_at_a_value_of_its_own():
    given = {name: value for settings in CASES.values() for name, value in settings.items()}
    assert given.keys() | {"out", "schedule", "deadline", "inferred"} == Config.model_fields.keys()
    assert all(value != Config.model_fields[name].default for name, value in given.items() if value is not None)


@pytest.mark.parametrize("interface", ["flags", "yaml"])
def test_the_command_line(case, interface, monkeypatch):
    from nightcast.flows import nightly

    settings, run_night, received = case.through(interface), nightly.run_night, []
    monkeypatch.setattr(nightly, "run_night", lambda *given: received.append(given[1]) or run_night(*given))
    if interface == "flags":
        assert main([*case.command(case.source), *as_flags(settings)]) == 0
    else:
        data = {} if case.is_night else {"data": case.source}
        Path(f"{case.name}.yaml").write_text(yaml.safe_dump(data | settings))
        assert main(case.command(f"{case.name}.yaml")) == 0
    assert received == [load_config(case.source, **settings)] * case.is_night
    assert_arrived(case, interface)


@pytest.mark.parametrize("interface", ["path", "frame"])
def test_fit(case, interface):
    """It has no nights and no cluster, and says so."""
    frames = {"text": pl.read_parquet("sales.parquet"), "workbook": pl.read_excel("book.xlsx", sheet_name="second")}
    settings, data = case.through(interface), frames.get(case.name, frames["text"])
    for name in settings.keys() - {*OF_FIT, "data"}:
        with pytest.raises(NightcastError, match=f"'{name}' does not apply to `fit`"):
            nightcast.fit(case.source if interface == "path" else data, **BRIEF, **{name: settings[name]})
    if case.name in frames or (case.name, interface) == ("database", "path"):
        nightcast.fit(case.source if interface == "path" else data, **settings)
        assert_arrived(case, interface)
    elif case.name == "simulated" and interface == "path":
        forecaster = nightcast.fit("simulated-wikipedia", **BRIEF, simulated_series=settings["simulated_series"])
        assert len(forecaster.panel) == settings["simulated_series"]


@pytest.mark.slow
def test_deployments(cases):
    from prefect import get_client
    from prefect.deployments import run_deployment

    from nightcast import deployments

    deployed = deployments.deploy({"empty.yaml": Config(name="any", horizon=1, schedule="0 0 29 2 *")}, is_shared=False)
    with get_client(sync_client=True) as client:
        for flow, count in (("train/train", len(OF_FIT) + 2), ("nightly/any", len(Config.model_fields) - 4)):
            schema = client.read_deployment_by_name(flow).parameter_openapi_schema
            described = schema["properties"]["settings"]["anyOf"][0]["properties"]
            assert len(described) == count and all(field["description"] for field in described.values())
        runs = []
        for case in cases.values():
            parameters = {"config": case.source, "settings": case.through("deployment")}
            flow, more = ("nightly/any", {"as_of": AS_OF}) if case.is_night else ("train/train", {})
            runs.append(run_deployment(flow, parameters=parameters | more, timeout=0, _sync=True))
        worker = ["prefect", "worker", "start", "--pool", deployed.pool, "--run-once"]
        done = subprocess.run([sys.executable, "-m", *worker], capture_output=True, text=True)
        assert [client.read_flow_run(run.id).state_name for run in runs] == ["Completed"] * len(runs), done.stderr
    for case in cases.values():
        assert_arrived(case, "deployment")


def test_a_schedule_belongs_to_up(cases, monkeypatch):
    from nightcast.commands import up
    from nightcast.deployments import planned

    def start(stack, configs, *servers):
        crons.append(planned(configs)[-1]["schedules"][0]["cron"])
        raise KeyboardInterrupt

    crons, ports = [], ["--prefect-port", "0", "--mlflow-port", "0"]
    monkeypatch.setattr(up, "_start_servers", lambda *_: [])
    monkeypatch.setattr(up, "_start_work", start)
    monkeypatch.setattr(up.signal, "signal", lambda *_: None)
    Path("scheduled.yaml").write_text("{horizon: 1, schedule: 5 1 * * *}")
    assert (
        main(["up", "scheduled.yaml", *ports]) == main(["up", "scheduled.yaml", "--schedule", "0 2 * * *", *ports]) == 0
    )
    assert crons == ["5 1 * * *", "0 2 * * *"]
    with pytest.raises(NightcastError, match="does not apply"):
        nightcast.fit("sales.csv", 1, schedule="0 2 * * *")


@pytest.mark.parametrize("name", NIGHTLY)
def test_a_single_run_refuses_a_nights_settings(name, prefect_api):
    from nightcast.flows.train import train

    with pytest.raises(NightcastError, match=f"'{name}' does not apply to a single run"):
        train("tourism-monthly", settings={name: 1})
