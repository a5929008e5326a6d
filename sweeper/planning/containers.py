"""This module makes a campaign's container, and refuses what cannot be measured in it."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from sweeper.build.compilers import names_to_look_for
from sweeper.build.sources import Sources
from sweeper.config.container_section import values_of
from sweeper.config.schema import Campaign
from sweeper.config.secrets import is_secret_name
from sweeper.errors import SweeperError
from sweeper.hashing import digest
from sweeper.launchers import MPI_LAUNCHERS, is_mpi_launcher
from sweeper.measure.setup import spans_nodes
from sweeper.model import Pass
from sweeper.process import host
from sweeper.process.container.container import Container
from sweeper.process.container.enclosure import why_not_started
from sweeper.process.container.images import image_in_file
from sweeper.process.container.python import PYTHON, python_path
from sweeper.process.container.ranks import stays_outside
from sweeper.profilers import PROFILERS, compute_sanitizer
from sweeper.specs.container import ContainerSpec
from sweeper.specs.places import Folders
from sweeper.specs.values import HashedFile

NO_CLOCK = "container: the image has no clock to time a program by. Install bash 5, or coreutils."

_READERS_OF_PROGRAMS = ("cuobjdump", "nvdisasm")
_OVERLAY = ("-o", "--overlay")
_NOT_FOUND_CODE = 127  # by which a shell says that there is no such program
_WILDCARD_OR_PLACEHOLDER = re.compile(r"[*?\[{]")
# Apptainer hands the first kind on to the program, and takes the others as options that decide which files it sees.
_APPTAINERS_VARIABLE = re.compile(r"(APPTAINER|SINGULARITY)(ENV_\w+|_(BIND|BINDPATH|MOUNT|HOME|OVERLAY|OVERLAYIMAGE))")


def container_of(
    campaign: Campaign, folders: Folders, build_programs: Collection[str], search_path: str | None, *, strict: bool
) -> Container | None:
    """Return what a campaign's builds and launches run in, or None if they run on this machine itself."""
    if not campaign.container:
        return None
    programs = {
        *names_to_look_for(build_programs),
        *_READERS_OF_PROGRAMS,
        *(profiler.installation.program for profiler in PROFILERS.values()),
        compute_sanitizer.PROGRAM,
        *MPI_LAUNCHERS,
        *(word.text for word in campaign.prefix.words if is_mpi_launcher(word.text)),
    }
    inputs = [_fixed_start(template.text, campaign.root) for template in campaign.inputs]
    return Container(campaign.container, folders, programs, search_path, inputs=inputs, strict=strict)


def _fixed_start(pattern: str, root: Path) -> str:
    """Return the part of an entry of `inputs` that all of its files have in common, as an absolute path."""
    return str(root / _WILDCARD_OR_PLACEHOLDER.split(pattern)[0])


def runtimes_variables(campaign: Campaign) -> dict[str, str]:
    """Return a hash of each variable of the user's shell by which the runtime changes what a launch is given."""
    if not campaign.container or not campaign.container.is_file:
        return {}
    names = [name for name in os.environ if _APPTAINERS_VARIABLE.fullmatch(name) and not is_secret_name(name)]
    return {name: digest(name, os.environ[name]) for name in names}


def container_spec(campaign: Campaign, container: Container, folders: Folders, sources: Sources) -> ContainerSpec:
    """Return what a container adds to each key."""
    section = container.section
    files = []
    for name in values_of(("--env-file",), section.args):
        path = campaign.root / name
        if not path.is_file():
            raise SweeperError(f"container.args: the file '{name}' does not exist in {campaign.root}.")
        files.append(HashedFile(folders.portable(str(path)), sources.hash(path)))
    if section.is_file:
        files += [_overlay(name, folders) for listed in values_of(_OVERLAY, section.args) for name in listed.split(",")]
    return ContainerSpec(
        digest=_digest_of(campaign, container),
        runtime=section.runtime,
        args=tuple(map(folders.portable, section.args)),
        files=tuple(files),
    )


def _overlay(written: str, folders: Folders) -> HashedFile:
    """Return an image that Apptainer lays over the campaign's. What is read from it cannot be told from the rest."""
    name = written.removesuffix(":ro").removesuffix(":rw")
    return HashedFile(folders.portable(name), image_in_file(name, folders.root).digest)


def _digest_of(campaign: Campaign, container: Container) -> str:
    try:
        return container.digest
    except SweeperError as error:
        if container.section.is_file or campaign.executor.get("name", "local") == "local":
            raise
        raise SweeperError(
            f"{error} This machine has to know which image the nodes will run. If only they have it, name it by its "
            "digest: NAME@sha256:DIGEST, or the sha256:ID that `docker images --no-trunc` lists on a node."
        ) from None


def require_fit(campaign: Campaign, container: Container, passes: Sequence[Pass]) -> None:
    """Raise SweeperError if the campaign's passes cannot give true results in its container."""
    survey = container.survey
    if not any(pass_.kind.launches for pass_ in passes):
        return
    stays_outside([word.text for word in campaign.prefix.words], container, spans_nodes=spans_nodes())
    is_profiled = any(pass_.kind.tool for pass_ in passes)
    if not survey.has_clock:
        raise SweeperError(NO_CLOCK)
    if is_profiled and not survey.has_bash:
        raise SweeperError("container: a profiler needs /bin/bash in the image. Install it, or add profiler=none.")
    if campaign.function:
        _require_python(campaign, container, is_profiled=is_profiled)
    elif "energy" in campaign.observe:
        raise SweeperError(
            "observe: the energy of a command would include its container's start and end. Use a function, or run "
            "sweeper itself in the container."
        )


def _require_python(campaign: Campaign, container: Container, *, is_profiled: bool) -> None:
    if any(Path(function.file).suffix == ".pickle" for function in campaign.functions.values()):
        raise SweeperError(
            "container: a function that is given as an object can run only in this Python. Put it in a file, and "
            "name it, as in function='bench.py:run'."
        )
    given = {name: template.render({}) for name, template in campaign.env.items() if not template.names}
    variables = {"PYTHONPATH": python_path(container, given.get("PYTHONPATH"))}
    if "PATH" in given:
        variables["PATH"] = given["PATH"]
    modules = [host.__name__, "nvtx"] if is_profiled else [host.__name__]
    answer = container.ask([PYTHON, "-c", f"import {', '.join(modules)}"], **variables)
    if answer.code != 0:
        last_line = answer.printed.strip().rpartition("\n")[2]
        cause = "it has none" if answer.code == _NOT_FOUND_CODE else why_not_started(last_line)
        package = ", and under a profiler the package nvtx" if is_profiled else ""
        raise SweeperError(
            f"container: a function needs {PYTHON} in the image, of release 3.10 or later{package}: {cause}."
        )
