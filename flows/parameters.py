"""The flows' parameter `settings`, whose schema derives from the settings' own definition."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import TypeAdapter, WithJsonSchema

from nightcast.data_contracts.settings.config import OF_NIGHT, OF_RUN, OF_SEARCH, READING, Config
from nightcast.data_contracts.settings.fields import default_of


def _field_schema(name: str) -> dict[str, Any]:
    """No field has a default of its own, which a form would send, and so override the config's value."""
    field = Config.model_fields[name]
    kind: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
    schema = TypeAdapter(kind | None).json_schema()
    definitions = {f"#/$defs/{key}": value for key, value in schema.get("$defs", {}).items()}
    choices = [definitions.get(choice.get("$ref"), choice) for choice in schema["anyOf"]]
    default = f" Default: {default_of(field)}." if default_of(field) and not field.is_required() else ""
    return {"title": name, "description": f"{field.description}.{default}", "anyOf": choices}


def _schema(names: Iterable[str]) -> WithJsonSchema:
    return WithJsonSchema({"type": "object", "properties": {name: _field_schema(name) for name in names}})


RunOverrides = Annotated[dict[str, Any], _schema(OF_RUN)]
SearchOverrides = Annotated[dict[str, Any], _schema(OF_SEARCH)]
NightOverrides = Annotated[dict[str, Any], _schema(OF_NIGHT)]
ReadingOverrides = Annotated[dict[str, Any], _schema(READING)]
