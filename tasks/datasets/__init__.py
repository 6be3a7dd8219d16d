"""Public data: downloads, Wikimedia's page views, page names and Kaggle submissions."""
