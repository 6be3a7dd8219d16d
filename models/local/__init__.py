"""Rules that forecast each series from its own history alone."""
