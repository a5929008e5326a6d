"""This package follows each point and kernel over its runs, finds where it changed, and judges the latest run.

`series` builds a `History` from stores, by way of `runs`, `visits` and `grouping`. `steps` and `checks` are the
statistics, `gate` decides whether `--check` fails, and `presentation` makes records, tables and sentences.
"""
