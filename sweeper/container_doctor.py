"""This module has the doctor find out whether a campaign's container runs on this machine, and what it has."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from sweeper.config.container_section import ContainerSection
from sweeper.doctor import Check
from sweeper.errors import SweeperError
from sweeper.gpu.devices import Gpu, visible_gpus
from sweeper.planning.containers import NO_CLOCK
from sweeper.planning.tool_finder import ContainerToolFinder
from sweeper.process.container.container import Container
from sweeper.process.container.enclosure import why_not_started
from sweeper.process.container.images import installed_runtimes
from sweeper.profilers import PROFILERS
from sweeper.profilers.running import Profiler
from sweeper.specs.places import Folders

_CONTAINER = "container"
_COMPILER = "nvcc"


def examine_container(section: ContainerSection, root: Path) -> Iterator[Check]:
    """Yield the checks of a container. `root` is the folder that the section's relative paths start from."""
    programs = [_COMPILER, *(profiler.installation.program for profiler in PROFILERS.values())]
    container = Container(section, Folders(root, store=root), programs, search_path=None, strict=True)
    try:
        survey = container.survey
    except SweeperError as error:
        yield _cannot_run(section, error)
        return
    if not survey.has_clock:
        yield _cannot_run(section, SweeperError(NO_CLOCK))
        return
    yield Check(_CONTAINER, ok=True, found=f"{section.image} ({container.digest}) runs with {container.runtime.name}")

    gpus = visible_gpus()
    if gpus:
        yield _check_gpu(container, gpus[0])
    yield _check_tool(_COMPILER, survey.programs.get(_COMPILER), "To build with it, use a devel image.")
    for profiler in PROFILERS.values():
        yield _check_profiler(container, profiler)
    if not survey.takes_tracer:
        remedy = "Any change under a campaign's folder measures again, unless the image has glibc."
        yield Check("seeing what programs read in the container", ok=False, found="not possible", remedy=remedy)


def examine_image(image: str, runtime: str | None) -> Iterator[Check]:
    """Yield the checks of an image on a host, which has not been sent the campaign's files."""
    section = ContainerSection(image=image, runtime=runtime)
    if section.is_file and not image.startswith((os.sep, "~")):
        try:
            program = installed_runtimes(section)[0]
        except SweeperError as error:
            yield _cannot_run(section, error)
        else:
            yield Check("container runtime", ok=True, found=f"{program}, though {image} was not tried with it")
        return
    with tempfile.TemporaryDirectory() as folder:
        yield from examine_container(section, Path(folder))


def _cannot_run(section: ContainerSection, error: SweeperError) -> Check:
    remedy = str(error).removeprefix(f"{_CONTAINER}: ")
    return Check(_CONTAINER, ok=False, found=f"{section.image} cannot run", remedy=remedy)


def _check_gpu(container: Container, gpu: Gpu) -> Check:
    what = "GPU for the container"
    answer = container.ask(["/bin/sh", "-c", "exit 0"], [gpu])
    if answer.code == 0:
        return Check(what, ok=True, found=f"it starts with the {gpu.model}")
    remedy = "Docker and Podman need the NVIDIA Container Toolkit."
    return Check(what, ok=False, found=why_not_started(answer.printed), remedy=remedy)


def _check_profiler(container: Container, profiler: Profiler) -> Check:
    finder = ContainerToolFinder(container)
    installation = profiler.installation
    path = finder.find(installation)
    if path and installation.program not in container.survey.programs:
        path += ", which is brought in from this machine"
    return _check_tool(profiler.name, path, finder.hint(installation))


def _check_tool(name: str, finding: str | None, hint: str) -> Check:
    what = f"{name} in the container"
    if not finding:
        return Check(what, ok=False, found="not found", remedy=hint)
    return Check(what, ok=True, found=finding)
