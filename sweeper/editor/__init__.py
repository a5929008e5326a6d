"""Joins stores and edits them. Each change is made whole or not at all, and never under a running campaign."""
