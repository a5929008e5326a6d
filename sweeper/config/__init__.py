"""This package turns a file and its overrides into a validated `Campaign`."""
