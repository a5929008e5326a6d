"""Makes the wide table from a store's long rows, and picks rows and points from it."""
