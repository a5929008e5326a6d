"""Each point and kernel over its runs, and where it changed."""
