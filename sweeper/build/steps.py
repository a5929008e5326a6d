"""Makes one build, in a folder of its own."""

import dataclasses
import os
import re
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sweeper.build import tree
from sweeper.build.compilers import Compilers
from sweeper.build.machine_code import code_hash, kernels_in, with_instructions
from sweeper.build.sources import Sources, stamps
from sweeper.config.secrets import Secrets
from sweeper.dependencies.outputs import ANY_KEY
from sweeper.dependencies.watch import Watch
from sweeper.dependencies.watched import Copy, Loaded, Watched
from sweeper.errors import SweeperError
from sweeper.gpu.resources import Resources, from_build_log
from sweeper.gpu.toolkit import find_tool
from sweeper.model import Verdict
from sweeper.process.launcher import Launcher
from sweeper.process.output import Output
from sweeper.specs.launch import BuildSpec, revealed
from sweeper.specs.places import ARCH, BINARY, Folders

_LOADABLE = {".so", ".dll", ".cubin", ".ptx", ".fatbin"}
_KEPT_LOG_BYTES = 1 << 26
_OLDEST_FOR_CUDA_13 = 75


@dataclass(frozen=True)
class Workshop:
    """What all the builds of one run share."""

    folders: Folders
    arch: str
    program_name: str
    sources: Sources
    compilers: Compilers
    secrets: Secrets

    def files_of(self, spec: BuildSpec) -> dict[Path, int]:
        """Return a build's named sources, each with the first step that reads it."""
        return {Path(self.folders.filled(source.file.path)): source.step for source in reversed(spec.sources)}


@dataclass(frozen=True)
class Built:
    """A finished build: its program and kernels, or why there is none."""

    program: str
    kernels: tuple[Resources, ...] = ()
    verdict: Verdict = dataclasses.field(default_factory=Verdict)
    code: str | None = None  # a hash of its machine code
    loaded: Loaded = dataclasses.field(default_factory=Loaded)
    copy: Copy | None = None


class Builder:
    """Runs the steps of one spec."""

    def __init__(self, spec: BuildSpec, workshop: Workshop, launcher: Launcher, watch: Watch, folder: Path) -> None:
        self._spec = spec
        self._workshop = workshop
        self._launcher = launcher
        self._watch = watch
        self._folder = folder
        self._output = Output(kept=_KEPT_LOG_BYTES)
        self._environment = _environment(revealed(spec.env), workshop.folders)
        self._cwd = folder / "source" if spec.copy else workshop.folders.root
        self.generated: set[Path] = set()  # named sources that changed before the first step that reads them

    def build(self) -> Built:
        spec = self._spec
        workshop = self._workshop
        name = re.sub(r"[^\w.-]", "_", workshop.program_name) + (".exe" if sys.platform == "win32" else "")
        program = self._folder / name
        marks = {BINARY: str(program), ARCH: workshop.arch}
        steps = [[workshop.folders.filled(word, marks) for word in step] for step in spec.steps]
        original = Path(workshop.folders.filled(spec.copy, marks)) if spec.copy else None
        copy = Copy(str(self._cwd.resolve()), os.path.normpath(original)) if original else None

        self._folder.mkdir(parents=True)
        self._watch.begin(
            Watched(
                key=ANY_KEY,
                words=[word for step in steps for word in step],
                cwd=str(self._cwd),
                environment=self._environment,
                declared=set(map(str, workshop.files_of(spec))),
                tools=list(workshop.compilers.versions),
                copy=copy,
            )
        )
        if original:
            tree.copy(original, self._cwd)
        if spec.output:
            program = (self._cwd if original else self._folder) / workshop.folders.filled(spec.output, marks)
            program.unlink(missing_ok=True)
        problem = self._run(steps)
        built = self._judged(program, problem)
        if copy and original:
            copy = dataclasses.replace(copy, generated=frozenset(tree.generated_in(self._cwd, original)))
        return dataclasses.replace(built, loaded=self._watch.loaded(), copy=copy)

    def _run(self, steps: list[list[str]]) -> str | None:
        """Return what went wrong, if anything did."""
        first_reader = self._workshop.files_of(self._spec)
        before = stamps(first_reader)
        for number, argv in enumerate(steps):
            changed = stamps(first_reader).items() - before.items()
            self.generated.update(path for path, _ in changed if first_reader[path] == number > 0)
            problem = self._run_step(argv)
            if problem:
                return problem
        return None

    def _run_step(self, argv: list[str]) -> str | None:
        name, *arguments = argv
        if Path(name).name != name:
            tool = str(self._cwd / name)
        else:
            tool = shutil.which(name, path=self._environment["PATH"]) or find_tool(name) or name
        # In a copy, what an earlier make left is up to date by its times. Autotools would configure again.
        if self._spec.copy and name in ("make", "gmake") and not (self._cwd / "configure").exists():
            arguments.insert(0, "-B")
        environment = {**self._environment, **self._watch.starting([tool])}
        try:
            code = self._launcher.run([tool, *arguments], environment, self._cwd, self._output).code
        except OSError as error:
            raise SweeperError(f"build: '{name}' cannot run: {error.strerror}.") from None
        return (_first_error(self._output) or f"{name} exited with {code}") if code else None

    def _judged(self, program: Path, problem: str | None) -> Built:
        secrets = self._workshop.secrets
        printed = secrets.hide(self._output.text)
        log_file = self._folder / "build.log"
        log_file.write_text(printed, encoding="utf-8")
        refused = re.search(r"Unsupported gpu architecture '?\w+?_([0-9]+)", printed)
        if refused:
            is_too_old = int(refused[1]) < _OLDEST_FOR_CUDA_13
            fix = "Use CUDA 12, since 13 targets nothing below sm_75." if is_too_old else "Use a newer CUDA toolkit."
            raise SweeperError(f"build: this nvcc cannot compile for sm_{refused[1]}. {fix}")
        if not problem and not os.access(program, os.X_OK):
            problem = f"it made no program at {program.name}"
        if problem:
            status = "invalid" if "too much shared data" in printed else "failed"
            return Built("", (), Verdict(status, f"the build failed: {secrets.hide(problem)} (see {log_file})"))

        resources = from_build_log(printed, self._workshop.arch) or kernels_in(str(program))
        # The program may load what was built beside it.
        beside = [
            path for path in self._folder.rglob("*") if not self._spec.copy or _LOADABLE.intersection(path.suffixes)
        ]
        others = sorted(path for path in beside if path.is_file() and path not in (program, log_file))
        return Built(str(program), with_instructions(resources, str(program)), code=code_hash([program, *others]))


def _environment(variables: Mapping[str, str], folders: Folders) -> dict[str, str]:
    """Return a build's variables. They ask ptxas for its figures, and let a Makefile find nvcc."""
    env = {"PATH": os.defpath, **os.environ, **{name: folders.filled(value) for name, value in variables.items()}}
    env["NVCC_APPEND_FLAGS"] = f"{env.get('NVCC_APPEND_FLAGS', '')} --resource-usage".strip()
    nvcc = find_tool("nvcc")
    if nvcc and not shutil.which("nvcc"):
        env["PATH"] += os.pathsep + str(Path(nvcc).parent)
    if nvcc and "site-packages" in nvcc:  # the wheels keep their libraries in lib, not lib64
        folders_of_libraries = [env.get("LIBRARY_PATH"), str(Path(nvcc).parents[1] / "lib")]
        env["LIBRARY_PATH"] = os.pathsep.join(filter(None, folders_of_libraries))
    return env


def _first_error(output: Output) -> str:
    errors = (line.strip() for line in output.text.splitlines() if re.search(r"\b(error|fatal)\b", line, re.IGNORECASE))
    return next(errors, output.last_line)[:300]
