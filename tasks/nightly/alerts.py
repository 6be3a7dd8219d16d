"""The actuals that fell far outside the interval of the last forecast before them, among all series."""

from pathlib import Path
from statistics import NormalDist

import numpy as np
import polars as pl

from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import id_table, time_column, with_labels
from nightcast.data_contracts.settings.config import Config
from nightcast.models.arrays import row_median
from nightcast.tasks.nightly.clock import steps_in
from nightcast.tasks.nightly.disk import numbered, root_of
from nightcast.tasks.nightly.intake import Intake, store_of
from nightcast.tasks.nightly.ledger import Alert, Ledger, Night
from nightcast.tasks.report.run_folder import FORECAST
from nightcast.tasks.storage.tables import scan

FILE = "alerts.parquet"
NIGHTS = 7  # A value that comes later than this is not judged.
RECENT_DAYS = 28
ZERO_AT = 3  # Deviations, for a fall to zero in a series that has had none lately.
USUAL_ZEROS = 0.1  # Where more of the same weekdays or hours were zero lately, another is no news.
ROWS_AT_ONCE = 20_000
SHOWN = 20
COLUMNS = ("series_id", "time", "kind", "actual", "forecast", "low", "high", "miss", "deviations")


def with_interval(forecast: pl.LazyFrame) -> pl.LazyFrame | None:
    """The outermost quantiles as `low` and `high`, with their normal scores. A lone one pairs with `forecast`."""
    levels = {float(name[1:]) / 100: name for name in forecast.collect_schema() if name.startswith("q")}
    levels = levels if len(levels) > 1 else {0.5: "forecast"} | levels
    if len(levels) < 2:
        return None
    scores = {side: NormalDist().inv_cdf(level) for side, level in (("z_low", min(levels)), ("z_high", max(levels)))}
    return forecast.select("series_id", "time", "forecast", low=levels[min(levels)], high=levels[max(levels)], **scores)


def _usual_size(values: np.ndarray) -> np.ndarray:
    """Of those that are not zero. A median, or one spike would hide the next month's alerts."""
    return np.nan_to_num(row_median(np.where(values == 0, np.nan, np.abs(values))))


def _deviations(rows: pl.DataFrame, recent: np.ndarray) -> np.ndarray:
    """How far each actual lies from the middle of its interval, in that interval's own standard deviations.

    A series that is never negative is judged by its logs, since its surprises are proportional. An interval counts as
    no narrower than the chance variation of a count, or than a part of the series' usual change.
    """
    actual, low, high, z_low, z_high = (rows[name].to_numpy() for name in ("actual", "low", "high", "z_low", "z_high"))
    level, change = _usual_size(recent), _usual_size(np.diff(recent, axis=1))
    is_count = ~(np.floor(recent) < recent).any(axis=1) & (np.floor(actual) == actual)
    is_logged = ~(recent < 0).any(axis=1) & (np.minimum(actual, low) >= 0)
    middle = np.abs(low + high) / 2
    shift = np.where(is_count, 1, 0) + 0.05 * np.maximum(level, middle) + 1e-12

    def scaled(values: np.ndarray) -> np.ndarray:
        return np.where(is_logged, np.log(np.abs(values) + shift), values)

    noise = np.where(is_count & is_logged, np.sqrt(np.minimum(middle, 100) + 1), 0)
    least = np.maximum(np.maximum(noise, change / 3), 1e-6 * middle + 1e-12)
    spread = (scaled(high) - scaled(low)) / (z_high - z_low)
    centre = scaled(low) - z_low * spread
    return (scaled(actual) - centre) / np.maximum(spread, scaled(middle + least) - scaled(middle))


def judge(rows: pl.DataFrame, panel: Panel, limit: float) -> pl.DataFrame:
    """The alerts among actuals with their intervals, largest miss first. Each has its `row` and `position`."""
    actual, width = pl.col("actual"), min(steps_in(panel.grid, RECENT_DAYS, RECENT_DAYS), 1000)
    outside = rows.drop_nulls().filter((actual < pl.col("low")) | (actual > pl.col("high")))
    parts, season = [], min(panel.grid.seasons[0], width)
    for part in outside.iter_slices(ROWS_AT_ONCE) if len(outside) else [outside]:
        recent = panel.exact_window(part["row"].to_numpy(), part["position"].to_numpy() - width, width)
        zeros = {"zeros": (recent <= 0).mean(axis=1), "zeros_in_phase": (recent[:, -season::-season] == 0).mean(axis=1)}
        parts.append(part.with_columns(deviations=_deviations(part, recent), **zeros))
    deviations = pl.col("deviations")
    fell_to_zero = (actual == 0) & (pl.col("zeros") == 0) & (deviations < -min(ZERO_AT, limit))
    is_usual_zero = (actual == 0) & (pl.col("zeros_in_phase") > USUAL_ZEROS)
    kind = pl.when(deviations > 0).then(pl.lit("high")).when(actual == 0).then(pl.lit("zero")).otherwise(pl.lit("low"))
    found = pl.concat(parts).filter(fell_to_zero | (deviations.abs() > limit) & ~is_usual_zero)
    found = found.with_columns(deviations.round(1), kind=kind, miss=actual - pl.col("forecast"))
    return found.sort(-pl.col("miss").abs(), "series_id", "time")


def _folder(config: Config, night: Night) -> Path:
    return numbered(root_of(config.name) / "forecasts", night.number)


def _arrived(config: Config, intake: Intake, since: int, first: int) -> pl.DataFrame:
    """The values from position `first` on that came or changed after the store's version `since`."""
    store, panel = store_of(config), intake.panel
    changed = [store.changed_cells(number) for number in store.lineage(intake.version.number, since)]
    cells = pl.concat([pl.LazyFrame(schema=store.changed_cells(1).collect_schema()), *changed])
    cells = cells.filter(pl.col("position") >= first).select("series_id", "position").unique()
    rows = pl.LazyFrame({"series_id": panel.ids.tolist(), "row": np.arange(len(panel))})
    table = cells.join(rows, on="series_id").collect()
    positions = table["position"].to_numpy()
    actuals = panel.exact_window(table["row"].to_numpy(), positions, 1)[:, 0]
    return table.with_columns(time_column(panel.grid, positions), actual=actuals).drop_nans("actual")


def find_alerts(config: Config, ledger: Ledger, intake: Intake) -> tuple[pl.DataFrame, int]:
    """Tonight's alerts, and how many actuals were judged. A value that is revised is not listed twice."""
    recent = ledger.regular[-NIGHTS - config.gap :][::-1]
    kept = [night for night in recent if _folder(config, night).exists()]
    first = min((night.end for night in kept), default=intake.end) if intake.version.aligned else -(2**62)
    waiting = _arrived(config, intake, max((night.version for night in recent), default=intake.version.number), first)
    for night in kept:
        if (earlier := _folder(config, night) / FILE).exists():
            waiting = waiting.join(pl.read_parquet(earlier, glob=False), on=["series_id", "time"], how="anti")
    numbers = dict.fromkeys(("forecast", "low", "high", "z_low", "z_high"), pl.lit(None, pl.Float64))
    judged = [waiting.clear().with_columns(**numbers)]
    for night in kept:
        forecast = with_interval(scan(_folder(config, night) / FORECAST))
        if forecast is not None and len(waiting):
            near = forecast.filter(pl.col("time") <= waiting["time"].max())
            judged.append(waiting.lazy().join(near, on=["series_id", "time"]).collect())
            waiting = waiting.join(judged[-1], on=["series_id", "time"], how="anti")
    rows = pl.concat(judged)
    alerts = judge(rows, intake.panel, config.alert_at)
    labelled = with_labels(alerts.select(*COLUMNS, "position"), id_table(intake.panel.labels), alerts["row"].to_numpy())
    return labelled, len(rows.drop_nulls())


def leading(alerts: pl.DataFrame, panel: Panel) -> list[Alert]:
    """The largest alert of each of the first series, for the ledger."""
    rows = alerts.unique("series_id", keep="first", maintain_order=True).head(SHOWN).iter_rows(named=True)
    return [Alert.model_validate(row | {"time": panel.grid.label(row["position"])}) for row in rows]
