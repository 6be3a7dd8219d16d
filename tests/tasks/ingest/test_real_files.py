"""Public files as they were saved, against a plain reading with the csv module."""

import csv
import gzip
import json
import zipfile

import numpy as np
import pytest
from readings import read, span

from nightcast.data_contracts.settings.loading import built_in_names, load_config
from nightcast.tasks import pipeline
from nightcast.tasks.stage import Executor

ALL = slice(1, None)
# The file, its settings, where its values lie (first line, columns), its number of series and its span.
TABLES = [
    (
        "as_saved/epa_virginia_pm25_2023.csv",
        {"target": "daily mean pm2.5 concentration"},
        1,
        [4],
        40,
        "daily 2023-01-01",
    ),
    ("as_saved/kma_daegu_title_rows_cp949.csv", {"target": "평균기온"}, 12, [3], 1, "daily 2015-01-01"),
    ("as_saved/montreal_bikes_2012_latin1.csv", {}, 1, ALL, 9, "daily 2012-01-01"),
    ("as_saved/openaq_long.csv", {}, 1, [5], 2, "hourly 2019-04-09 01:00"),
    ("as_saved/pageviews-20150701-20210906.csv", {}, 1, ALL, 1, "daily 2015-07-01"),
    ("as_saved/pjm_EKPC_dst_duplicates.csv", {}, 1, ALL, 1, "hourly 2013-06-01 01:00"),
    ("as_saved/scripps_weekly_co2.csv", {}, 44, ALL, 1, "weekly 1958-03-29"),
    ("as_saved/worldbank_co2_wide.csv", {}, 5, slice(4, None), 266, "yearly 1990-01-01"),
    ("beijing/PRSA_data_2010.1.1-2014.12.31.csv.gz", {"target": "PM2.5"}, 1, [5], 1, "hourly 2010-01-02 00:00"),
    ("beijing/multisite", {"target": "pm2.5"}, 1, [5], 12, "hourly 2013-03-01 00:00"),
    *((f"ett/ETTh{n}.csv.gz", {}, 1, ALL, 7, "hourly 2016-07-01 00:00") for n in (1, 2)),
    *((f"ett/ETTm{n}.csv.gz", {"target": "OT"}, 1, [7], 1, "15-minute 2016-07-01 00:00") for n in (1, 2)),
    ("jena/jena_2009_head_4000.csv.gz", {}, 1, ALL, 11, "10-minute 2009-01-01 00:10"),
    ("jena/ltsf_weather_2020.zip", {"target": ["OT", "wv"]}, 1, [12, 21], 2, "10-minute 2020-01-01 00:10"),
    ("jena/mpi_roof_2024_part.csv.gz", {}, 1, ALL, 21, "10-minute 2024-06-09 11:40"),
    ("ltsf/exchange_rate.csv.gz", {}, 1, ALL, 8, "daily 1990-01-01"),
    ("ltsf/national_illness.csv.gz", {}, 1, ALL, 7, "weekly 2002-01-01"),
    *(
        (f"m4/{name}.csv.gz", {}, 1, ALL, count, "integer-step 1")
        for name, count in {"Hourly-train": 414, "Hourly-test": 414, "Weekly-train": 359, "Weekly-test": 359}.items()
    ),
    *((f"m4/Yearly-{name}.csv.gz", {}, 1, ALL, 23_000, "integer-step 1") for name in ("train.derived", "test")),
    *((f"seoul/air_{y}.csv.gz", {}, 1, slice(6, 12), 6, f"hourly {y}-01-01 01:00") for y in (2021, 2022)),
    ("seoul/busan_choryang_hourly_2020.csv.gz", {}, 1, ALL, 5, "hourly 2020-01-01 01:00"),
    ("seoul/daily_2020_stations_cp949.csv.gz", {}, 1, slice(2, None), 300, "daily 2020-01-01"),
    ("seoul/districts_hourly_2022.csv.gz", {}, 1, ALL, 50, "hourly 2022-01-01 00:00"),
    ("seoul/merged_2021_train.csv.gz", {}, 1, slice(2, None), 27, "hourly 2021-01-01 01:00"),
    ("seoul/merged_2022_test.csv.gz", {}, 1, slice(2, None), 27, "hourly 2022-01-01 01:00"),
    ("seoul/weather_2021.csv.gz", {"target": ["기온", "지면온도"]}, 1, [3, 32], 2, "hourly 2021-01-01 01:00"),
    ("seoul/weather_2022.csv.gz", {"target": "기온"}, 1, [3], 1, "hourly 2022-01-01 00:00"),
    ("uci_air_quality/AirQualityUCI.csv.gz", {}, 1, slice(2, None), 13, "hourly 2004-03-10 18:00"),
    ("wikipedia/train_1_shortlisted_43_excel_saved.csv", {}, 1, slice(2, None), 43, "daily 2015-07-01"),
    ("wikipedia/train_1_tail_recovered.csv.gz", {}, 1, ALL, 1907, "daily 2015-07-01"),
    ("wikipedia/train_2_slice_812.csv.gz", {}, 1, ALL, 812, "daily 2015-07-01"),
    ("wikipedia/wiki2_data.csv.gz", {}, 1, ALL, 199, "daily 2016-01-01"),
    ("wikipedia_2018/trial_3_ts.csv.gz", {}, 1, ALL, 856, "daily 2018-01-01"),
    ("wikipedia_2018/trial_6_ts.csv.gz", {}, 1, ALL, 1247, "daily 2018-01-01"),
]


def lines_of(path):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return archive.read("weather/weather.csv").splitlines()
    return (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).splitlines()


def assert_holds(reading, values):
    values = np.array(values, dtype=np.float64)
    values = values[~np.isin(values, (-200, -9999))]
    ours = np.concatenate([block[~np.isnan(block)] for _, block in reading.panel.blocks()])
    assert len(ours) == len(values)
    assert ours.sum(dtype=np.float64) == pytest.approx(values.sum(), rel=1e-6)


@pytest.mark.parametrize(("name", "settings", "first", "columns", "count", "start"), TABLES, ids=[t[0] for t in TABLES])
def test_delimited_files(real_data, name, settings, first, columns, count, start):
    path, cells = real_data / name, []
    for file in path.iterdir() if path.is_dir() else [path]:
        lines = [line.decode("latin-1") for line in dict.fromkeys(lines_of(file)[first:]) if line.strip()]
        for row in csv.reader((line.rstrip(",") for line in lines), delimiter=";" if ";" in lines[0] else ","):
            cells += row[columns] if isinstance(columns, slice) else [cell for c in columns for cell in row[c : c + 1]]
    reading = read(path, **settings)
    assert_holds(reading, [float(cell.replace(",", ".")) for cell in cells if cell not in ("", "NA")])
    assert (len(reading.panel), " ".join(span(reading)[:2])) == (count, start)


def test_workbooks(real_data):
    import fastexcel

    path = real_data / "as_saved/airkorea_junggu_2017.xls"
    cells = fastexcel.read_excel(path).load_sheet(0, header_row=None, skip_rows=6, dtypes="string").to_polars()
    reading = read(path, target="pm2.5")
    assert_holds(reading, [float(cell) for cell in cells[:, 4] if cell and cell != "-"])
    assert span(reading) == ("hourly", "2017-01-01 01:00", "2017-03-01 01:00")
    path = real_data / "as_saved/AirQualityUCI.xlsx"
    reading = read(path)
    assert_holds(reading, fastexcel.read_excel(path).load_sheet(0).to_polars()[:, 2:].drop_nulls().to_numpy().ravel())
    assert span(reading) == ("hourly", "2004-03-10 18:00", "2005-04-04 15:00")


def test_json(real_data):
    for path in real_data.glob("as_saved/*.json"):
        items = json.loads(path.read_bytes())
        reading = read(path)
        assert_holds(reading, [item["views"] for item in (items["items"] if isinstance(items, dict) else items)])
        assert span(reading)[:2] == ("monthly", "2015-07-01")
    pages = read(real_data / "as_saved/wikimedia_api_per_article_items.json").panel.ids
    assert "Datenschutzrecht_de.wikipedia.org_all-access_user" in pages
    for path in real_data.glob("mcomp/*"):
        entries = json.loads(gzip.decompress(path.read_bytes())).values()
        assert_holds(read(path), [value for entry in entries for value in entry["x"] + entry["xx"]])


def test_tsf(real_data):
    paths = list(real_data.glob("*/*.tsf.gz"))
    assert len(paths) >= 10
    for path in paths:
        lines = [line for line in lines_of(path) if line.strip()]
        records = [line.split(b":") for line in lines[lines.index(b"@data") + 1 :]]
        reading = read(path)
        assert_holds(reading, [float(cell) for record in records for cell in record[-1].split(b",") if cell != b"?"])
        assert len(reading.panel) == len(records)
        assert f"@frequency {reading.panel.grid.name}".encode() in lines


@pytest.mark.parametrize("name", built_in_names())
def test_built_in_configs(real_data, name):
    config = load_config(name)
    panel = pipeline.read(Executor(), config)[0].panel
    expected = {"tourism-monthly": 366, "air-quality": 12, "beijing": 36, "simulated-wikipedia": 2000}
    assert len(panel) == expected.get(name, len(panel)) and panel.lengths.max() > 10 * config.horizon
    assert {key.partition("=")[0] for key in panel.past} == set(config.past)
    assert all(np.isfinite(values).mean() > 0.9 for values in panel.past.values())
