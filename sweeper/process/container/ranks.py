"""This module decides whether a prefix runs within a container, or starts a container for each of its ranks."""

from collections.abc import Sequence
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.launchers import is_mpi_launcher
from sweeper.process.container.container import Container

_OF_SCHEDULERS = ("srun", "jsrun", "aprun", "ibrun")  # these talk to daemons that a container does not have


def stays_outside(prefix: Sequence[str], container: Container, *, spans_nodes: bool) -> bool:
    """Return whether a prefix has a launcher that cannot work within the container.

    Raise SweeperError if it cannot work outside either. An engine's containers are no children of the launcher, so
    its ranks would not find each other.
    """
    launcher = next(filter(is_mpi_launcher, prefix), None)
    if not launcher:
        return False
    if Path(launcher).name in _OF_SCHEDULERS:
        reason = "belongs to the scheduler"
    elif spans_nodes:
        reason = "has ranks on other nodes"
    elif launcher not in container.survey.programs:
        reason = "is not in the image"
    else:
        return False
    if container.section.is_file:
        return True
    raise SweeperError(
        f"prefix: {launcher} {reason}, and ranks in separate containers of Docker or Podman cannot reach each other. "
        "Use the image's own mpirun on one node, or a .sif image."
    )
