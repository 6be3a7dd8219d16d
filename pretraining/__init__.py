"""The simulator and the recipe behind the weights in `models/pretrained/`, and their validation on real data."""
