"""These are the parts of the stand-in profiler, which `profiler.py` puts together.

It starts for every launch of most tests, and without the site module. So these modules import only the standard
library, and have plain classes, since `dataclasses` is slow to import.
"""
