"""This package reads the command-line profiler that CUDA_PROFILE=1 turned on. sweeper never runs that tool."""

from sweeper.profilers.legacy.reading import LegacyReader

__all__ = ["LegacyReader"]
