"""Builds programs on demand, and reuses a build for as long as all that it was made from is unchanged."""

import contextlib
import json
import logging
import os
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sweeper.build import tree
from sweeper.build.sources import FileChanged, stamps
from sweeper.build.steps import Builder, Built, Workshop
from sweeper.dependencies.dependency import Vantage
from sweeper.dependencies.watch import Watch
from sweeper.dependencies.watched import Copy, Loaded
from sweeper.dependencies.watcher import Watcher
from sweeper.gpu.resources import Resources
from sweeper.model import digest
from sweeper.process.launcher import Launcher
from sweeper.specs.launch import BuildSpec
from sweeper.specs.places import ARCH
from sweeper.store.folder import Store, unique
from sweeper.store.runs import Run

log = logging.getLogger("sweeper")

JOBS = min(os.cpu_count() or 1, 16)


class BuildCache:
    """The builds in a store. It serves all the workers of one run."""

    def __init__(self, store: Store, run: Run, workshop: Workshop, launcher: Launcher, watcher: Watcher) -> None:
        self._store = store
        self._run = run
        self._workshop = workshop
        self._launcher = launcher
        self._watcher = watcher
        self._built: dict[str, Built] = {}  # by the spec's key
        self._state = threading.Condition()
        self._is_building = False
        self._timed_launches = 0
        self._generated: set[Path] = set()  # files that one step of a build writes, and a later one reads
        self._shared: set[Path] = set()  # files that several builds write and read

    def get(self, spec: BuildSpec) -> Built | None:
        if spec.key not in self._built:
            for stamp in self._stamps(spec):
                if self._is_reusable(stamp):
                    self._built[spec.key] = self._from_stamp(spec, stamp)
                    break
        return self._built.get(spec.key)

    def _stamp_file(self, spec: BuildSpec) -> Path:
        """Return the file that lists a spec's builds. There is one for each state of what they were seen to read."""
        uses_arch = any(ARCH in word for step in spec.steps for word in step)
        arch = self._workshop.arch if uses_arch else ""
        return self._store.builds / f"{digest(spec.key, arch, *self._workshop.compilers.versions.values())}.json"

    def _stamps(self, spec: BuildSpec) -> list[dict[str, Any]]:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return list(json.loads(self._stamp_file(spec).read_bytes()))
        return []

    def _is_reusable(self, stamp: dict[str, Any]) -> bool:
        if self._run.is_fresh and stamp["run_id"] < self._run.run_id:
            return False
        is_there = (self._store.builds / stamp["program"]).exists()
        return is_there and not any(self._watcher.present.changes(stamp["loaded"], Vantage.SAME_MACHINE).values())

    def _from_stamp(self, spec: BuildSpec, stamp: dict[str, Any]) -> Built:
        copy = None
        if spec.copy:
            copied = (self._store.builds / Path(stamp["program"]).parts[0] / "source").resolve()
            original = os.path.normpath(self._workshop.folders.filled(spec.copy, {ARCH: self._workshop.arch}))
            copy = Copy(str(copied), original, frozenset(stamp["generated"]))
            tree.refresh(copied, Path(original), copy.generated)
        return Built(
            program=str(self._store.builds / stamp["program"]),
            kernels=tuple(Resources(**kernel) for kernel in stamp["kernels"]),
            code=stamp["code"],
            loaded=Loaded(tuple(stamp["loaded"])),
            copy=copy,
        )

    def _add_stamp(self, spec: BuildSpec, built: Built) -> None:
        stamp = {
            "program": Path(built.program).relative_to(self._store.builds).as_posix(),
            "run_id": self._run.run_id,
            "kernels": list(map(vars, built.kernels)),
            "code": built.code,
            "loaded": built.loaded.set_ids,
            "generated": sorted(built.copy.generated) if built.copy else [],
        }
        self._watcher.save()
        self._store.write_text(self._stamp_file(spec), json.dumps([stamp, *self._stamps(spec)]))

    def require_unchanged(self, spec: BuildSpec) -> None:
        """Raise FileChanged unless a build would be made from the sources that its key stands for."""
        files = self._workshop.files_of(spec)
        sources = [path for path in files if path not in self._generated]
        self._workshop.sources.require_unchanged([*sources, *self._workshop.compilers.paths.values()])
        if not spec.copy:
            return
        folder = Path(self._workshop.folders.filled(spec.copy, {ARCH: self._workshop.arch}))
        if folder.is_dir():  # a makefile may compile whatever it finds
            for source in tree.sources_in(folder):
                if folder / source not in files:
                    raise FileChanged(folder / source)

    @contextlib.contextmanager
    def no_builds(self) -> Iterator[None]:
        """Keep compilers off the host while it is being timed."""
        with self._state:
            self._state.wait_for(lambda: not self._is_building)
            self._timed_launches += 1
        try:
            yield
        finally:
            with self._state:
                self._timed_launches -= 1
                self._state.notify_all()

    @contextlib.contextmanager
    def _no_timed_launches(self) -> Iterator[None]:
        """Wait for other builds and for timed launches to end, and hold new ones back."""
        with self._state:
            self._state.wait_for(lambda: not self._is_building)
            self._is_building = True
            self._state.wait_for(lambda: not self._timed_launches)
        try:
            yield
        finally:
            with self._state:
                self._is_building = False
                self._state.notify_all()

    def make(self, specs: Sequence[BuildSpec]) -> None:
        """Build, side by side, the first few that are not cached."""
        with self._no_timed_launches():
            distinct = {spec.key: spec for spec in specs}
            missing = [spec for spec in distinct.values() if not self.get(spec)][: 2 * JOBS]
            one_at_a_time = bool(self._written_by_builds)
            builds = self._make_all(missing, 1 if one_at_a_time else JOBS)
            if self._written_by_builds and not one_at_a_time:  # one may have read what another wrote
                names = ", ".join(sorted(map(self._workshop.sources.shown, self._written_by_builds)))
                log.warning(
                    f"The build itself writes {names}, so builds are made one at a time. build.copy avoids that."
                )
                return
            for key, built in builds.items():
                if built.verdict.status == "ok":
                    self._add_stamp(distinct[key], built)
            self._built |= builds

    @property
    def _written_by_builds(self) -> set[Path]:
        return self._generated | self._shared

    def _make_all(self, specs: Sequence[BuildSpec], jobs: int) -> dict[str, Built]:
        """Return the builds by their specs' keys, and note the files that several of them both wrote and read."""
        import joblib

        made = joblib.Parallel(jobs, backend="threading")(map(joblib.delayed(self._make), specs))
        builds = {spec.key: built for spec, built in zip(specs, made, strict=True) if built}
        uses = Counter(path for built in builds.values() for path in built.loaded.read_back)
        self._shared.update(Path(path) for path, count in uses.items() if count > 1 and self._is_users(path))
        return builds

    def _is_users(self, path: str) -> bool:
        return Path(path).is_relative_to(self._workshop.folders.root)

    def _make(self, spec: BuildSpec) -> Built | None:
        """Return a build, unless the named sources were not the planned ones from start to end."""
        with contextlib.suppress(FileChanged):
            self.require_unchanged(spec)
            built, generated, is_steady = self._build_once(spec)
            if not is_steady:  # an edit was undone meanwhile; or, if it happens again, the build did it itself
                built, generated_again, _ = self._build_once(spec)
                self._generated |= generated & generated_again
            self.require_unchanged(spec)
            return built
        return None

    def _build_once(self, spec: BuildSpec) -> tuple[Built, set[Path], bool]:
        """Return a build, the named sources that its own steps seem to write, and whether none was touched."""
        before = stamps(path for path in self._workshop.files_of(spec) if path not in self._generated)
        folder = self._store.builds / f"{spec.key}-{unique()[:8]}"  # other nodes may be at it too
        with Watch(self._watcher) as watch:
            builder = Builder(spec, self._workshop, self._launcher, watch, folder)
            built = builder.build()
        return built, builder.generated, stamps(before) == before
