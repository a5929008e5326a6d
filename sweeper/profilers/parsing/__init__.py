"""This package holds what the tools' parsers share: lines, columns, units, SQLite exports and running sums."""
