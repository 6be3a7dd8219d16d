"""The settings that say where and when a config runs."""

from pydantic import BaseModel, ConfigDict


class Operations(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
