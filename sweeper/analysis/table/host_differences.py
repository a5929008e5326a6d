"""Two hosts always differ in much. These rules say what only follows from their being other machines."""

import re

from sweeper.dependencies.dependency import DependencyKind
from sweeper.dependencies.places import is_installed_code

# What a machine has built or installed for itself, wherever that is.
_COMPILED = re.compile(r"/s?bin/|\.(so(\.[0-9]+)*|a|o|cubin|fatbin|pyc)$|/\.(cache|local|triton|conda)/|/pyvenv\.cfg$")
_STANDARD_LIBRARY = re.compile(r"/lib(64)?/python[0-9.]+/")
# These say where things are, or who and where the user is.
_VARIABLE_OF_MACHINE = re.compile(
    r"(.*_)?(HOME|ROOT|DIR|PREFIX)|.*PATH|LANG|LANGUAGE|LC_.*|TZ|MAIL|VIRTUAL_ENV|CONDA_.*|(NV|CUDA)_.*VERSION"
)


def is_machines_own(name: str) -> bool:
    """Return whether each host has its own of a variable or a file. The campaign's files have relative names."""
    if not name.startswith("/"):
        return bool(_VARIABLE_OF_MACHINE.fullmatch(name))
    return bool(_COMPILED.search(name) or _STANDARD_LIBRARY.search(name)) or is_installed_code(name)


def comparable_state(kind: DependencyKind, state: str) -> str:
    """Return a file's state without the time that a large one has in it, since each host's copy has its own."""
    return state.partition(" at ")[0] if kind is DependencyKind.LARGE_FILE else state
