"""This module wraps a process so that it runs in a campaign's container, and asks the image short questions."""

import itertools
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from sweeper import bundled
from sweeper.config.container_section import ContainerSection
from sweeper.dependencies.container_view import ContainerView, Mount
from sweeper.dependencies.tracer_library import NoTracer, tracer_library
from sweeper.dependencies.watch_records import Watched
from sweeper.errors import SweeperError
from sweeper.gpu.devices import Gpu
from sweeper.process.container import images, mounts, survey
from sweeper.process.container.enclosure import (
    BEGINS,
    LONGEST_START_SECONDS,
    Enclosure,
    Wrapped,
    why_not_started,
)
from sweeper.process.container.images import Image
from sweeper.process.container.links import Links
from sweeper.process.container.runtimes import Order, Runtime, runtime_at
from sweeper.process.container.survey import Survey
from sweeper.process.guardian import remove_container
from sweeper.process.killing import MARKER
from sweeper.process.output import Output
from sweeper.specs.places import Folders

_INSIDE_SCRIPT = str(Path(__file__).with_name("inside.sh"))
PACKAGE_FOLDER = str(Path(__file__).parents[2])
# These would steer the client too, or the entrypoint would set them anew. So inside.sh sets them, at the last moment.
_SET_LAST = re.compile(
    r"PATH|HOME|TMPDIR|PYTHONPATH|LIBRARY_PATH|ASAN_OPTIONS|SWEEPER_TRACE"
    r"|(LD|XDG|DOCKER|CONTAINER|CONTAINERS|APPTAINER|SINGULARITY)_\w+"
)
_SHELL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_UNKNOWN_DIGEST = "unknown"  # of an image that is missing, where nothing will be launched
# Where a container does not start, what was printed names one of these, and the first that it names is the cause.
_HINTS_BY_CAUSE = {
    "inside.sh": "The runtime must be on this machine, and be allowed to mount sweeper's own folder.",
    "/bin/sh": "The image needs /bin/sh.",
}

_container_numbers = itertools.count()


def is_own_container(argv: Sequence[str]) -> bool:
    """Return whether a command line is that of the shell in one of this process's containers.

    Anyone may read it, whereas the variables of a process that runs as another user are hidden.
    """
    if len(argv) < 3 or argv[1] != _INSIDE_SCRIPT:
        return False
    notes = Path(argv[2])
    return notes.name.startswith(_name_prefix())


def _name_prefix() -> str:
    return f"sweeper-{os.getpid()}."


@dataclass(frozen=True)
class Inside:
    """This describes a process as it is to be within its container."""

    argv: Sequence[str]
    programs: Sequence[str]  # it is a fault of the set-up if one of these is not there
    cwd: str
    mounts: Collection[Mount]
    env: Mapping[str, str] = field(default_factory=dict)  # what is added to the image's own
    gpus: Sequence[Gpu] = ()
    launcher: Sequence[str] = ()  # these words stay outside, and start a container for each rank
    trace_file: str | None = None
    has_stdin: bool = False
    has_terminal: bool = False
    shares_network: bool = False


@dataclass(frozen=True)
class Answer:
    """This is what came of a short question to the image."""

    code: int | None  # None if the container did not get as far as the command
    printed: str  # by the command, or else by the runtime


class Container:
    """This stands for all the containers of one run. It asks nothing of the runtime until that is needed."""

    def __init__(
        self,
        section: ContainerSection,
        folders: Folders,
        programs: Collection[str],
        search_path: str | None,
        *,
        inputs: Collection[str] = (),
        strict: bool,
    ) -> None:
        """`programs` are looked for in the image, on `search_path` if the campaign sets one.

        `inputs` are absolute paths, whose folders every container gets.
        With `strict` false, as for `sweeper plan`, the runtime and the image need not be there.
        """
        self.section = section
        self._folders = folders
        self._programs = sorted(programs)
        self._search_path = {"PATH": search_path} if search_path else {}
        self._inputs = inputs
        self._strict = strict
        self._users_mounts = mounts.mounted_by_user(section.args, folders.root, is_engine=not section.is_file)
        self._links = Links(folders.store)
        self._tool_paths: set[str] = set()
        self.bring_in([PACKAGE_FOLDER])

    # ---- The image ----

    @cached_property
    def digest(self) -> str:
        """Return the image's digest. That of a file, or of a name which has one in it, takes no runtime."""
        pinned = None if self.section.is_file else images.pinned_digest(self.section.image)
        return pinned or self._image.digest

    @property
    def facts(self) -> dict[str, str]:
        """Return what a run records of its container."""
        return {"image": self.section.image, "digest": self.digest}

    @cached_property
    def _engine_and_image(self) -> tuple[str | None, Image]:
        try:
            if self.section.is_file:
                return None, images.image_in_file(self.section.image, self._folders.root)
            return images.image_in_engine(self.section)
        except SweeperError:
            if self._strict:
                raise
            return None, Image(digest=_UNKNOWN_DIGEST, reference=self.section.image)

    @property
    def _image(self) -> Image:
        return self._engine_and_image[1]

    @cached_property
    def runtime(self) -> Runtime:
        if sys.platform == "win32":
            raise SweeperError("container: Windows' paths cannot be mounted as they are. Run sweeper in WSL.")
        try:
            return runtime_at(self._engine_and_image[0] or images.installed_runtimes(self.section)[0])
        except SweeperError:
            if self._strict:
                raise
            return runtime_at(images.runtime_names(self.section)[0])

    @cached_property
    def survey(self) -> Survey:
        """Return what the image has. Raise SweeperError if no container of it will start."""
        try:
            return self._surveyed()
        except SweeperError:
            if self._strict:
                raise
            return Survey(programs={name: name for name in self._programs}, has_bash=True, has_clock=True)

    def _surveyed(self) -> Survey:
        if self._image.digest == _UNKNOWN_DIGEST:  # to run it would be to pull it
            raise SweeperError("container: its image is missing.")
        try:
            tracer = str(tracer_library())
            self.bring_in([tracer])
        except NoTracer:
            tracer = ""
        argv = ["/bin/sh", survey.SCRIPT, tracer, *self._programs]
        root = str(self._folders.root)
        inside = Inside(argv, (), root, self._with_tools([root]), env=self._search_path)

        answer = self._ask(inside, Survey())
        if answer.code is not None:
            return Survey.read(answer.printed, skips_entrypoint=False)
        if not self.section.is_file:
            second_answer = self._ask(inside, Survey(skips_entrypoint=True))
            if second_answer.code is not None:
                return Survey.read(second_answer.printed, skips_entrypoint=True)
        reason = why_not_started(answer.printed)
        hints = [hint for cause, hint in _HINTS_BY_CAUSE.items() if cause in reason]
        sentences = [f"container: {self.runtime.name} cannot start '{self.section.image}': {reason}.", *hints[:1]]
        raise SweeperError(" ".join(sentences))

    # ---- What it is given ----

    def bring_in(self, paths: Iterable[str]) -> None:
        """Mount these folders or files of a tool in every container from now on."""
        for path in paths:
            self._tool_paths |= {path, os.path.realpath(path)}  # a link on the way may be in a mounted folder

    def mounts_for(self, words: Iterable[str], cwd: str) -> frozenset[Mount]:
        """Return the mounts of a process: those that all get, and the folders that its words and variables name."""
        words = list(words)
        always = [str(self._folders.store), cwd, str(self._folders.root)]
        named = self._folders_of_campaign | mounts.folders_named_in(words, cwd, always)
        folders = [folder for folder in named if not mounts.is_images_own(folder, self.survey.own_folders)]
        folders = [folder for folder in folders if not self._is_mounted_by_user(folder)]
        for folder in always:
            folders += [os.path.normpath(folder), os.path.realpath(folder)]
        if any(str(bundled.KERNELS) in word for word in words):
            folders.append(str(bundled.KERNELS))
        return self._with_tools(folders)

    def _is_mounted_by_user(self, folder: str) -> bool:
        return any(Path(folder).is_relative_to(mount.target) for mount in self._users_mounts)

    def _with_tools(self, folders: Iterable[str]) -> frozenset[Mount]:
        tools = [Mount(path, path, is_tool=True) for path in self._tool_paths]
        return frozenset([*tools, *(Mount(folder, folder) for folder in folders)])

    @cached_property
    def _folders_of_campaign(self) -> set[str]:
        root = self._folders.root
        return mounts.folders_linked_from(root) | mounts.folders_named_in(self._inputs, str(root), [str(root)])

    def watched(self, watched: Watched, its_mounts: Collection[Mount], *, has_ranks: bool = False) -> Watched:
        """Return what a watch is told of a process that has these mounts, and whose variables add to the image's."""
        why_untraced = None
        if has_ranks:
            why_untraced = "each rank has a container of its own"
        elif not self.survey.takes_tracer:
            why_untraced = "the image's C library cannot load the tracer"
        view = ContainerView(
            mounts=(*self._users_mounts, *mounts.without_repeats(its_mounts, self._users_mounts)),
            users_mounts=self._users_mounts,
            has_own_mounts=self.section.is_file,
            why_untraced=why_untraced,
            follow_links=partial(self._links.follow, lambda argv: self._ask_with(its_mounts, argv).printed),
        )
        environment = view.environment_outside({**self.survey.variables, **watched.environment})
        return replace(watched, environment=environment, container=view)

    # ---- Running in it ----

    def enclose(self, inside: Inside, output: Output, key: str) -> Enclosure:
        """Return a new container for a process. `key` is the campaign's key that names its program."""
        return Enclosure(self.wrap(inside, _new_name()), self._image, output, key)

    def wrap(self, inside: Inside, name: str) -> Wrapped:
        """Return the client's process that runs a process in a container of this name."""
        notes = self._folders.store / ".tmp" / name
        return self._wrap(inside, name, str(notes), self.survey)

    def _wrap(self, inside: Inside, name: str, notes: str, known: Survey) -> Wrapped:
        trace = [Mount(inside.trace_file, inside.trace_file)] if inside.trace_file else []
        order = Order(
            name=name,
            image=self._image.reference,
            args=self.section.args,
            cwd=inside.cwd,
            mounts=mounts.without_repeats([*inside.mounts, *trace], self._users_mounts),
            variables=self._variables(inside),
            gpus=inside.gpus,
            has_stdin=inside.has_stdin,
            has_terminal=inside.has_terminal,
            shares_network=inside.shares_network,
            skips_entrypoint=known.skips_entrypoint,
            inherits_variables=bool(inside.launcher),
        )
        shell = "/bin/bash" if known.has_bash else "/bin/sh"  # bash has a clock, and so need not start date
        script = [shell, _INSIDE_SCRIPT, notes, inside.cwd, *inside.programs, "--"]
        return Wrapped(
            argv=[*inside.launcher, *self.runtime.words(order), *script, *inside.argv],
            env={**(inside.env if inside.launcher else {}), **self.runtime.client_variables(order)},
            cwd=inside.cwd if inside.launcher else str(self._folders.root),  # paths in `args` start from the root
            removal=self.runtime.removal(name),
            notes=notes,
            trace_file=inside.trace_file,
            has_ranks=bool(inside.launcher),
            has_terminal=inside.has_terminal and not self.section.is_file,
        )

    def _variables(self, inside: Inside) -> dict[str, str]:
        """Return the variables that the runtime hands on. inside.sh sets the campaign's again, after the entrypoint."""
        env = dict(inside.env)
        if inside.launcher:  # each rank inherits it, unless the launcher gives the rank its own
            env.pop("CUDA_VISIBLE_DEVICES", None)
        variables = {name: value for name, value in env.items() if not _SET_LAST.fullmatch(name)}
        exported = {name: value for name, value in env.items() if _SHELL_NAME.fullmatch(name)}
        exports = [f"export {name}={shlex.quote(value)}" for name, value in exported.items()]
        variables["SWEEPER_EXPORTS"] = "; ".join(exports) or "true"  # inside.sh takes an empty one for a lost one
        if not inside.launcher:
            variables["SWEEPER_BEGINS"] = BEGINS
        if not self.section.is_file:
            variables[MARKER] = ""  # the launcher gives it its value
            variables.setdefault("USER", os.environ.get("USER", "user"))  # the image has no name for the user's id
        return variables

    def ask(self, argv: Sequence[str], gpus: Sequence[Gpu] = (), /, **env: str) -> Answer:
        """Run a short command in a container of its own. The keywords are variables for it."""
        return self._ask_with(self.mounts_for(argv, str(self._folders.root)), argv, gpus, **env)

    def _ask_with(
        self, its_mounts: Collection[Mount], argv: Sequence[str], gpus: Sequence[Gpu] = (), /, **env: str
    ) -> Answer:
        existing = [mount for mount in its_mounts if Path(mount.target).exists()]
        inside = Inside(argv, (), str(self._folders.root), existing, env={"LC_ALL": "C", **env}, gpus=gpus)
        return self._ask(inside, self.survey)

    def output_of(self, argv: Sequence[str], **env: str) -> str:
        """Return what a short command prints in a container, or empty text if it fails."""
        answer = self.ask(argv, **env)
        return answer.printed if answer.code == 0 else ""

    def _ask(self, inside: Inside, known: Survey) -> Answer:
        wrapped = self._wrap(inside, _new_name(), "", known)
        try:
            process = subprocess.run(
                wrapped.argv,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                cwd=wrapped.cwd,
                env={**os.environ, **wrapped.env},
                timeout=LONGEST_START_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            remove_container(wrapped.removal)
            return Answer(code=None, printed=getattr(error, "strerror", None) or "it did not answer")
        except KeyboardInterrupt:
            remove_container(wrapped.removal)
            raise
        before, mark, printed = process.stdout.partition(BEGINS)
        if mark:
            return Answer(code=process.returncode, printed=printed)
        return Answer(code=None, printed=before + process.stderr)


def _new_name() -> str:
    return f"{_name_prefix()}{time.time_ns():x}.{next(_container_numbers)}"
