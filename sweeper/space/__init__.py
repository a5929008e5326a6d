"""This package holds the points of a campaign: their expressions, their enumeration, and the search among them."""
