"""A launcher is a program that starts several processes side by side, as mpirun does."""

from pathlib import Path

MPI_LAUNCHERS = {"mpirun", "mpiexec", "orterun", "prterun", "srun", "jsrun", "aprun", "ibrun"}
_OTHER_LAUNCHERS = {"torchrun", "deepspeed", "horovodrun"}


def is_mpi_launcher(program: str) -> bool:
    """Return whether a program's name or path is that of a launcher of MPI ranks."""
    return _bare_name(program) in MPI_LAUNCHERS


def is_launcher(program: str) -> bool:
    """Return whether a program's name or path is that of any launcher."""
    return is_mpi_launcher(program) or _bare_name(program) in _OTHER_LAUNCHERS


def _bare_name(program: str) -> str:
    """Return a program's name without its folder and its suffixes: mpiexec for /usr/bin/mpiexec.hydra."""
    return Path(program).name.partition(".")[0]
