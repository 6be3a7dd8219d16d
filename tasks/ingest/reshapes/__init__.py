"""Steps that each take a table and give a plainer one. A step that does not apply gives its table back."""
