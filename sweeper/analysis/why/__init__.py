"""This package says what holds a kernel back, and why one point beats another, for `show`, `explain` and the report.

`signals` and `evidence` turn stored metrics into signals, `rules` weighs the `causes` from those, and `kernels` hands
out the result. `explain` and `effects` make records of it, `noise` says which differences are real, and `sentences` and
`findings` put it all into words.
"""
