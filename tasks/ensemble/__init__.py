"""Stage 5: weighs the models, calibrates their errors, and forecasts with the result."""
