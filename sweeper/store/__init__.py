"""A store is the folder of a campaign's results. Only this package knows its layout.

docs/reference/store.md specifies that layout.
"""
