"""This package runs and reads Nsight Systems (nsys), which times kernels and needs no rights to the counters."""

from sweeper.profilers.nsys.running import Nsys

__all__ = ["Nsys"]
