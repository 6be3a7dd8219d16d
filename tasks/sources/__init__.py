"""Where each night's new data comes from."""
