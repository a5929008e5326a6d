"""This package is the command line. Each command parses its options, calls one function and prints the answer."""

from sweeper.cli.entry_point import main

__all__ = ["main"]
