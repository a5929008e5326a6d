"""This package lets a run reuse the launches that format 1 stored, which have no key and no observed dependencies."""
