"""Quantiles and chances, calibrated on backtests."""
