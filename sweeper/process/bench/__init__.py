"""This package is `sweeper.bench`, which times one call of a function many times."""
