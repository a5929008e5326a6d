"""Scores points by the objective, and finds the winners, the ties and the speedups."""
