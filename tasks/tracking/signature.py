"""The columns that a logged model takes and gives."""

import re
from typing import Any

import polars as pl

from nightcast.data_contracts.schemas import forecast_schema
from nightcast.data_contracts.settings.reading import Inferred
from nightcast.tasks.ensemble.predictor import Predictor


def _is_text(label: str) -> bool:
    """Whether pandas would hold it as text, or should. Numbers, dates and booleans are let in as they are."""
    return bool(re.fullmatch(r"0\d+|.*[^\W\d].*", label)) and label.lower() not in ("true", "false")


def _inputs(found: Inferred | None) -> Any:
    """MLflow drops any column that a signature lacks, so a table that gains columns as it grows can have none.

    The reader takes times and numbers in many forms. But an id such as 001 must be declared, or a CSV's would be 1.
    """
    from mlflow.types.schema import AnyType, ColSpec, Schema

    if not (found and found.columns):
        return None
    parts = zip(*(name.split("/", len(found.id) - 1) for name in found.series), strict=False)
    text = [column for column, labels in zip(found.id, parts, strict=False) if any(map(_is_text, labels))]
    return Schema([ColSpec("string" if n in text else AnyType(), n, n in found.target) for n in found.columns])


def signature(predictor: Predictor) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types.schema import ColSpec, ParamSchema, ParamSpec, Schema

    config, kinds = predictor.config, {pl.String: "string", pl.Float64: "double", pl.Int64: "long"}
    columns = forecast_schema(predictor.grid, config.quantiles, config.thresholds).items()
    outputs = [
        ColSpec(kinds.get(type(kind), "datetime"), name, name in ("series_id", "time")) for name, kind in columns
    ]
    sums = ParamSchema([ParamSpec(name, "string", "") for name in ("by", "over")])
    return ModelSignature(_inputs(config.inferred), Schema(outputs), sums)
