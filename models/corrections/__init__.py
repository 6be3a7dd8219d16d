"""The pretrained network, corrected from covariates and the calendar by what a panel's own past shows."""
