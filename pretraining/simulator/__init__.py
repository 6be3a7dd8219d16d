"""Simulated series to pretrain on, made from random numbers alone. `mixture.simulate` draws a batch."""
