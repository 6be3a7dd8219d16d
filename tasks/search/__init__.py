"""Tunes one model's options."""
