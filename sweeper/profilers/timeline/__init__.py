"""This package holds a launch's single calls in order of time, and what follows from them."""
