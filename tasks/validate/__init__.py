"""Stage 2: profiles every cell of every series, and holds the profile to a contract."""

from nightcast.tasks.validate.contracts import Check, check, enforce
from nightcast.tasks.validate.profiles import profile_forecast, profile_input

__all__ = ["Check", "check", "enforce", "profile_forecast", "profile_input"]
