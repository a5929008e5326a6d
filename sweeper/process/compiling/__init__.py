"""This package runs in the process that calls a campaign's `static` function. Only that process imports Triton."""
