"""This package makes one launch at a time: it builds the command, runs it, reads what it left, and judges it."""
