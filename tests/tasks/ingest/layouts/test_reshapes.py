"""Tables as offices, exchanges and meters publish them."""

import calendar

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from readings import SMALL, exact, long, read, refusal, saved, series, span, steps

MONTHS = list(calendar.month_abbr)[1:]


def table(header, *rows):
    return "\n".join(",".join("" if cell is None else str(cell) for cell in row) for row in (header, *rows)) + "\n"


@pytest.mark.parametrize(
    ("name", "count", "values", "total", "start"),
    [
        ("years_down_months_across.csv", 1, 48, 1512, ("monthly", "2020-01-01")),
        ("day_by_half_hour_clock.csv", 1, 192, 4800, ("30-minute", "2024-01-08 00:00")),
        ("day_by_half_hour_decimal.csv", 1, 192, 4800, ("30-minute", "2024-01-08 00:00")),
        ("entsoe_intervals_spring.csv", 1, 11, 286.5, ("hourly", "2021-03-27 21:00")),
        ("entsoe_intervals_autumn.csv", 1, 12, 312, ("hourly", "2021-10-30 21:00")),
        ("yfinance_three_header_rows.csv", 5, 50, 10642.5, ("business-daily", "2024-01-08")),
        ("eurostat_flags_legend.xlsx", 3, 14, 755, ("yearly", "2015-01-01")),
        ("trends_under_1.csv", 1, 12, 230.5, ("monthly", "2023-01-01")),
    ],
)
def test_publishers_layouts(name, count, values, total, start):
    reading = read(SMALL / name)
    found = [value for one in series(reading).values() for value in one]
    assert (len(reading.panel), len(found), sum(found), span(reading)[:2]) == (count, values, total, start)


def test_a_year_that_is_not_over_ends_at_its_last_value(tmp_path):
    rows = [2022, 1, "***", *range(3, 13), 9.9, 1], [2023, 1, 2, *["***"] * 12], ["Mean", *range(14)]
    reading = read(saved(tmp_path, "Anomalies\n" + table(["Year", *MONTHS, "J-D", "DJF"], *rows)))
    assert (series(reading), span(reading)[2]) == ({"value": [1, None, *range(3, 13), 1, 2]}, "2023-03-01")


def test_fiscal_years_run_into_the_next_calendar_year(tmp_path):
    header = ["Year", *MONTHS[3:], *MONTHS[:3]]
    reading = read(saved(tmp_path, table(header, ["2022-23", *range(12)], ["2023-24", *range(12, 24)])))
    assert (series(reading), span(reading)[1]) == ({"value": list(range(24))}, "2022-04-01")
    assert "2023-24" in refusal(saved(tmp_path, table(header, [2022, *range(12)], [2023, *range(12)])))


@pytest.mark.parametrize(
    "header",
    [
        [f"{hour:02}:00" for hour in range(1, 25)],
        [f"{hour % 24}:00" for hour in range(1, 25)],
        [f"{hour:02}:00-{hour + 1:02}:00" for hour in range(24)],
        [f"{hour % 12 or 12} {'AP'[hour // 12]}M" for hour in range(24)],
        [f"{hour % 12 or 12}:00-{hour % 12 + 1}:00{'AP'[(hour + 1) // 12 % 2]}M" for hour in range(24)],
        [f"HE{hour:02}" for hour in range(1, 25)],
        [f"{hour}시" for hour in range(1, 25)],
        list(range(1, 25)),
        list(range(24)),
    ],
    ids=lambda header: str(header[0]),
)
def test_a_days_hours_across_in_any_spelling(tmp_path, header):
    rows = ([meter, f"2024-01-0{day + 1}", *range(24 * day, 24 * day + 24), 99] for meter in (7, 8) for day in range(3))
    reading = read(saved(tmp_path, table(["Customer", "Date", *header, "Total"], *rows)))
    assert (series(reading), span(reading)[1]) == ({meter: list(range(72)) for meter in "78"}, "2024-01-01 00:00")


def test_a_meters_customer_names_its_series_even_when_its_readings_are_summed(tmp_path):
    header = ["Customer", "Postcode", "Kind", "date", *(f"{hour}:00" for hour in range(24))]
    rows = (
        [n, 2070 + n // 2, kind, f"2024-01-0{day}", *[n] * 24] for n in (1, 2, 3) for day in (1, 2) for kind in "CG"
    )
    found = series(read(saved(tmp_path, table(header, *rows)), frequency="daily", aggregate="sum"))
    assert found == {f"{n}/{kind}": [24 * n] * 2 for n in (1, 2, 3) for kind in "CG"}
    meters = long("2024-01-01T00", a=[1] * 48, b=[2] * 48).rename({"series_id": "customer_id"})
    assert series(read(meters, frequency="daily", aggregate="sum")) == {"a": [24, 24], "b": [48, 48]}


def test_weeks_across(tmp_path):
    rows = [2021, *range(52), None], [2022, *range(52, 104), None]
    reading = read(saved(tmp_path, table(["Year", *(f"Week {n}" for n in range(1, 54))], *rows)))
    assert (series(reading), span(reading)[:2]) == ({"value": list(range(104))}, ("weekly", "2021-01-04"))


def test_a_start_and_an_end_beside_the_date(tmp_path):
    rows = ([f"{day}.01.2024", f"{hour}:00", f"{hour + 1}:00", hour] for day in (13, 14) for hour in range(24))
    assert series(read(saved(tmp_path, table(["Datum", "Anfang", "Ende", "Last"], *rows)))) == {
        "Last": [*range(24)] * 2
    }


def test_days_of_the_month_across(tmp_path):
    rows = [2023, 1, *range(31)], [2023, 2, *range(31, 59), None, None, None], [2023, 3, *range(59, 90)]
    assert series(read(saved(tmp_path, table(["year", "month", *range(1, 32)], *rows)))) == {"value": list(range(90))}


@pytest.mark.parametrize(
    "time",
    [
        "2024-01-01 {0:02}:00 - 2024-01-01 {1:02}:00",
        "2024-01-01T{0:02}:00Z/2024-01-01T{1:02}:00Z",
        "2024-01-01,{0:02}:00-{1:02}:00",
    ],
)
def test_an_intervals_start_is_its_time(tmp_path, time):
    header = ["Date", "Time", "y"] if "," in time else ["Period", "y"]
    reading = read(saved(tmp_path, table(header, *([time.format(hour, hour + 1), hour] for hour in range(6)))))
    assert (series(reading), span(reading)[1]) == ({"y": list(range(6))}, "2024-01-01 00:00")


def test_stacked_headers_name_a_series_by_each_level_that_varies(tmp_path):
    levels = ["Price", "Close", "Close", "Open", "Open"], ["Ticker", "A", "B", "A", "B"], ["Date", *[None] * 4]
    found = series(read(saved(tmp_path, table(*levels, *([f"2024-01-0{day}", 1, 2, 3, 4] for day in (1, 2, 3))))))
    assert {name: values[0] for name, values in found.items()} == {"Close A": 1, "Close B": 2, "Open A": 3, "Open B": 4}


def test_a_hidden_sheet_and_a_legend_are_not_the_data(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        hidden, shown = book.add_worksheet("Old"), book.add_worksheet("New")
        for sheet, value in ((hidden, 1), (shown, 2)):
            rows = [["date", "units"], *([f"2024-01-0{day}", value] for day in range(1, 6)), [], ["p", "provisional"]]
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
        shown.activate()
        hidden.hide()
    assert series(read(tmp_path / "book.xlsx")) == {"units": [2] * 5}


def test_flags_void_the_values_that_are_not_good():
    rows = long(a=[1, 2, 3, 4]).with_columns(qc=pl.Series(["A", "x", None, " b"]), z=9.0, qz=pl.Series([1, 0, 0, 0]))
    assert series(read(rows, flag="QC", good=["a", "B"])) == {"a": [1, None, 3, 4]}
    both = read(rows, target=["y", "z"], flag=["qc", "qz"], good=["A", 0])
    assert series(both) == {"a/y": [1, None, 3, None], "a/z": [9, 9, 9]}


def test_future_rows_without_the_setting_are_refused():
    rows = long(a=[*range(20), *[None] * 7]).with_columns(price=np.arange(27) % 4)
    assert "--future 'price'" in refusal(rows)
    assert span(read(rows, until="2024-01-20"))[2] == span(read(rows, future="price"))[2] == "2024-01-21"


def test_machines_that_are_numbered_under_any_name(real_data):
    path = real_data / "operations/bitbrains_50vms.csv.gz"
    assert "--aggregate mean" in refusal(path, target="cpu_pct")
    panel = read(path, target="cpu_pct", frequency="5min", aggregate="mean", duplicates="mean").panel
    assert (len(panel), len(set(panel.ends)), panel.grid.name) == (50, 1, "5-minute")


def monthly_layouts(names, years, values):
    months = [f"{year}-{month:02}" for year in years for month in range(1, 13)]
    named, by_year = (
        list(zip(names, values, strict=True)),
        [[own[k : k + 12] for k in range(0, len(own), 12)] for own in values],
    )
    cells = [(name, month, value) for name, own in named for month, value in zip(months, own, strict=True)]
    yield table(["series_id", "time", "y"], *cells)
    yield table(["series_id", *months], *([name, *own] for name, own in named)) + "\n:,not available\n"
    yield table(["month", *names], *zip(months, *values, strict=True))
    yield table(
        ["Unit", *["EUR"] * len(names)],
        ["Name", *names],
        ["Month", *[None] * len(names)],
        *zip(months, *values, strict=True),
    )
    rows = (
        [name, year, *row, 0]
        for name, own in zip(names, by_year, strict=True)
        for year, row in zip(years, own, strict=True)
    )
    yield table(["store", "Year", *MONTHS, "Total"], *rows)
    rows = (
        [name, MONTHS[m], *(row[m] for row in own)] for name, own in zip(names, by_year, strict=True) for m in range(12)
    )
    yield table(["store", "Month", *years], *rows)
    above = [cell for year in years for cell in (year, *[None] * 11)]
    yield table([None, *above], ["store", *MONTHS * len(years)], *([name, *own] for name, own in named))


NUMBERS = st.one_of(st.integers(0, 9000), st.integers(10**8, 10**15), st.floats(0.001, 900, allow_subnormal=False))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(2, 4), st.integers(2, 3), st.integers(1950, 2020), st.data())
def test_a_known_panel_reads_back_equal_from_each_layout(tmp_path_factory, count, years, first, data):
    names, folder = ["north", "south", "west", "zone"][:count], tmp_path_factory.mktemp("layouts")
    values = [data.draw(st.lists(NUMBERS, min_size=12 * years, max_size=12 * years)) for _ in names]
    for text in monthly_layouts(names, range(first, first + years), values):
        reading = read(saved(folder, text), sentinels=False)
        assert (exact(reading), span(reading)[1]) == (dict(zip(names, values, strict=True)), f"{first}-01-01"), text


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(2, 4))
def test_known_counts_read_back_equal_from_a_log_and_from_days_with_hours_across(tmp_path_factory, seed, days):
    counts, folder = np.random.default_rng(seed).poisson(2, (2, 24 * days)), tmp_path_factory.mktemp("layouts")
    counts[:, [0, -1]] = 2
    hours = list(enumerate(steps("2024-01-01T00", 24 * days).astype("M8[m]")))
    log = (
        [name, time + 30] for name, own in zip("ab", counts, strict=True) for k, time in hours for _ in range(own[k])
    )
    across = (
        [name, str(hours[24 * d][1])[:10], *own[24 * d :][:24]]
        for name, own in zip("ab", counts, strict=True)
        for d in range(days)
    )
    expected = dict(zip("ab", counts.tolist(), strict=True))
    assert exact(read(saved(folder, table(["item", "time"], *log)), frequency="hourly", aggregate="count")) == expected
    assert exact(read(saved(folder, table(["item", "date", *(f"{h}:00" for h in range(24))], *across)))) == expected


def test_flagged_rows_are_not_counted():
    days = steps("2024-01-01", 3).repeat([3, 2, 2])
    orders = pl.DataFrame({"time": days, "status": ["paid", "void", "paid", "void", "void", "paid", "paid"]})
    counted = read(orders, frequency="daily", aggregate="count", flag="status", good=["paid"])
    assert list(series(counted).values()) == [[2, 0, 2]]


def test_a_days_min_is_no_minute(tmp_path):
    path = saved(tmp_path, "year,month,day,min,max\n2024,1,1,3.5,8\n2024,1,2,-1,4\n2024,1,3,2,6.5\n")
    assert series(read(path)) == {"min": [3.5, -1, 2], "max": [8, 4, 6.5]}
