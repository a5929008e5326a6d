"""This package adds the files that profilers, benchmark suites and tuners wrote to a store."""
