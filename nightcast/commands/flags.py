"""A flag for each setting, derived from its definition."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, get_args, get_origin

import click
import yaml

from nightcast.data_contracts.locations import hidden
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.fields import default_of, placeholder_of
from nightcast.data_contracts.settings.loading import load_yaml

F = TypeVar("F", bound=Callable[..., Any])

STRUCTURED = ("models", "extra_models", "join", "exclude", "wikimedia")  # A value in braces is read as YAML.
OF_EARLIER_NIGHTS = {
    "name": "The name under which the nights ran, if it is not the config's",
    "out": "The folder with copies of the published files, if it is not the config's",
    "models": "The custom models that the earlier champion uses, if the config no longer names them",
}


def _structured(text: str) -> Any:
    try:
        return load_yaml(text) if text.startswith("{") else text
    except yaml.YAMLError:
        raise click.BadParameter(f"write {text!r} as {{key: value, key: value}}") from None


def _flag(name: str, meaning: str | None) -> Callable[[F], F]:
    field, word = Config.model_fields[name], name.replace("_", "-")
    repeats = get_origin(field.annotation) is tuple
    text = f"{meaning or field.description}." + (" May repeat." if repeats else "")
    if default_of(field) and not (meaning or field.is_required()):
        text += f" Default: {default_of(field)}."
    text = text.replace("`", "")
    if bool in (field.annotation, *get_args(field.annotation)):
        return click.option(f"--{word}/--no-{word}", name, default=None, help=text)
    kind = _structured if name in STRUCTURED else str
    return click.option(f"--{word}", name, type=kind, metavar=placeholder_of(field), multiple=repeats, help=text)


def setting_flags(names: Iterable[str], **meanings: str) -> Callable[[F], F]:
    """`meanings` replace the help of settings that mean something else to this command."""

    def add(command: F) -> F:
        for name in reversed(list(names)):
            command = _flag(name, meanings.get(name))(command)
        return command

    return add


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The settings whose flags were given. Their values are judged with the rest of the config."""
    found = {name: list(v) if isinstance(v, tuple) else v for name, v in flags.items() if v is not None and v != ()}
    return found | {name: _without_passwords(found[name]) for name in ("data", "join", "write") if name in found}


def _without_passwords(value: Any) -> Any:
    """Prefect keeps a flow's parameters."""
    if isinstance(value, dict):
        return {name: _without_passwords(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_passwords(item) for item in value]
    return hidden(value) if isinstance(value, str) else value
