"""Arranges the table as a user asks for it: as some of its columns, or as a grid of one metric."""
