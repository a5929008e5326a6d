"""This module turns a point's spec into the exact command, environment and folders of one launch on this machine."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sweeper.config import service_section
from sweeper.config.secrets import HIDDEN
from sweeper.dependencies.container_view import Mount
from sweeper.launchers import is_mpi_launcher
from sweeper.measure import output_separation, rank_wrapper
from sweeper.measure.point_setup import setup_for
from sweeper.measure.setup import Setup, spans_nodes
from sweeper.model import Pass
from sweeper.process import guardian, host
from sweeper.process.container.python import python_path
from sweeper.process.container.ranks import stays_outside
from sweeper.profilers import PROFILERS
from sweeper.profilers.request import Request
from sweeper.specs.launch import FunctionCall, LaunchSpec, ServiceSpec
from sweeper.specs.places import ARCH, BINARY, PORT, SCRATCH
from sweeper.specs.values import Hidden, Variables, revealed


@dataclass(frozen=True)
class Launch:
    """A launch is all that is needed to start one process on this machine."""

    argv: list[str]  # as it is shown and recorded
    started: list[str]  # the same with the shells that keep the profiler's words apart from the program's
    bare: list[str]  # the same without the profiler
    name: str  # the program's, or its script's
    env: dict[str, str]  # what is added to sweeper's own
    hidden: tuple[str, ...]  # the names of the variables whose values are never shown or stored
    cwd: str
    stdin: str | None
    programs: tuple[str, ...]  # the prefix's, if there is one, and the command's
    temporary: str  # the folder to make for the profiler's temporary files, if it needs one
    answer: str | None  # the file that `verify` expects the program to write
    records_file: Path | None  # the file that `records` expects the program to write
    is_service: bool = False
    is_served: bool = False
    # These two are for a launch in a container.
    mounts: frozenset[Mount] = frozenset()
    words_outside: int = 0  # those of a prefix that starts a container for each rank

    @property
    def starts_with_shell(self) -> bool:
        """Return whether the first process is the shell before the profiler, as it is where there is no prefix."""
        return self.started[0] != self.argv[0]

    @property
    def shown_env(self) -> dict[str, str]:
        """Return the added variables, with a mark in place of each hidden value."""
        return {**self.env, **dict.fromkeys(self.hidden, HIDDEN)}

    def for_log(self) -> dict[str, Any]:
        """Return the launch's entry for the store's log of commands."""
        return {
            "argv": self.argv,
            "bare": self.bare,
            "name": self.name,
            "env": self.shown_env,
            "cwd": self.cwd,
            "stdin": self.stdin,
        }


@dataclass(frozen=True)
class _Profiling:
    """A profiler adds these to a launch. Its words go between the prefix and the command."""

    shown_words: Sequence[str] = ()
    started_words: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    temporary: str = ""


_NO_PROFILING = _Profiling()


def launch_for(
    spec: LaunchSpec,
    setup: Setup,
    pass_: Pass,
    binary: str,
    logs: str,
    scratch: str,
    *,
    only_regions: bool = False,
    keeps_caches: bool = False,
) -> Launch:
    """Return the launch for one pass of a point. The three paths are its built program's and its two folders'."""
    marks = _marks(setup, binary, scratch)
    folders = setup.folders
    prefix = _local_words(spec.prefix, setup, marks)
    command = _local_words(spec.argv, setup, marks)
    if spec.function:
        command += _host_arguments(spec.function, setup)
    env = _local_variables(spec.env, setup, marks)

    profiling = _NO_PROFILING
    if pass_.kind.tool:
        profiling = _profiling_for(spec, setup, pass_, logs, env, only_regions=only_regions, keeps_caches=keeps_caches)
    elif pass_.kind.sanitizes:
        words = [setup.sanitizer, "--tool", pass_.name, *setup_for(setup, spec).specs[pass_.kind].args]
        profiling = _Profiling(shown_words=words, started_words=words)
    answer = _answer_file(spec)
    launch = Launch(
        argv=[*prefix, *profiling.shown_words, *command],
        started=[*prefix, *profiling.started_words, *command],
        bare=[*prefix, *command],
        name=spec.name or Path(command[0]).name,
        env={**env, **profiling.env},
        hidden=_hidden_names(spec.env),
        cwd=folders.filled(spec.cwd, marks),
        stdin=folders.filled(spec.stdin, marks) if spec.stdin else None,
        programs=(*prefix[:1], command[0]),
        temporary=profiling.temporary,
        answer=folders.filled(answer, marks) if answer else None,
        records_file=Path(folders.filled(spec.records_file, marks)) if spec.records_file else None,
        is_served=bool(spec.service),
    )
    if not setup.container:
        return launch
    if spec.function:
        launch = replace(launch, env={**launch.env, "PYTHONPATH": python_path(setup.container, env.get("PYTHONPATH"))})
    if stays_outside(prefix, setup.container, spans_nodes=spans_nodes()):
        launch = replace(launch, words_outside=len(prefix))
    profiler_args = setup_for(setup, spec).specs[pass_.kind].args
    return _with_mounts(launch, setup, [*env.values(), *profiler_args])


def _with_mounts(launch: Launch, setup: Setup, further_texts: Iterable[str]) -> Launch:
    """Return a launch with the folders that its container needs, if it has one.

    Those are what its command names, and what the user's `further_texts` do.
    """
    if not setup.container:
        return launch
    written_files = [launch.answer or "", str(launch.records_file or "")]
    words = [*launch.bare[launch.words_outside :], *further_texts, *written_files]
    return replace(launch, mounts=setup.container.mounts_for(words, launch.cwd))


def service_launch_for(spec: ServiceSpec, setup: Setup, binary: str, scratch: str) -> Launch:
    """Return what starts a service. It has no prefix and no profiler, and its scratch folder is its own."""
    marks = _marks(setup, binary, scratch)
    command = _local_words(spec.argv, setup, marks)
    launch = Launch(
        argv=command,
        started=command,
        bare=command,
        name=Path(command[0]).name,
        env=_local_variables(spec.env, setup, marks),
        hidden=_hidden_names(spec.env),
        cwd=setup.folders.filled(spec.cwd, marks),
        stdin=None,
        programs=(command[0],),
        temporary="",
        answer=None,
        records_file=None,
        is_service=True,
    )
    return _with_mounts(launch, setup, launch.env.values())


def ready_pattern_for(spec: ServiceSpec, setup: Setup, binary: str, scratch: str) -> re.Pattern[str] | None:
    """Return what a service prints once it is ready, or None if it is ready once it listens."""
    if not spec.ready:
        return None
    marks = {mark: re.escape(value) for mark, value in _marks(setup, binary, scratch).items()}
    return re.compile(setup.folders.filled(spec.ready, marks), re.MULTILINE)


def with_port_argument(spec: LaunchSpec, port: str) -> LaunchSpec:
    """Return a function's spec with the free port of its service, if that has one, as an argument that it may take."""
    function = spec.function
    if not function or not spec.service or spec.service.port != PORT:
        return spec
    arguments = json.dumps({**json.loads(function.arguments), service_section.PORT: int(port)})
    optional = (*function.optional, service_section.PORT)
    return spec._replace(function=function._replace(arguments=arguments, optional=optional))


def request_for(setup: Setup, pass_: Pass, logs: str, stem: str = "", *, has_parts: bool = False) -> Request:
    """Return what a pass asks of its profiler. The profiler's files are named after `stem`, or else after the pass."""
    spec = setup.specs[pass_.kind]
    wanted = (*pass_.metrics, *spec.metrics)
    native_names: list[str] = []
    for metric, names in setup.native_metrics.items():
        if metric in wanted:
            native_names += names
    return Request(
        kind=pass_.kind,
        folder=Path(logs),
        stem=stem or pass_.name,
        metrics=tuple(dict.fromkeys(native_names)),
        kernels=spec.kernels.pattern if spec.kernels else None,
        has_full_names=bool(spec.kernels and spec.kernels.is_full),
        only_in_range=spec.only_in_range,
        calls=spec.calls,
        extra=spec.args,
        keep_report=spec.keep_reports and pass_.kind.reads_counters,
        has_parts=has_parts,
        each_call=bool(spec.reading.warmup_calls) or spec.reading.timeline,
        help=setup.helps.get(pass_.profiler, ""),
    )


def uses_scratch(spec: LaunchSpec) -> bool:
    """Return whether a point's launches have {scratch} anywhere, and so need that folder."""
    written_files = (_answer_file(spec), spec.records_file or "")
    return SCRATCH in "".join((*spec.argv, *spec.prefix, spec.cwd, *revealed(spec.env).values(), *written_files))


def service_uses_scratch(spec: ServiceSpec) -> bool:
    return SCRATCH in "".join((*spec.argv, spec.cwd, *revealed(spec.env).values()))


def _answer_file(spec: LaunchSpec) -> str:
    """Return the file that a point's launches write their answer to, or empty text if there is none."""
    return (spec.verification.file or "") if spec.verification else ""


def _marks(setup: Setup, binary: str, scratch: str) -> dict[str, str]:
    """Return what the marks that are not folders stand for in one process."""
    return {BINARY: binary, SCRATCH: scratch, ARCH: setup.arch, PORT: setup.port}


def _local_variables(variables: Variables, setup: Setup, marks: Mapping[str, str]) -> dict[str, str]:
    return {name: setup.folders.filled(value, marks) for name, value in revealed(variables).items()}


def _hidden_names(variables: Variables) -> tuple[str, ...]:
    return tuple(name for name, value in variables if isinstance(value, Hidden))


def _local_words(words: Sequence[str], setup: Setup, marks: Mapping[str, str]) -> list[str]:
    """Return a command or a prefix with this machine's paths in it, and with its program where PATH leads."""
    local = [setup.folders.filled(word, marks) for word in words]
    if local:
        local[0] = setup.programs.get(local[0], local[0])
    return local


def _host_arguments(function: FunctionCall, setup: Setup) -> list[str]:
    """Return the arguments that make Python call a function at one point. The last of them is the job."""
    job = json.dumps({"points": [json.loads(function.arguments)], "optional": function.optional})
    return ["-u", "-m", host.__name__, setup.folders.filled(function.file), function.name, job]


def _profiling_for(
    spec: LaunchSpec,
    setup: Setup,
    pass_: Pass,
    logs: str,
    env: Mapping[str, str],
    *,
    only_regions: bool,
    keeps_caches: bool,
) -> _Profiling:
    """Return what a pass's profiler adds to a point's launch."""
    profiler = PROFILERS[pass_.profiler]
    tool = setup.tools[pass_.profiler]
    has_ranks = _starts_mpi_ranks(spec.prefix)
    stem = f"{pass_.name}-{rank_wrapper.PLACEHOLDER}" if has_ranks else pass_.name
    request = request_for(setup_for(setup, spec), pass_, logs, stem, has_parts=bool(spec.function))

    shown_words = [tool, *profiler.command(replace(request, only_regions=only_regions, keeps_caches=keeps_caches))]
    started_words = shown_words
    temporary = ""
    if output_separation.IS_POSSIBLE:
        if profiler.records_in_tmpdir:
            temporary = _temporary_folder(env, logs)
        separation = output_separation.Separation(
            messages=request.path(output_separation.MESSAGES_SUFFIX),
            temporary=temporary,
            takes_stdout=profiler.prints_on_stdout(request),
        )
        started_words = separation.around(shown_words)
    if has_ranks:
        ranks = setup.specs[pass_.kind].ranks
        shown_words = _in_each_rank(shown_words, ranks, setup)
        started_words = _in_each_rank(started_words, ranks, setup)
    return _Profiling(
        shown_words=shown_words, started_words=started_words, env=profiler.environment(tool), temporary=temporary
    )


def _starts_mpi_ranks(prefix: Sequence[str]) -> bool:
    """Return whether a prefix has an MPI launcher in it, under a name such as mpirun or mpiexec.hydra."""
    return any(map(is_mpi_launcher, prefix))


def _temporary_folder(env: Mapping[str, str], logs: str) -> str:
    """Return a path within the usual folder for temporary files, which the user may have chosen for its room."""
    parent = env.get("TMPDIR") or os.environ.get("TMPDIR")
    if not parent or not os.access(parent, os.W_OK):
        parent = tempfile.gettempdir()
    return str(Path(parent, guardian.temporary_name(Path(logs).name)).absolute())


def _in_each_rank(profiler: list[str], ranks: tuple[int, ...], setup: Setup) -> list[str]:
    """Return the words that start a profiler in some ranks, or in all of them if none is given."""
    profiled_ranks = ",".join(map(str, ranks)) if ranks else rank_wrapper.ALL_RANKS
    wrapper = [sys.executable, "-I", "-S", rank_wrapper.__file__]
    if setup.container:
        script = str(Path(rank_wrapper.__file__).with_suffix(".sh"))
        wrapper = ["/bin/bash", "-p", script, " ".join(rank_wrapper.RANK_VARIABLES), rank_wrapper.PLACEHOLDER]
    return [*wrapper, profiled_ranks, str(len(profiler)), *profiler]
