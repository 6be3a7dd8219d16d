"""Each setting, defined once. Flags, deployment parameters and the settings page derive from these models."""
