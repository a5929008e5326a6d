"""This package reads text as people save it, in any encoding and locale, and writes values for people to read."""
