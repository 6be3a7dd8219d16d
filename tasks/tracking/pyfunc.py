"""The script that MLflow stores and runs in place of a pickled model."""

from typing import Any

import mlflow
import pandas as pd

import nightcast


class Pyfunc(mlflow.pyfunc.PythonModel):
    """Takes a pandas table of history, laid out as for training, and returns the forecast table."""

    def load_context(self, context: Any) -> None:
        self.forecaster = nightcast.load(context.artifacts["model"], context.model_config["models"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return self.forecaster.predict(model_input).to_pandas()


mlflow.models.set_model(Pyfunc())
