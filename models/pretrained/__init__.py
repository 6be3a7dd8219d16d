"""Models that have learnt from other data, and forecast without training."""
