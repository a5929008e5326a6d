"""This module says where ncu is found, for both running it and reading its reports."""

from sweeper.profilers.installation import Installation

INSTALLATION = Installation(
    program="ncu",
    hint="Install Nsight Compute, which comes with the CUDA toolkit, and put ncu on PATH.",
    folders=("opt/nvidia/nsight-compute/*", "NVIDIA Corporation/Nsight Compute */target/windows-desktop-win7-x64"),
    help_arguments=("--help",),
    behind_script=("../nsight-compute*/ncu", "/opt/nvidia/nsight-compute/*/ncu"),
)
