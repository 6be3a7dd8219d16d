"""The script that MLflow stores and runs in place of a pickled model."""

from typing import Any

import mlflow
import pandas as pd

import nightcast


class Refusal(mlflow.MlflowException, nightcast.NightcastError):
    """MLflow's server passes on the reason only for an error of its own kind."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, mlflow.protos.databricks_pb2.INVALID_PARAMETER_VALUE)


class Pyfunc(mlflow.pyfunc.PythonModel):
    """Takes a pandas table of history, laid out as for training. Returns its forecast, or sums `by` and `over`."""

    def load_context(self, context: Any) -> None:
        self.forecaster = nightcast.load(context.artifacts["model"], (context.model_config or {}).get("models", ()))

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        try:
            sums = {name: value for name, value in (params or {}).items() if value}
            table = self.forecaster.predict(self._with_whole_ids(model_input), **sums).to_pandas()
        except nightcast.NightcastError as error:
            raise Refusal(str(error)) from error
        # JSON has no NaN, so a column with a gap holds None.
        gapped = {name: table[name].astype(object) for name in table if table[name].hasnans}
        return table.assign(**{name: column.where(column.notna(), None) for name, column in gapped.items()})

    def _with_whole_ids(self, table: pd.DataFrame) -> pd.DataFrame:
        """Where no signature says that a column is text, MLflow reads a CSV's id 001 as the number 1."""
        found = self.forecaster.config.inferred
        padded = [name for name in found.series if name.isdecimal() and name != str(int(name))] if found else []
        if not (found and padded and len(found.id) == 1 and found.id[0] in table):
            return table
        ids = table[found.id[0]]
        if not pd.api.types.is_integer_dtype(ids):
            return table
        if len(set(map(len, found.series))) > 1:
            raise Refusal(f"Ids such as {padded[0]!r} have come as numbers. Send them as text, in JSON or Parquet.")
        return table.assign(**{found.id[0]: ids.astype(str).str.zfill(len(padded[0]))})


mlflow.models.set_model(Pyfunc())
