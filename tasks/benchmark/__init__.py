"""Published protocols, each a configuration of the one backtester."""
