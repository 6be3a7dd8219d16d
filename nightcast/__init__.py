"""Forecasts many time series every night."""
