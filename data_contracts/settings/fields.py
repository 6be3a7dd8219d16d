"""How a setting is declared, and the forms in which people write one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.fields import FieldInfo

from nightcast.data_contracts.locations import hidden


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


def setting(default: Any, placeholder: str, meaning: str, unset: str = "", **limits: Any) -> Any:
    """`placeholder` stands for the value in a flag's help. `unset` says in words what happens without the setting."""
    return Field(default, description=meaning, json_schema_extra={"placeholder": placeholder, "unset": unset}, **limits)


def _declared(field: FieldInfo) -> Mapping[str, Any]:
    return field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}


def placeholder_of(field: FieldInfo) -> str:
    return _declared(field).get("placeholder", "")


def default_of(field: FieldInfo) -> str:
    """The default as people read it; empty if there is none."""
    if field.is_required():
        return "required"
    if field.default is None or field.default == ():
        return _declared(field).get("unset", "")
    values = field.default if isinstance(field.default, tuple) else (field.default,)
    return ", ".join(str(value).lower() if isinstance(value, bool) else str(value) for value in values)


def one_or_several(value: object) -> object:
    if value is None:
        return ()
    return (value,) if isinstance(value, str | int | float | dict | Path) else value


def comma_separated(value: object) -> object:
    """One item or several, where each text may itself be a list such as "a,b"."""
    items = one_or_several(value)
    if not isinstance(items, list | tuple):
        return items
    parts = [part for item in items for part in (item.split(",") if isinstance(item, str) else [item])]
    return [part for part in parts if not isinstance(part, str) or part.strip()]


def any_case(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _as_text(value: object) -> object:
    return None if value is None else str(value)


Texts = Annotated[tuple[str, ...], BeforeValidator(one_or_several, list[str | float] | str | float)]
Location = Annotated[str, BeforeValidator(_as_text, str), AfterValidator(hidden)]
Text = Annotated[str | None, BeforeValidator(_as_text, str | int | None)]  # Also from a path, a date or a year.
