"""The settings that say how to read a user's data."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict


class Source(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    data: str | None = None
    id: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    target: tuple[str, ...] = ()

    @staticmethod
    def anchored(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
        """A config file's settings, with its relative paths made absolute from its folder."""
        if isinstance(settings.get("data"), str):
            return settings | {"data": str(folder / Path(settings["data"]).expanduser())}
        return settings
