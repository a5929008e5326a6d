"""This package starts, watches and ends process trees, and holds the process that calls a Python function."""
