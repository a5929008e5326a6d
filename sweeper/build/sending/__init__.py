"""This package works out what a Python function needs in another process, and whether it has changed."""
