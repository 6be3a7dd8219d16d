"""Which columns say what, when and how much, and a reader for each shape of table."""
