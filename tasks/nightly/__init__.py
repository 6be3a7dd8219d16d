"""The steps of one night."""
