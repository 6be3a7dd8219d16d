"""Checks data and forecasts against the contracts."""
