"""Every digit is kept, though values are held as float32."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from readings import exact, long, read

import nightcast
from nightcast.cli import main
from nightcast.data_contracts.digits import Writer
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.nightly.additions import adding
from nightcast.tasks.nightly.store import Store
from nightcast.tasks.train.plan import make_plan

METER = list(range(123_456_789, 123_456_799))


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.lists(
        st.lists(st.floats(-1e30, 1e30) | st.sampled_from([0.3, 0.1 + 0.2, 99.9]), min_size=3, max_size=3), min_size=1
    )
)
def test_the_last_values_written_come_back_exactly(writes):
    writer, cells = Writer(np.zeros(3, np.float32)), np.arange(3)
    for values in writes:
        writer.write(cells, np.array(values))
    assert writer.digits().restore(writer.buffer, cells).tolist() == writes[-1]


def test_ordinary_values_cost_four_bytes_beside_a_large_series():
    panel = read(long(counts=range(1000), prices=np.arange(1000) / 100, meter=METER)).panel
    assert panel.values.dtype == np.float32 and 0 < len(panel.digits.cells) <= len(METER)


@pytest.mark.parametrize("wide", [False, True])
def test_an_export_has_every_digit(tmp_path, wide):
    rows = long(a=METER, b=[0.1, 1234567.891, *range(8)]).with_columns(pl.col("time").dt.date())
    (rows.pivot("time", index="series_id") if wide else rows).write_csv(tmp_path / "in.csv")
    assert main(["inspect", str(tmp_path / "in.csv"), "--holidays", "DE", "--to", str(tmp_path / "out.csv")]) == 0
    assert pl.read_csv(tmp_path / "out.csv", try_parse_dates=True).equals(rows)


def test_the_store_has_every_digit_and_sees_a_revision_by_one(tmp_path):
    store, revised = Store(tmp_path), [*METER[:3], METER[3] + 1, *METER[4:]]
    for values in (METER[:8], revised):
        with adding(store, read(long(a=values))) as draft:
            version = draft.version
    assert (version.changes["new"], version.changes["revised"]) == (2, 1)
    assert [exact(version.reading(store.rebuild(number)))["a"] for number in (1, 2)] == [METER[:8], revised]


def test_a_panel_from_a_matrix_has_every_digit_and_the_digest_of_the_same_rows():
    reading = read(long("1970-01-01", a=METER))
    same, other = (Panel.from_matrix(reading.panel.grid, ["a"], np.array([METER], float) + more) for more in (0, 1e-3))
    assert reading.panel.digest() == same.digest() != other.digest()


def test_a_limit_is_judged_to_the_digit():
    read(long(a=METER), maximum=METER[-1])
    with pytest.raises(nightcast.ContractError, match="as high as 123456798"):
        read(long(a=METER), maximum=METER[-2])


@pytest.mark.parametrize("preset", ["instant", "fast"])
def test_a_large_meter_is_forecast_to_the_unit(preset, tmp_path):
    readings = 123_456_789 + np.cumsum(np.random.default_rng(0).poisson(5, (5, 414)), axis=1)
    rows, threshold = long(**{f"m{n}": one[:400] for n, one in enumerate(readings)}), int(readings[0, 399]) + 36
    forecaster = nightcast.fit(rows, 14, preset=preset, thresholds=[threshold], out=tmp_path / "run")
    table, truth = forecaster.predict(), readings[:, 400:].ravel()
    assert np.abs(table["forecast"].to_numpy() - truth)[::14].mean() < 3
    assert ((table["q10"].to_numpy() <= truth) & (truth <= table["q90"].to_numpy())).mean() > 0.5
    assert table[0, f"p_above_{threshold}"] < 0.1 < 0.9 < table[13, f"p_above_{threshold}"]
    backtest = pl.read_parquet(tmp_path / "run/backtest.parquet")
    assert backtest.join(rows, on=["series_id", "time"]).select((pl.col("y") == pl.col("y_right")).all()).item()
    assert forecaster.leaderboard.filter(model="ensemble")["smape"].item() < 1e-4
    assert forecaster.predict(rows, maximum=int(readings[:, 399].max()))["q90"].max() == readings[:, 399].max()


def test_a_meters_base_owes_nothing_to_the_folds():
    readings = 123_456_789 + 5 * np.arange(200)
    config, bases = Config.parse({"horizon": 7, "preset": "instant"}), []
    for last in (readings[-1], 0):
        panel = read(long(a=[*readings[:-1], last])).panel
        bases.append(make_plan(panel, config).sample(panel).base.tolist())
    assert bases == [[123_456_794]] * 2
