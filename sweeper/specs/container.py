"""This part of a spec says which container a process runs in. Its `repr` is part of the key, as launch.py explains."""

from typing import NamedTuple

from sweeper.specs.values import HashedFile, Words


class ContainerSpec(NamedTuple):
    """An image is known by its digest alone, so that a tag which has moved gives another key."""

    digest: str
    runtime: str | None  # as the campaign has it, since a login node may have none to find
    args: Words
    files: tuple[HashedFile, ...]  # those of `args` that hold variables, or are laid over the image
