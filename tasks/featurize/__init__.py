"""Stage 3: what each series' history says of it at a cutoff."""
