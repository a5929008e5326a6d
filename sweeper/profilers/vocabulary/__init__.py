"""This package gives each metric, signal and kernel one name, whichever tool measured it."""
