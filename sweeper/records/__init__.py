"""This package reads a program's own table of results, for the key `records`. Start at `reading.py`."""
