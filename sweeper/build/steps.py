"""This module makes one build, by running its steps in a folder of its own."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from sweeper.build import tree
from sweeper.build.ccache.compiler_cache import CompilerCache, may_find_files_by_own_path
from sweeper.build.compilers import Compilers, tool_in
from sweeper.build.define.copied_sources import DefinedSources
from sweeper.build.machine_code import code_hash, kernels_in, with_instructions
from sweeper.build.shared_files import SharedFiles
from sweeper.build.sources import Sources, stamps
from sweeper.config.secrets import Secrets
from sweeper.dependencies.container_view import Mount
from sweeper.dependencies.outputs import ANY_KEY
from sweeper.dependencies.trace_session import Watch
from sweeper.dependencies.watch_records import Copy, Loaded, Watched
from sweeper.errors import SweeperError
from sweeper.gpu.devices import visible_gpus
from sweeper.gpu.resources import Resources, from_build_log
from sweeper.gpu.toolkit import find_tool
from sweeper.model import Status, Verdict
from sweeper.process.container.container import Container, Inside
from sweeper.process.launcher import Exit, Launcher
from sweeper.process.output import LONGEST_QUOTE_CHARACTERS, Output
from sweeper.specs.build import BuildSpec
from sweeper.specs.places import ARCH, BINARY, Folders
from sweeper.specs.values import revealed

COPY_FOLDER = "source"  # the name of the private copy of `build.copy`, within a build's folder
_LOADABLE_SUFFIXES = {".so", ".dll", ".cubin", ".ptx", ".fatbin"}
_KEPT_LOG_BYTES = 1 << 26  # at each end; in effect all, since the kernels' figures are read from the log
_OLDEST_SM_OF_CUDA_13 = 75
_UNSUPPORTED_ARCH = re.compile(r"Unsupported gpu architecture '?\w+?_([0-9]+)")
_ERROR_LINE = re.compile(r"\b(error|fatal)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Workshop:
    """A workshop holds what all the builds of one run share."""

    folders: Folders
    arch: str
    program_name: str
    sources: Sources
    compilers: Compilers
    secrets: Secrets

    def files_of(self, spec: BuildSpec) -> dict[Path, int]:
        """Return a build's named sources, each with the number of the first step that reads it."""
        return {Path(self.folders.filled(source.file.path)): source.step for source in reversed(spec.sources)}

    def folder_to_copy(self, spec: BuildSpec) -> Path | None:
        """Return the user's folder that a build works in a copy of, if it has one."""
        return Path(self.folders.filled(spec.copy, {ARCH: self.arch})) if spec.copy else None

    def folder_to_build_in(self, spec: BuildSpec) -> Path | None:
        """Return the user's folder in whose copy a build's steps start, if it has a copy."""
        copied_folder = self.folder_to_copy(spec)
        return copied_folder / (spec.within or "") if copied_folder else None


@dataclass(frozen=True)
class Savings:
    """These spare a build in a copy the work that another one has done."""

    shared_files: SharedFiles
    compiler_cache: CompilerCache


@dataclass(frozen=True)
class Built:
    """A finished build has a program and its kernels, or a verdict that says why it has none."""

    program: str = ""
    kernels: tuple[Resources, ...] = ()
    verdict: Verdict = field(default_factory=Verdict)
    code: str | None = None  # a hash of its machine code
    loaded: Loaded = field(default_factory=Loaded)
    copy: Copy | None = None
    doubts: tuple[str, ...] = ()  # warnings that a value of `build.define` may not hold everywhere


class Builder:
    """A builder runs the steps of one spec, once."""

    def __init__(
        self, spec: BuildSpec, workshop: Workshop, savings: Savings, launcher: Launcher, watch: Watch, folder: Path
    ) -> None:
        self._spec = spec
        self._workshop = workshop
        self._savings = savings
        self._launcher = launcher
        self._watch = watch
        self._folder = folder
        self._log_file = folder / "build.log"
        self._output = Output(kept_bytes=_KEPT_LOG_BYTES)
        self._container = workshop.compilers.container
        self._mounts: frozenset[Mount] = frozenset()
        self._environment = _environment(revealed(spec.env), workshop.folders, self._container)
        self._copy_folder = folder / COPY_FOLDER
        self._cwd = self._copy_folder / (spec.within or "") if spec.copy else workshop.folders.root
        self._binary = folder / _file_name(workshop.program_name)  # what {binary} stands for
        self.generated: set[Path] = set()  # named sources that changed before the first step that reads them

    def build(self) -> Built:
        """Run the steps, and return what they have made and what they have read."""
        steps = [list(map(self._filled, step)) for step in self._spec.steps]
        original = self._workshop.folder_to_copy(self._spec)
        copy = Copy(folder=str(self._copy_folder.resolve()), original=os.path.normpath(original)) if original else None

        self._folder.mkdir(parents=True)
        self._begin_watching(steps, copy)
        defined_sources = self._make_copy(original) if original else None
        program = self._binary
        if self._spec.output:
            program = (self._cwd if original else self._folder) / self._filled(self._spec.output)
            program.unlink(missing_ok=True)  # one that came with the copy must not pass for this build's

        problem = self._run_steps(steps)
        loaded = self._watch.loaded()
        self._savings.shared_files.discard_written(loaded.written)
        doubts: list[str] = []
        if defined_sources and not problem:
            findings = defined_sources.findings(loaded.opened)
            problem = next(iter(findings.failures), None)
            doubts = findings.doubts

        built = self._examine(program, problem)
        if copy and original:
            copy = replace(copy, generated=frozenset(tree.generated_in(self._copy_folder, original)))
        return replace(built, loaded=loaded, copy=copy, doubts=tuple(doubts))

    def _make_copy(self, original: Path) -> DefinedSources:
        """Make the private copy, with the values of `build.define` in it."""
        spec = self._spec
        place_file = self._savings.shared_files.placer(original / (spec.within or ""), spec.output)
        files = tree.copy(original, self._copy_folder, place_file)
        if spec.defines:
            tree.rejoin(original, self._copy_folder, files, wanted={Path(define.file) for define in spec.defines})
        if not self._cwd.is_dir():
            raise SweeperError(f"build.within: '{spec.within}' is among the folders that the private copy leaves out.")
        defines = [define._replace(value=self._filled(define.value)) for define in spec.defines]
        return DefinedSources(self._copy_folder, original, defines)

    def _filled(self, word: str) -> str:
        """Return a word of the spec as it is for this build on this machine."""
        return self._workshop.folders.filled(word, {BINARY: str(self._binary), ARCH: self._workshop.arch})

    def _begin_watching(self, steps: list[list[str]], copy: Copy | None) -> None:
        words = [word for step in steps for word in step]
        watched = Watched(
            key=ANY_KEY,
            words=words,
            cwd=str(self._cwd),
            environment=self._environment,
            declared=set(map(str, self._workshop.files_of(self._spec))),
            tools=list(self._workshop.compilers.versions),
            copy=copy,
        )
        if self._container:
            texts = [*words, *self._environment.values(), *watched.declared]  # a source may include "../common/x.h"
            self._mounts = self._container.mounts_for(texts, str(self._cwd))
            watched = self._container.watched(watched, self._mounts)
        self._watch.begin(watched)

    def _run_steps(self, steps: list[list[str]]) -> str | None:
        """Run the steps until one fails, and return what went wrong, if anything did."""
        first_reader = self._workshop.files_of(self._spec)
        stamps_at_start = stamps(first_reader)
        for number, argv in enumerate(steps):
            if number > 0:  # only then can an earlier step have written what this one reads
                for path, stamp in stamps(first_reader).items():
                    if first_reader[path] == number and stamp != stamps_at_start[path]:
                        self.generated.add(path)
            problem = self._run_step(argv)
            if problem:
                return problem
        return None

    def _run_step(self, argv: list[str]) -> str | None:
        """Run one step, and return what went wrong, if anything did."""
        name, *arguments = argv
        tool = self._locate(name)
        if self._must_force_make(name):
            arguments.insert(0, "-B")
        try:
            ended = self._run_process([tool, *arguments])
        except OSError as error:
            raise SweeperError(f"build: '{name}' cannot run: {error.strerror}.") from None
        if ended.code == 0:
            return None
        return _first_error(self._output) or f"{name} exited with {ended.code}"

    def _run_process(self, argv: list[str]) -> Exit:
        """Run a step on this machine or in its container, which gets a GPU for options such as -arch=native."""
        environment = self._environment_of(argv[0])
        if not self._container:
            return self._launcher.run(argv, environment, self._cwd, self._output)
        inside = Inside(
            argv=argv,
            programs=argv[:1],
            cwd=str(self._cwd),
            mounts=self._mounts,
            env=environment,
            gpus=visible_gpus()[:1],
            trace_file=self._watch.trace_file,
        )
        return self._launcher.run_enclosed(self._container.enclose(inside, self._output, "build"))

    def _environment_of(self, tool: str) -> dict[str, str]:
        """Return the variables of a step. Only one that the tracer can enter can be sent through ccache too.

        ccache knows a compiler by its file's size and time, which two images may share, so a container gets none.
        """
        tracer_variables = self._watch.starting([tool])
        environment = {**self._environment, **tracer_variables}
        if not tracer_variables or not self._spec.copy or self._container:
            return environment
        return self._savings.compiler_cache.environment(environment, None if self._needs_full_paths else self._folder)

    @cached_property
    def _needs_full_paths(self) -> bool:
        """Return whether a source may look for files by its own path. That takes reading all of them."""
        return may_find_files_by_own_path(self._workshop.files_of(self._spec))

    def _locate(self, name: str) -> str:
        """Return the path of a step's program, or its name if it cannot be found."""
        if Path(name).name != name:
            return str(self._cwd / name)
        if self._container:
            return tool_in(self._container, name) or name
        return shutil.which(name, path=self._environment["PATH"]) or find_tool(name) or name

    def _must_force_make(self, name: str) -> bool:
        """Return whether a step is a make that has to be told to make everything again.

        In a copy, what an earlier make left is up to date by its times. But Autotools would configure again if forced.
        """
        if not self._spec.copy or name not in ("make", "gmake"):
            return False
        return not any((folder / "configure").exists() for folder in (self._cwd, self._copy_folder))

    def _examine(self, program: Path, problem: str | None) -> Built:
        """Keep the build's log, and describe its program or its failure."""
        secrets = self._workshop.secrets
        printed = secrets.hide(self._output.text)
        self._log_file.write_text(printed, encoding="utf-8")
        _raise_if_arch_is_unsupported(printed)

        if not problem and not os.access(program, os.X_OK):
            problem = f"it made no program at {program.name}"
        if problem:
            # ptxas refuses a kernel whose shared memory is past the limit, so that point could never be launched.
            status = Status.INVALID if "too much shared data" in printed else Status.FAILED
            message = f"the build failed: {secrets.hide(problem)} (see {self._log_file})"
            return Built(verdict=Verdict(status, message))

        kernels = from_build_log(printed, self._workshop.arch) or kernels_in(str(program), self._container)
        return Built(
            program=str(program),
            kernels=with_instructions(kernels, str(program), self._container),
            code=code_hash([program, *self._loadable_beside(program)]),
        )

    def _loadable_beside(self, program: Path) -> list[Path]:
        """Return the build's other files that its program may load. In a copy, most files are only sources."""
        files = [path for path in self._folder.rglob("*") if path not in (program, self._log_file)]
        if self._spec.copy:
            files = [path for path in files if _LOADABLE_SUFFIXES.intersection(path.suffixes)]
        return sorted(path for path in files if path.is_file())


def _file_name(program_name: str) -> str:
    """Return a name for a program's file that any system accepts."""
    suffix = ".exe" if sys.platform == "win32" else ""
    return re.sub(r"[^\w.-]", "_", program_name) + suffix


def _environment(variables: Mapping[str, str], folders: Folders, container: Container | None) -> dict[str, str]:
    """Return a build's variables. They ask ptxas for its figures, and let a Makefile find nvcc.

    In a container, they are only those that are added to the image's own.
    """
    env = {"PATH": os.defpath, **os.environ}
    if container:
        env = {"NVCC_APPEND_FLAGS": container.survey.variables.get("NVCC_APPEND_FLAGS", "")}
    env |= {name: folders.filled(value) for name, value in variables.items()}
    env["NVCC_APPEND_FLAGS"] = f"{env.get('NVCC_APPEND_FLAGS', '')} --resource-usage".strip()
    nvcc = None if container else find_tool("nvcc")
    if not nvcc:
        return env
    if not shutil.which("nvcc"):
        env["PATH"] += os.pathsep + str(Path(nvcc).parent)
    if "site-packages" in nvcc:  # the wheels keep their libraries in lib, not lib64
        library_folders = [env.get("LIBRARY_PATH"), str(Path(nvcc).parents[1] / "lib")]
        env["LIBRARY_PATH"] = os.pathsep.join(filter(None, library_folders))
    return env


def _raise_if_arch_is_unsupported(printed: str) -> None:
    """Raise SweeperError if nvcc has refused the GPU's architecture, as it would at every point."""
    refusal = _UNSUPPORTED_ARCH.search(printed)
    if not refusal:
        return
    sm = refusal[1]
    if int(sm) < _OLDEST_SM_OF_CUDA_13:
        remedy = f"Use CUDA 12, since 13 targets nothing below sm_{_OLDEST_SM_OF_CUDA_13}."
    else:
        remedy = "Use a newer CUDA toolkit."
    raise SweeperError(f"build: this nvcc cannot compile for sm_{sm}. {remedy}")


def _first_error(output: Output) -> str:
    """Return the first line of a build's output that tells of an error, or else its last line."""
    for line in output.text.splitlines():
        if _ERROR_LINE.search(line):
            return line.strip()[:LONGEST_QUOTE_CHARACTERS]
    return output.last_line
