"""Prefect wiring. Importing it applies the settings that Prefect and MLflow read at their own import."""

import logging

from nightcast.tasks.storage.environment import configure

configure()
logging.getLogger("nightcast").setLevel(logging.INFO)
