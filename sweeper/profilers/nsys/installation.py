"""This module says where nsys is found, for both running it and reading its reports."""

from sweeper.profilers.installation import Installation

INSTALLATION = Installation(
    program="nsys",
    hint="Install Nsight Systems, which comes with the CUDA toolkit, and put nsys on PATH.",
    folders=("opt/nvidia/nsight-systems/*/bin", "NVIDIA Corporation/Nsight Systems */target-windows-x64"),
    help_arguments=("profile", "--help"),
    behind_script=("../nsight-systems*/bin/nsys", "/opt/nvidia/nsight-systems/*/bin/nsys"),
)
