"""The settings that say where and when a config runs. None of them is part of a trained model."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from nightcast.data_contracts.locations import is_address
from nightcast.data_contracts.settings.fields import Location, Settings, Text, one_or_several, setting

Workers = Annotated[int, Field(ge=1, le=256)]
Scheduler = Annotated[str, Field(pattern=r"^(tcp|tls)://\S+$")]
Block = Annotated[str, Field(pattern=r"^[a-z0-9-]+/[a-z0-9-]+$")]


class RunSettings(Settings):
    name: str = setting(
        "forecast",
        "NAME",
        "Names the run's folder, its MLflow experiment and its nightly state. A file's own name takes the place of "
        "the default",
        pattern=r"^\w[\w .+-]*$",
        max_length=100,
    )
    out: Text = setting(
        None, "DIR", "The folder for the results; of a night, for copies of them", "a new folder under `runs`"
    )
    write: Location | None = setting(
        None, "PLACE", "Also write the forecast to this .xlsx, .csv or .parquet file, s3:// address or database"
    )
    write_table: str = setting(
        "forecast", "NAME", "The database's table whose rows the forecast replaces", min_length=1
    )
    dask: Workers | Scheduler | None = setting(
        None,
        "WORKERS",
        "Spreads the work over so many local workers, or over a cluster at a `tcp://` or `tls://` address",
    )

    @model_validator(mode="after")
    def _local_folder(self) -> Self:
        if is_address(self.out):
            raise ValueError("`out` is a folder on this machine. For S3 or a database, give its address as `write`")
        return self


class Wikimedia(Settings):
    """Daily page views from Wikimedia, in place of `data`."""

    pages: str | tuple[str, ...]  # Names such as Seoul_en.wikipedia.org_all-access_user, or a file with one a line.
    contact: str
    via: Literal["api", "dumps"] = "api"
    since: date | None = Field(None, ge=date(2015, 7, 1))
    reread_days: int = Field(7, ge=0, le=28)
    requests_per_minute: float = Field(180, gt=0)
    url: str | None = Field(None, pattern=r"^https?://\S+$")

    @field_validator("contact")
    @classmethod
    def _reachable(cls, value: str) -> str:
        if not (value.isascii() and value.isprintable() and ("@" in value or "://" in value)):
            raise ValueError("give your own e-mail address or web page, in ASCII, so that Wikimedia can reach you")
        return value


class NightlySettings(Settings):
    schedule: str = setting(
        "0 4 * * *", "CRON", "When `nightcast up` starts a night, in the config's `timezone` or else in UTC"
    )
    deadline: float | None = setting(
        None,
        "MINUTES",
        "How long after it is due a night must have finished, or else count as missed",
        "three hours, or the time to the next night if that is shorter",
        gt=0,
        le=1e6,
    )
    wikimedia: Wikimedia | None = setting(None, "{KEY: VALUE}", "Page views from Wikimedia, in place of `data`")
    notify: Annotated[tuple[Block, ...], BeforeValidator(one_or_several, list[str] | str)] = setting(
        (), "BLOCK", "Prefect's notification blocks to tell, such as `slack-webhook/ops`"
    )

    max_delay: int | None = setting(
        None,
        "STEPS",
        "Steps that may be overdue before the data is stale. Integer time is never stale",
        "2 days, or 1 step if that is longer",
        ge=0,
    )
    weeks_end: bool | None = setting(
        None, "", "Whether each week is named for its last day, and so is over on the day after", "inferred"
    )
    min_arrived: float = setting(
        0.5, "SHARE", "A step has arrived once this share of the usual number of series has a value", ge=0, le=1
    )
    retire_after: int | None = setting(
        None, "STEPS", "Steps without a value after which a series is dead", "14 days, and at least 6 steps", ge=1
    )
    alert_at: float = setting(
        5, "NUMBER", "How many of its forecast's standard deviations an actual must be off by to raise an alert", gt=0
    )

    full_every: int = setting(14, "NIGHTS", "Nights between full retrains", ge=1)
    full_on_drift: bool = setting(True, "", "Whether drift causes a full retrain")
    warm_effort: float = setting(
        0.15, "SHARE", "A warm night's training steps, as a share of a network's first training", gt=0, le=1
    )
    gate_steps: int | None = setting(
        None,
        "STEPS",
        "The last steps, which are kept from training for the gate",
        "7 days, and at most a tenth of the history",
        ge=1,
    )
    hold_nights: int = setting(3, "NIGHTS", "Nights without a challenger after a rollback", ge=1)

    keep_nights: int = setting(14, "NIGHTS", "Nights whose forecasts and models are kept", ge=1)
    keep_champions: int = setting(5, "COUNT", "Earlier champions that `rollback` can reach", ge=1)

    @field_validator("schedule")
    @classmethod
    def _cron_line(cls, value: str) -> str:
        from croniter import croniter  # Few commands need it.

        if not croniter.is_valid(value, strict=True):
            raise ValueError("give a cron line, such as '0 4 * * *'")
        return value
