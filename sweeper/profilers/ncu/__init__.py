"""This package runs and reads Nsight Compute (ncu), which reads the GPU's counters one kernel at a time."""

from sweeper.profilers.ncu.running import Ncu

__all__ = ["Ncu"]
