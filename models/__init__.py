"""Forecasting itself. Needs only NumPy and PyTorch."""
