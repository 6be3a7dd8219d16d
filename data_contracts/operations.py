"""The settings that say where and when a config runs. docs/operations.md describes each key."""

from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator


class Wikimedia(BaseModel):
    """Daily page views from Wikimedia, in place of `data`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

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


class Operations(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    schedule: str = "0 4 * * *"
    wikimedia: Wikimedia | None = None
    dask: Annotated[int, Field(ge=1, le=256)] | Annotated[str, Field(pattern=r"^(tcp|tls)://\S+$")] | None = None
    notify: tuple[Annotated[str, Field(pattern=r"^[a-z0-9-]+/[a-z0-9-]+$")], ...] = ()

    max_delay: int | None = Field(None, ge=0)
    min_arrived: float = Field(0.5, ge=0, le=1)
    retire_after: int | None = Field(None, ge=1)

    full_every: int = Field(14, ge=1)
    full_on_drift: bool = True
    warm_effort: float = Field(0.15, gt=0, le=1)
    gate_steps: int | None = Field(None, ge=1)
    hold_nights: int = Field(3, ge=1)

    keep_nights: int = Field(14, ge=1)
    keep_champions: int = Field(5, ge=1)

    @field_validator("notify", mode="before")
    @classmethod
    def _one_block(cls, value: object) -> object:
        return () if value is None else (value,) if isinstance(value, str) else value
