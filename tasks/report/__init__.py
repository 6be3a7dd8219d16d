"""Stage 6: the report, one HTML file with nothing to fetch, and the run's folder."""
