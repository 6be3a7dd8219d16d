"""From paths to tables: finds files, unpacks and decodes them, and opens each format."""
