"""The flows' parameters that stand for settings. Their schemas derive from the settings' own definition."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Annotated, Any, TypeVar, cast

from pydantic import TypeAdapter, WithJsonSchema

from nightcast.data_contracts.settings.config import OF_NIGHT, OF_PREDICT_TO_FILE, OF_RUN, OF_SEARCH, Config
from nightcast.data_contracts.settings.fields import default_of

F = TypeVar("F", bound=Callable[..., Any])

COMMON_READING = ("id", "time", "target", "frequency", "aggregate", "timezone", "holidays", "static", "past", "future")
COMMON = ("horizon", "preset", "metric", "quantiles", "totals", "time_limit", "name", "out", *COMMON_READING)


def _description(name: str) -> str:
    field = Config.model_fields[name]
    default = f" Default: {default_of(field)}." if default_of(field) and not field.is_required() else ""
    return f"{field.description}.{default}".replace("`", "")


def _choices(name: str) -> list[dict[str, Any]]:
    """The schemas of the forms that a setting may take, None among them."""
    field = Config.model_fields[name]
    kind: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
    schema = TypeAdapter(kind | None).json_schema()
    definitions = {f"#/$defs/{key}": value for key, value in schema.get("$defs", {}).items()}
    return [definitions.get(choice.get("$ref"), choice) for choice in schema["anyOf"]]


def _schema(names: Iterable[str]) -> WithJsonSchema:
    """No field has a default of its own, which a form would send, and so override the config's value."""
    fields = {name: {"title": name, "description": _description(name), "anyOf": _choices(name)} for name in names}
    return WithJsonSchema({"type": "object", "properties": fields})


RunOverrides = Annotated[dict[str, Any], _schema(OF_RUN)]
SearchOverrides = Annotated[dict[str, Any], _schema(OF_SEARCH)]
NightOverrides = Annotated[dict[str, Any], _schema(OF_NIGHT)]
PredictOverrides = Annotated[dict[str, Any], _schema(OF_PREDICT_TO_FILE)]


def _box(name: str) -> inspect.Parameter:
    """A setting in its first form alone, which Prefect draws as one box, list or menu that may be left empty."""
    schema = _choices(name)[0]
    if schema.get("type") == "array":
        schema = {"type": "array", "items": schema["items"].get("anyOf", [schema["items"]])[0]}

    kind = Annotated[Any, WithJsonSchema(schema | {"description": _description(name)})]
    return inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=kind)


def with_fields(names: Iterable[str]) -> Callable[[F], F]:
    """Give a flow a parameter for each of these settings, before its `settings`. The flow finds them among those."""
    boxes = {name: _box(name) for name in names}

    def add(function: F) -> F:
        own = list(inspect.signature(function).parameters.values())
        place = [parameter.name for parameter in own].index("settings")
        signature = inspect.signature(function).replace(parameters=[*own[:place], *boxes.values(), *own[place:]])

        @wraps(function)
        def with_boxes(*arguments: Any, **keywords: Any) -> Any:
            given = signature.bind(*arguments, **keywords).arguments
            filled = {name: value for name in boxes if (value := given.pop(name, None)) not in (None, "", [])}
            return function(**given | {"settings": (given.get("settings") or {}) | filled})

        vars(with_boxes)["__signature__"] = signature
        with_boxes.__annotations__ = {name: one.annotation for name, one in signature.parameters.items()}
        return cast(F, with_boxes)

    return add
