"""Forecasting itself. It knows nothing of Prefect, MLflow or tables."""
