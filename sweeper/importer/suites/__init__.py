"""This package reads the JSON of benchmark suites and tuners, whose axes become parameters."""
