"""Stage 6: the report, one HTML file with no scripts and nothing to fetch, and the run's folder."""
