"""Builds programs on demand, each in a folder of its own, and caches them by their inputs."""

import contextlib
import dataclasses
import json
import logging
import mmap
import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sweeper.build import tree
from sweeper.build.machine_code import code_hash, with_instructions
from sweeper.build.sources import FileChanged, stamps
from sweeper.build.specs import BuildSpec, BuildSpecs
from sweeper.errors import SweeperError
from sweeper.gpu.resources import Resources, from_build_log, from_cuobjdump
from sweeper.gpu.toolkit import ask, find_tool
from sweeper.model import Verdict
from sweeper.process.launcher import Launcher
from sweeper.process.output import Output
from sweeper.store.folder import Store, unique

log = logging.getLogger("sweeper")

_LOADABLE = {".so", ".dll", ".cubin", ".ptx", ".fatbin"}
JOBS = min(os.cpu_count() or 1, 16)


@dataclass(frozen=True)
class Built:
    program: str
    kernels: tuple[Resources, ...] = ()
    verdict: Verdict = dataclasses.field(default_factory=Verdict)
    code: str | None = None  # a hash of its machine code


def has_device_code(program: str) -> bool:
    with contextlib.suppress(OSError, ValueError), Path(program).open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ).find(b".nv_fatb") >= 0
    return False


def kernels_in(program: str) -> tuple[Resources, ...]:
    cuobjdump = find_tool("cuobjdump") if has_device_code(program) else None
    return tuple(from_cuobjdump(ask([cuobjdump, "--dump-resource-usage", program], 600))) if cuobjdump else ()


class BuildCache:
    def __init__(self, store: Store, specs: BuildSpecs, launcher: Launcher) -> None:
        self._store, self._specs, self._launcher = store, specs, launcher
        self._built: dict[str, Built] = {}
        self._state = threading.Condition()
        self._building, self._timing = False, 0
        self._generated: set[Path] = set()  # files that one step of a build writes, and a later one reads

    def get(self, spec: BuildSpec) -> Built | None:
        if (key := self._specs.key(spec)) not in self._built:
            with contextlib.suppress(FileNotFoundError, ValueError):
                stamp = json.loads((self._store.builds / f"{key}.json").read_bytes())
                # A stamp that does not name its sources was never checked against them.
                if stamp.get("sources") == spec.sources and (program := self._store.builds / stamp["program"]).exists():
                    self._built[key] = Built(
                        str(program), tuple(Resources(**k) for k in stamp["kernels"]), code=stamp.get("code")
                    )
        return self._built.get(key)

    def require_unchanged(self, spec: BuildSpec) -> None:
        sources = [path for path in spec.files if path not in self._generated]
        self._specs.sources.require_unchanged([*sources, *self._specs.compiler_paths.values()])
        self._specs.require_no_new_sources(spec)

    @contextlib.contextmanager
    def no_builds(self) -> Iterator[None]:
        """Keeps compilers off the host while it is being timed."""
        with self._state:
            self._state.wait_for(lambda: not self._building)
            self._timing += 1
        try:
            yield
        finally:
            with self._state:
                self._timing -= 1
                self._state.notify_all()

    def make(self, specs: Sequence[BuildSpec]) -> None:
        """Build, side by side, the first few that are not cached."""
        import joblib

        with self._state:
            self._state.wait_for(lambda: not self._building)
            self._building = True
            self._state.wait_for(lambda: not self._timing)
        try:
            missing = list({self._specs.key(spec): spec for spec in specs if not self.get(spec)}.values())[: 2 * JOBS]
            alone = bool(self._generated)
            joblib.Parallel(1 if alone else JOBS, backend="threading")(
                joblib.delayed(self._make)(spec, alone=alone) for spec in missing
            )
            if self._generated and not alone:
                names = ", ".join(sorted(map(self._specs.sources.shown, self._generated)))
                log.warning(
                    f"The build itself writes {names}, so builds are made one at a time. build.copy avoids that."
                )
        finally:
            with self._state:
                self._building = False
                self._state.notify_all()

    def _make(self, spec: BuildSpec, *, alone: bool) -> None:
        """Keeps nothing unless the sources were the planned ones from start to end."""
        key = self._specs.key(spec)
        with contextlib.suppress(FileChanged):
            self.require_unchanged(spec)
            written: list[set[Path]] = [set(), set()]
            for each in written:  # an edit that was undone meanwhile; or, if it happens again, the build's own doing
                before = stamps(path for path in spec.files if path not in self._generated)
                folder = self._store.builds / f"{key}-{unique()[:8]}"  # other nodes may be at it too
                built = self._build(spec, folder, each)
                if stamps(before) == before:
                    break
            self._generated |= written[0] & written[1]
            self.require_unchanged(spec)
            if self._generated and not alone:  # it may have read what another build wrote
                return
            if built.verdict.status == "ok":
                program = Path(built.program).relative_to(self._store.builds).as_posix()
                stamp = {"program": program, "sources": spec.sources, "kernels": list(map(vars, built.kernels))}
                self._store.write_text(self._store.builds / f"{key}.json", json.dumps(stamp | {"code": built.code}))
            self._built[key] = built

    def _build(self, spec: BuildSpec, folder: Path, written: set[Path]) -> Built:
        """Adds to `written` the files that changed before the first step that reads them."""
        campaign, build = self._specs.campaign, spec.build
        program = folder / (re.sub(r"[^\w.-]", "_", campaign.name) + (".exe" if sys.platform == "win32" else ""))
        values, cwd = campaign.placeholders(spec.values, binary=str(program), arch=self._specs.arch), campaign.root
        folder.mkdir(parents=True)
        if build.copy:
            cwd = folder / "source"
            tree.copy(campaign.root / build.copy.render(values), cwd)
        if build.output:
            program = (cwd if build.copy else folder) / build.output.render(values)
            program.unlink(missing_ok=True)
        output = Output(kept=1 << 26)
        before, problem = stamps(spec.files), None
        for at, step in enumerate(build.run):
            changed = stamps(spec.files).items() - before.items()
            written.update(path for path, _ in changed if spec.files[path] == at > 0)
            if problem := self._step(step.render(values), cwd, output):
                break
        said = output.text
        (folder / "build.log").write_text(said, encoding="utf-8")
        if refused := re.search(r"Unsupported gpu architecture '?\w+?_([0-9]+)", said):
            too_old = int(refused[1]) < 75
            fix = "Use CUDA 12, since 13 targets nothing below sm_75." if too_old else "Use a newer CUDA toolkit."
            raise SweeperError(f"build: this nvcc cannot compile for sm_{refused[1]}. {fix}")
        if not problem and not os.access(program, os.X_OK):
            problem = f"it made no program at {program.name}"
        if problem:
            status = "invalid" if "too much shared data" in said else "failed"
            return Built("", (), Verdict(status, f"the build failed: {problem} (see {folder / 'build.log'})"))
        kernels = with_instructions(from_build_log(said, self._specs.arch) or kernels_in(str(program)), str(program))
        # The program may load what was built beside it.
        beside = [path for path in folder.rglob("*") if not build.copy or _LOADABLE.intersection(path.suffixes)]
        others = sorted(path for path in beside if path.is_file() and path not in (program, folder / "build.log"))
        return Built(str(program), kernels, code=code_hash([program, *others]))

    def _step(self, argv: list[str], cwd: Path, output: Output) -> str | None:
        """Returns what went wrong, if anything did."""
        (name, *arguments), env = argv, self._environment()
        tool = str(cwd / name) if Path(name).name != name else shutil.which(name, path=env["PATH"]) or find_tool(name)
        # In a copy, what an earlier make left is up to date by its times. Autotools would configure again.
        if cwd != self._specs.campaign.root and name in ("make", "gmake") and not (cwd / "configure").exists():
            arguments.insert(0, "-B")
        try:
            code = self._launcher.run([tool or name, *arguments], env, cwd, output).code
        except OSError as error:
            raise SweeperError(f"build: '{name}' cannot run: {error.strerror}.") from None
        return (_first_error(output) or f"{name} exited with {code}") if code else None

    def _environment(self) -> dict[str, str]:
        """Asks ptxas for its figures without touching the user's command, and lets a Makefile find nvcc."""
        env = {"PATH": os.defpath, **os.environ, **self._specs.env}
        env["NVCC_APPEND_FLAGS"] = f"{env.get('NVCC_APPEND_FLAGS', '')} --resource-usage".strip()
        nvcc = find_tool("nvcc")
        if nvcc and not shutil.which("nvcc"):
            env["PATH"] += os.pathsep + str(Path(nvcc).parent)
        if nvcc and "site-packages" in nvcc:  # the wheels keep their libraries in lib, not lib64
            env["LIBRARY_PATH"] = os.pathsep.join(
                filter(None, [env.get("LIBRARY_PATH"), str(Path(nvcc).parents[1] / "lib")])
            )
        return env


def _first_error(output: Output) -> str:
    errors = (line.strip() for line in output.text.splitlines() if re.search(r"\b(error|fatal)\b", line, re.IGNORECASE))
    return next(errors, output.last_line)[:300]
