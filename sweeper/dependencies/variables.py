"""These rules say which variables of sweeper's own environment a result depends on."""

import os
import re
from collections.abc import Collection

from sweeper.config.secrets import is_secret_name
from sweeper.hashing import digest

# These count for every launch and build, since many libraries search the environment without asking for a name.
STEERING_PREFIXES = (
    *("CUDA_", "CUBLAS", "CUDNN_", "CUFFT_", "CUSPARSE", "CUSOLVER", "CUTLASS_", "NVCC_", "NVIDIA_TF32_", "NV_"),
    *("NCCL_", "NVSHMEM_", "UCX_", "FI_", "OMPI_MCA_", "I_MPI_", "MPICH_", "MV2_"),
    *("OMP_", "GOMP_", "KMP_", "ACC_", "NVCOMPILER_", "PGI_", "MKL_", "OPENBLAS_", "KOKKOS_"),
    *("TORCH", "PYTORCH_", "TRITON_", "CUPY_", "NUMBA_", "XLA_", "JAX_", "TF_", "CMAKE_", "MALLOC_"),
)
STEERING_NAMES = (
    *("CC", "CXX", "FC", "NVCC", "CUDACXX", "CUDAHOSTCXX", "CUDAARCHS"),
    *("CFLAGS", "CXXFLAGS", "CPPFLAGS", "FFLAGS", "FCFLAGS", "LDFLAGS", "LDLIBS", "NVCCFLAGS", "CUDAFLAGS"),
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
    *("LD_LIBRARY_PATH", "LD_PRELOAD", "LD_BIND_NOW", "GLIBC_TUNABLES", "PYTHONPATH", "PYTHONOPTIMIZE"),
)
# These differ from one terminal or job to the next. What matters of PATH and of the choice of GPU is kept otherwise.
_INCIDENTAL = re.compile(
    r"_|PWD|OLDPWD|SHLVL|PATH|SHELL|USER|LOGNAME|HOST|HOSTNAME|TMP|TEMP|TMPDIR|TEMPDIR|DISPLAY|STY|WINDOWID"
    r"|COLUMNS|LINES|COLORTERM|LS_COLORS|MAKEFLAGS|MFLAGS|MAKELEVEL|MAKEOVERRIDES|PYTEST_CURRENT_TEST"
    r"|CUDA_VISIBLE_DEVICES|CUDA_DEVICE_ORDER|GPU_DEVICE_ORDINAL|NVIDIA_VISIBLE_DEVICES"
    r"|JOB_(ID|NAME|SCRIPT|URL)|TF_(CLI|VAR|LOG|PLUGIN)_.*"  # SGE's, Jenkins's and Terraform's
    r"|KMP_INIT_AT_FORK|KMP_DUPLICATE_LIB_OK"  # importing joblib or scikit-learn sets these
    r"|(TERM|TMUX|SSH_|XDG_|DBUS_|VSCODE_|JPY_|MAKE_TERM|CUDA_MPS_(PIPE|LOG)_|SWEEPER_).*"
    r"|(SLURM|PBS_|LSB_|LSF_|SGE_|PMI|CI_|GITHUB_|RUNNER_|BUILDKITE_).*"
)
_EXPANSION = re.compile(r"\$[{(]?([A-Za-z_]\w*)")  # in a shell script or a makefile
_READS_ENVIRONMENT = re.compile(r"environ|getenv|printenv|\bENV(IRON)?\b")
_CAPITALS_OR_QUOTED = re.compile(r"""\b([A-Z][A-Z0-9_]*)\b|["'](\w+)["']""", re.ASCII)
_PLAIN_VALUE = re.compile(r".{0,3}|[0-9.]{4,5}|true|false", re.IGNORECASE)  # as KEY_BITS or NUM_PASS may have
_HASH_DIGITS = 12


def steers(name: str) -> bool:
    """Return whether a variable is known to steer a compiler or a runtime, and so counts for every launch."""
    return name in STEERING_NAMES or name.startswith(STEERING_PREFIXES)


def can_matter(name: str) -> bool:
    """Return whether a variable counts if a program asks for it."""
    return not _INCIDENTAL.fullmatch(name)


def ambient_variables(overridden: Collection[str]) -> dict[str, str]:
    """Return a hash of each variable that a launch inherits and that can matter. A secret steers nothing."""
    hashes = {}
    for name, value in os.environ.items():
        if name not in overridden and can_matter(name) and not _is_secret(name, value):
            hashes[name] = digest(name, value, length=_HASH_DIGITS)
    return hashes


def _is_secret(name: str, value: str) -> bool:
    """Return whether a variable is named like a secret, and has a value that could be one."""
    return is_secret_name(name) and not _PLAIN_VALUE.fullmatch(value)


def mentioned_in(script: str) -> set[str]:
    """Return the variables that a script may read. Interpreters copy the environment, so they are not seen to ask."""
    names = set(_EXPANSION.findall(script))
    if _READS_ENVIRONMENT.search(script):
        names.update(capitals or quoted for capitals, quoted in _CAPITALS_OR_QUOTED.findall(script))
    return names
