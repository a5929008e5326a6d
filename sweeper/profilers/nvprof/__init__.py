"""This package runs and reads nvprof, NVIDIA's profiler for GPUs before compute capability 8.0."""

from sweeper.profilers.nvprof.running import Nvprof

__all__ = ["Nvprof"]
