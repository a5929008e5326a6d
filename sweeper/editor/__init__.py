"""This package joins stores and edits them. A change is made whole or not at all, and never while one is in use."""
