"""This package follows each point and kernel over its runs, finds where it changed, and judges the latest run.

`series` builds a `History` from stores, by way of `runs`, `visits`, `confirmations` and `grouping`. `steps` and
`courses` find its steps and drifts, and `circumstances` finds what else changed there. `allowances` and `checks` judge
each series, and `gate` decides whether `--check` fails. `presentation` makes records and tables, and `story` and
`verdicts` make sentences.
"""
