"""Folds, metrics, and the one backtester."""
