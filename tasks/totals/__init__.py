"""Sums across series and over time: their histories, their joint paths, their backtest and their tables."""
