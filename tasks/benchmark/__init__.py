"""Published protocols, as configurations of the backtester."""
