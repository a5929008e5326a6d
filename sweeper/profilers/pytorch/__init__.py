"""This package reads what PyTorch's profiler writes: its Chrome trace and its table. sweeper never runs that tool."""

from sweeper.profilers.pytorch.reading import PytorchReader

__all__ = ["PytorchReader"]
