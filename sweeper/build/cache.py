"""This module builds programs on demand, and reuses a build while all that it was made from is unchanged."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sweeper.build import tree
from sweeper.build.ccache.compiler_cache import CompilerCache
from sweeper.build.host_turns import HostTurns
from sweeper.build.linked_files import LinkedFiles
from sweeper.build.shared_files import SharedFiles
from sweeper.build.sources import FileChanged, stamps
from sweeper.build.steps import Builder, Built, Savings, Workshop
from sweeper.build.stored_builds import StoredBuilds
from sweeper.dependencies.trace_session import Watch
from sweeper.dependencies.watcher import Watcher
from sweeper.model import Status
from sweeper.process.launcher import Launcher
from sweeper.specs.build import BuildSpec
from sweeper.store.folder import Store, unique_name
from sweeper.store.runs import Run

log = logging.getLogger("sweeper")

# Both limits are by judgement. A batch keeps the cores busy, and is small enough for the first results to come soon.
_PARALLEL_BUILDS = min(os.cpu_count() or 1, 16)
_BUILDS_IN_BATCH = 2 * _PARALLEL_BUILDS


@dataclass(frozen=True)
class _Attempt:
    """An attempt is one execution of a build's steps, with what happened to its named sources meanwhile."""

    built: Built
    generated: set[Path]  # the sources that its own steps seem to write
    were_sources_touched: bool


class BuildCache:
    """A build cache gives all the workers of one run their builds, from the store or by making them."""

    def __init__(self, store: Store, run: Run, workshop: Workshop, launcher: Launcher, watcher: Watcher) -> None:
        self.host_turns = HostTurns()
        self.linked_files = LinkedFiles()
        self._store = store
        self._workshop = workshop
        self._launcher = launcher
        self._watcher = watcher
        self._savings = Savings(shared_files=SharedFiles(store.shared_files), compiler_cache=CompilerCache(store, run))
        self._stored = StoredBuilds(store, run, workshop, watcher, self._savings.shared_files)
        self._built_by_key: dict[str, Built] = {}
        self._doubts_told: set[str] = set()
        self._generated: set[Path] = set()  # files that one step of a build writes, and a later one reads
        self._shared: set[Path] = set()  # files that several builds write and read

    def get(self, spec: BuildSpec) -> Built | None:
        """Return a spec's build, or None if it has yet to be made."""
        if spec.key not in self._built_by_key:
            stored = self._stored.find(spec)
            if stored:
                self.linked_files.add(stored.copy)
                self._built_by_key[spec.key] = stored
        return self._built_by_key.get(spec.key)

    def require_unchanged(self, spec: BuildSpec) -> None:
        """Raise FileChanged unless a build would be made from the sources that its key stands for."""
        workshop = self._workshop
        workshop.sources.require_unchanged([*self._users_sources(spec), *workshop.compilers.paths.values()])

        folder = workshop.folder_to_build_in(spec)
        if not folder or not folder.is_dir():
            return
        named_files = workshop.files_of(spec)
        for source in tree.sources_in(folder):
            if folder / source not in named_files:  # it is new, and a makefile may compile whatever it finds
                raise FileChanged(folder / source)

    def make(self, specs: Sequence[BuildSpec]) -> None:
        """Build, side by side, the first few of the specs that have no build yet.

        A build that cannot be trusted is dropped, so the caller asks with `get` and tries again.
        """
        with self.host_turns.building():
            spec_by_key = {spec.key: spec for spec in specs}
            missing = [spec for spec in spec_by_key.values() if not self.get(spec)]
            is_side_by_side = not self._written_by_builds
            built_by_key = self._make_batch(missing[:_BUILDS_IN_BATCH], _PARALLEL_BUILDS if is_side_by_side else 1)

            if self._savings.shared_files.stop_sharing_spoilt():
                return
            if is_side_by_side and self._written_by_builds:  # one build may have read what another wrote
                names = ", ".join(sorted(map(self._workshop.sources.shown, self._written_by_builds)))
                log.warning(
                    f"The build itself writes {names}, so builds are made one at a time. build.copy avoids that."
                )
                return
            for key, built in built_by_key.items():
                if built.verdict.status == Status.OK:
                    self._stored.add(spec_by_key[key], built)
                    self.linked_files.add(built.copy)
                self._tell_once(built.doubts)
            self._built_by_key |= built_by_key

    def _tell_once(self, doubts: Sequence[str]) -> None:
        for doubt in doubts:
            if doubt not in self._doubts_told:
                self._doubts_told.add(doubt)
                log.warning(doubt)

    @property
    def _written_by_builds(self) -> set[Path]:
        """Return the files in the user's folder that builds have been seen to write and then read."""
        return self._generated | self._shared

    def _users_sources(self, spec: BuildSpec) -> list[Path]:
        """Return a build's named sources, less those that it generates itself."""
        return [path for path in self._workshop.files_of(spec) if path not in self._generated]

    def _make_batch(self, specs: Sequence[BuildSpec], at_once: int) -> dict[str, Built]:
        """Return the builds by their specs' keys, and note the files that several of them both wrote and read."""
        import joblib

        in_threads = joblib.Parallel(at_once, backend="threading")
        builds = in_threads(joblib.delayed(self._make_one)(spec) for spec in specs)
        built_by_key = {spec.key: built for spec, built in zip(specs, builds, strict=True) if built}

        builds_by_file: Counter[str] = Counter()
        for built in built_by_key.values():
            builds_by_file.update(built.loaded.read_back)
        for file, count in builds_by_file.items():
            if count > 1 and Path(file).is_relative_to(self._workshop.folders.root):
                self._shared.add(Path(file))
        return built_by_key

    def _make_one(self, spec: BuildSpec) -> Built | None:
        """Return a new build, or None if its named sources were not the planned ones from start to end."""
        try:
            self.require_unchanged(spec)
            attempt = self._attempt(spec)
            if attempt.were_sources_touched:
                # Someone may have made an edit and undone it. What is written again is written by the build itself.
                first_attempt = attempt
                attempt = self._attempt(spec)
                self._generated |= first_attempt.generated & attempt.generated
            self.require_unchanged(spec)
        except FileChanged:
            return None
        return attempt.built

    def _attempt(self, spec: BuildSpec) -> _Attempt:
        sources = self._users_sources(spec)
        stamps_before = stamps(sources)
        folder = self._store.builds / f"{spec.key}-{unique_name()[:8]}"  # other nodes may be making the same build
        with Watch(self._watcher) as watch:
            builder = Builder(spec, self._workshop, self._savings, self._launcher, watch, folder)
            built = builder.build()
        return _Attempt(built=built, generated=builder.generated, were_sources_touched=stamps(sources) != stamps_before)
