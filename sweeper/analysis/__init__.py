"""Turns stored rows into what users read: tables, rankings, comparisons, histories and explanations."""
