"""This package compares two answers, each of which is a file, a piece at a time so that their size does not matter."""
