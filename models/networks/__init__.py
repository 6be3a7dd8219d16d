"""One file per network. Each registers itself by name."""
