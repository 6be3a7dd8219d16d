"""Prefect wiring. Importing it applies the settings that Prefect and MLflow read at their own import."""

from nightcast.tasks.environment import configure

configure()
