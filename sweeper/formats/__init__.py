"""This package writes results in the formats that other programs read, with one module for each format."""
