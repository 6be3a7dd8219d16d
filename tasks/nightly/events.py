"""What people are told of."""

from collections.abc import Callable
from enum import StrEnum


class Event(StrEnum):
    FAILURE = "failure"
    MISSED = "night missed"
    LATE_DATA = "late data"
    UNKNOWN_PAGES = "unknown pages"
    TRAINING_FAILED = "training failed"
    TRAINING_FAILED_IN_PART = "training failed in part"
    WORSE_THAN_NAIVE = "worse than naive"
    ALERTS = "alerts"
    DRIFT = "drift"
    PROMOTION = "promotion"
    MLFLOW_BEHIND = "MLflow is behind"


Notify = Callable[[Event, str], list[str]]  # Tells people, and returns a sentence for each way that failed.
