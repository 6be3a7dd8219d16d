"""Boosted trees that correct the pretrained network from covariates and the calendar."""
