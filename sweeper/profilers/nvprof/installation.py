"""This module says where nvprof is found, for both running it and reading its reports."""

from sweeper.profilers.installation import Installation

INSTALLATION = Installation(
    program="nvprof",
    hint="Install a CUDA toolkit up to version 12, and put nvprof on PATH.",
)
