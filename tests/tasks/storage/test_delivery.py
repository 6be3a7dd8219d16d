"""Forecasts go to sheets, databases and S3, and come from the last two."""

import os
import sqlite3
import zipfile
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy
import yaml
from conftest import PASSWORD
from nights import BASELINE, Site, counts, day
from samples import long_frame, weekly_counts

import nightcast
from nightcast import NightcastError
from nightcast.cli import main
from nightcast.data_contracts import locations
from nightcast.tasks.storage import databases
from nightcast.tasks.storage.delivery import deliver

NAMES = ["007", "=1+1", "https://example.org", "x'); DROP TABLE sales; --", "北京"]


@pytest.fixture
def sales(tmp_path, monkeypatch):
    """Its model is saved as `model`."""
    monkeypatch.chdir(tmp_path)
    rows = long_frame(weekly_counts(5, 40), NAMES).rename({"series_id": "=shop %"})
    rows.write_parquet("sales.parquet")
    nightcast.fit(rows, 2, models=BASELINE, id="=shop %").save("model")
    return rows


def test_a_sheet_and_a_csv_keep_names_as_text(sales):
    expected = nightcast.load("model").predict(sales)
    for name in ("out.xlsx", "out.csv"):
        assert main(["predict", "model", "sales.parquet", "--out", name]) == 0
    sheet = pl.read_excel("out.xlsx")
    assert sheet["=shop %"].to_list()[::2] == NAMES and sheet["forecast"].to_list() == expected["forecast"].to_list()
    assert sheet["time"].dtype == pl.Date
    with zipfile.ZipFile("out.xlsx") as book:
        assert not any(tag in book.read("xl/worksheets/sheet1.xml") for tag in (b"<f>", b"<hyperlink"))
    text = Path("out.csv").read_text(encoding="utf-8")
    assert text.startswith("\ufeffseries_id,") and ",'=shop %\n" in text and "\n北京," in text and "\n'=1+1," in text


def test_a_sheet_loses_no_digit_and_no_zone_and_has_a_limit(tmp_path):
    times = pl.Series(["2024-01-01 09:00"]).str.to_datetime(time_zone="Asia/Seoul")
    deliver(str(tmp_path / "a.xlsx"), "", pl.LazyFrame({"id": [2**60 + 1], "time": times}))
    assert pl.read_excel(tmp_path / "a.xlsx").row(0) == (str(2**60 + 1), "2024-01-01 09:00:00+09:00")
    with pytest.raises(NightcastError, match="A sheet holds 1,048,575 rows"):
        deliver(str(tmp_path / "a.xlsx"), "", pl.LazyFrame({"y": range(2**20)}))


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, sales):
    """Its address, and a function that runs SQL on it. It has the table `sales`."""
    is_file = request.param == "sqlite"
    address = "sqlite:///shop.db" if is_file else f"postgresql://{request.getfixturevalue('postgres')}/mlflow"
    engine = sqlalchemy.create_engine(address.replace("postgresql:", "postgresql+psycopg2:"))
    sales.write_database("sales", engine)
    yield address, lambda query: pl.read_database(query, engine)
    engine.dispose()


def test_a_run_reads_and_writes_a_database_and_keeps_no_password(database, sales, prefect_api, capsys):
    address, ask = database
    flags = ["--horizon", "2", "--models", "seasonal-naive", "--id", "=shop %", "--totals", "total", "--out", "run"]
    for source in (["--table", "sales"], ["--query", "SELECT * FROM sales WHERE \"=shop %\" LIKE '%' AND ':x' <> ''"]):
        assert main(["run", address, *source, *flags, "--write", address]) == 0
    written, expected = ask("SELECT * FROM forecast"), nightcast.load("model").predict(sales)
    assert written["=shop %", "forecast"].equals(expected["=shop %", "forecast"])
    assert ask("SELECT * FROM forecast_totals")["mean"].sum() == pytest.approx(written["mean"].sum())

    assert main(["predict", "run", address, "--table", "sales", "--out", address, "--write-table", "sales"]) == 1
    assert main(["inspect", address]) == main(["inspect", address, "--table", "sales; DROP TABLE sales"]) == 1
    assert main(["inspect", address, "--query", "DELETE FROM sales RETURNING *"]) == 0
    assert main(["inspect", address.replace("sesame", "sesame-wrong"), "--table", "nothing"]) == 1
    printed = "".join(capsys.readouterr())
    assert "holds no forecast" in printed and "'sales'" in printed and len(ask("SELECT * FROM sales")) == len(sales)
    kept = [path for folder in (Path("run"), Path(os.environ["NIGHTCAST_HOME"])) for path in folder.rglob("*")]
    texts = (path for path in kept if path.is_file() and path.suffix not in (".safetensors", ".npz"))
    assert "sesame" not in printed and [path for path in texts if b"sesame" in path.read_bytes()] == []


def test_a_write_that_fails_part_way_leaves_the_old_rows(database, sales):
    address, ask = database
    forecast = nightcast.load("model").predict(sales).lazy()
    deliver(address, "f", forecast)
    with pytest.raises(NightcastError, match="holds no forecast"):
        databases.replace_tables(address, {"f": forecast.head(1), "new": forecast, "sales": forecast})
    with pytest.raises(NightcastError, match="differs from this forecast in 'q10'"):
        deliver(address, "f", forecast.drop("q10"))
    assert len(ask("SELECT * FROM f")) == 10
    with pytest.raises(sqlalchemy.exc.DBAPIError):
        ask("SELECT * FROM new")


@pytest.mark.parametrize(
    "address",
    ["db://me:p%40ss@host/db", "db://me:p@ss@host:5432/db", "db://me@host/db?password=p@ss&x=1", "db://:p@ss@host"],
)
def test_a_password_is_hidden_however_it_is_written(address):
    shown = locations.hidden(address)
    assert "ss" not in shown.replace("password", "") and "host" in shown and locations.hidden(shown) == shown
    place, password = locations.revealed(shown)
    assert password == "p@ss" or place == address


def test_a_saved_config_takes_its_password_from_the_drivers_own_variable(postgres, sales, monkeypatch):
    sales.write_database("sales", f"postgresql+psycopg2://{postgres}/mlflow")
    nightcast.fit(f"postgresql://{postgres}/mlflow", 2, table="sales", models=BASELINE, out="run")
    assert ":***@" in yaml.safe_load(Path("run/config.yaml").read_text())["data"]
    monkeypatch.setattr(locations, "_whole_addresses", {})
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert len(nightcast.fit("run/config.yaml").predict()) == 10


def test_nights_read_and_write_a_database_and_a_rollback_follows(tmp_path, prefect_api):
    file = tmp_path / "shop.db"
    long_frame(counts(3)).write_database("sales", f"sqlite:///{file}")
    site = Site(tmp_path, data="sqlite:///shop.db", table="sales", write="sqlite:///shop.db", models=BASELINE)

    def first_day():
        with sqlite3.connect(file) as database:
            return database.execute("SELECT date(min(time)), count(*) FROM forecast").fetchone()

    for night in (100, 101):
        site.run(night)
        assert first_day() == (day(night), 21)
    assert main(["rollback", site.path]) == 0 and first_day() == (day(100), 21)


def test_s3_is_read_and_written(sales, monkeypatch):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    keys = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test", "AWS_EC2_METADATA_DISABLED": "true"}
    for name, value in (keys | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}"}).items():
        monkeypatch.setenv(name, value)
    try:
        s3 = boto3.client("s3", region_name="us-east-1")
        s3.create_bucket(Bucket="shop")
        for key, part in (("sales/a.csv", sales[:80]), ("sales/b.csv", sales[80:]), ("sales-old/c.csv", sales)):
            s3.put_object(Bucket="shop", Key=key, Body=part.write_csv().encode())
        model = nightcast.load("model")
        assert model.predict("s3://shop/sales").equals(expected := model.predict(sales))
        s3.put_object(Bucket="shop", Key="sales/b.csv", Body=sales[80:120].write_csv().encode())
        assert len(model.predict("s3://shop/sales/*.csv")) == 6 and len(model.predict("s3://shop/sales/a.csv")) == 4

        assert main(["predict", "model", "s3://shop/sales-old/", "--out", "s3://shop/out/f.parquet"]) == 0
        assert pl.read_parquet(s3.get_object(Bucket="shop", Key="out/f.parquet")["Body"].read()).equals(expected)
        assert main(["predict", "model", "s3://shop/sales", "--out", "s3://shop/sales/f.csv"]) == 1
        for missing in ("s3://shop/nothing", "s3://nowhere/a.csv"):
            with pytest.raises(NightcastError, match=missing):
                model.predict(missing)
    finally:
        server.stop()
