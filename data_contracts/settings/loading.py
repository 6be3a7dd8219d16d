"""Finds the settings that a YAML file, a built-in name or a path to data stands for, and lays others over them."""

from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from nightcast.data_contracts import locations
from nightcast.data_contracts.errors import NightcastError, suggest
from nightcast.data_contracts.settings.config import Config, refuse_unused
from nightcast.data_contracts.settings.reading import exclusions_of

BUILT_IN = Path(__file__).parent.parent / "configs"
MAX_YAML_BYTES, MAX_YAML_DEPTH, MAX_YAML_ITEMS = 20_000_000, 20, 200_000
YAML_LOADER = yaml.CSafeLoader


def load_yaml(text: str | bytes) -> Any:
    """Aliases of aliases, or deep nesting, could make a few lines cost gigabytes. So its shape is checked first."""
    if len(text) > MAX_YAML_BYTES:
        raise yaml.YAMLError(f"it is past the limit of {MAX_YAML_BYTES:,} bytes.")
    count, sizes, opened = 0, dict[str | None, int](), []
    for event in yaml.parse(text, YAML_LOADER):
        count += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            sizes[event.anchor] = MAX_YAML_ITEMS  # While it is open, an alias of it has no end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = count - before
        if len(opened) > MAX_YAML_DEPTH or count > MAX_YAML_ITEMS:
            raise yaml.YAMLError(f"it is past the limit of {MAX_YAML_DEPTH} levels or {MAX_YAML_ITEMS:,} items.")
    return yaml.load(text, YAML_LOADER)


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.yaml"))


def load_config(source: str | PathLike[str], /, **overrides: Any) -> Config:
    return Config.parse(overridden(settings_of(source), overrides))


def job_config(source: str, overrides: Mapping[str, Any] | None, used: Collection[str], job: str) -> Config:
    """The config of a job that uses only some settings, and refuses others as overrides."""
    refuse_unused(overrides or {}, used, job)
    return load_config(source, **overrides or {})


def _name(file: str) -> str:
    return "".join(c if c.isalnum() or c in "_-" else "_" for c in file.split(".")[0]).lstrip("-")[:100] or "forecast"


def settings_of(source: str | PathLike[str]) -> dict[str, Any]:
    path, given = Path(source).expanduser(), str(source)
    if given in built_in_names() and not path.is_file():
        return {"name": given} | yaml.safe_load((BUILT_IN / f"{given}.yaml").read_bytes())
    if locations.is_address(given):
        return _anchored({"name": _name(locations.last_name(locations.hidden(given))), "data": given}, Path.cwd())
    if not path.exists():
        hint = "" if path.suffix else f" Nor is it a built-in config. {suggest(given, built_in_names())}"
        raise NightcastError(f"There is no file or folder {str(path.absolute())!r}; check the path.{hint}")
    name = _name(path.resolve().name)
    if path.suffix.lower() not in {".yaml", ".yml"}:
        return {"name": name, "data": str(path.resolve())}
    try:
        with path.open("rb") as file:
            settings = load_yaml(file.read(MAX_YAML_BYTES + 1))
    except yaml.YAMLError as error:
        raise NightcastError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict):
        raise NightcastError(f"{path} must hold settings as 'key: value' lines, such as 'horizon: 14'.")
    return {"name": name} | _anchored(settings, path.resolve().parent)


def overridden(settings: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Overrides that are None are ignored, and their relative paths start from the working folder."""
    given = _anchored({name: value for name, value in overrides.items() if value is not None}, Path.cwd())
    # Whoever names the models means those alone.
    replaced = {"extra_models"} if given.get("models") else set()
    replaced |= {"query"} if given.get("table") else set()
    return {name: value for name, value in settings.items() if name not in replaced} | given


def _anchored(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The settings with their relative paths made absolute from a folder."""

    def anchor(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [anchor(item) for item in value]
        if isinstance(value, dict):
            return _anchored(value, folder)
        if locations.is_address(value):
            return locations.anchored(value, folder)
        if isinstance(value, str | PathLike) and not str(value).startswith(locations.DATASET):
            return str(folder / Path(value).expanduser())
        return value

    paths = [name for name in ("data", "join", "out", "write", "expectations", "wikimedia") if name in settings]
    if isinstance(settings.get("pages"), str):  # Wikimedia's pages, unless they are listed in place.
        paths.append("pages")
    anchored = dict(settings) | {name: anchor(settings[name]) for name in paths}
    if "exclude" in settings:
        anchored["exclude"] = [
            anchor(one) if isinstance(one, str) else one for one in exclusions_of(settings["exclude"])
        ]
    return anchored
