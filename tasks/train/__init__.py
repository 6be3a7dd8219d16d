"""Stage 4: plans the folds and the models, and takes each model through them."""
