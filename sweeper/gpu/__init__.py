"""This package knows the GPUs at hand, the limits of each architecture, and what a compiled kernel needs of them."""
