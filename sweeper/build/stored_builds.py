"""This module lists finished builds in the store, and finds one whose inputs are still unchanged."""

import json
import os
from pathlib import Path
from typing import Any, TypedDict

from sweeper.build import tree
from sweeper.build.shared_files import SharedFiles
from sweeper.build.steps import COPY_FOLDER, Built, Workshop
from sweeper.dependencies.dependency import Vantage
from sweeper.dependencies.watch_records import Copy, Loaded
from sweeper.dependencies.watcher import Watcher
from sweeper.gpu.resources import Resources
from sweeper.hashing import digest
from sweeper.specs.build import BuildSpec
from sweeper.specs.places import ARCH
from sweeper.store.folder import Store
from sweeper.store.runs import Run


class _Record(TypedDict):
    """A record describes one finished build, as the store has it in JSON."""

    program: str  # its path within builds/
    run_id: str
    kernels: list[dict[str, Any]]
    code: str | None
    loaded: list[str]  # the ids of the sets of what it was seen to read
    generated: list[str]  # the files that it made in its copy of a folder


class StoredBuilds:
    """A spec has a stored build for each state of the files that its steps were seen to read."""

    def __init__(self, store: Store, run: Run, workshop: Workshop, watcher: Watcher, shared_files: SharedFiles) -> None:
        self._store = store
        self._run = run
        self._workshop = workshop
        self._watcher = watcher
        self._shared_files = shared_files

    def find(self, spec: BuildSpec) -> Built | None:
        """Return the newest stored build of a spec that may be reused, if there is one."""
        for record in self._records(spec):
            if self._is_reusable(record):
                return self._restore(spec, record)
        return None

    def add(self, spec: BuildSpec, built: Built) -> None:
        """List a build that has worked, so that later runs find it."""
        record = _Record(
            program=Path(built.program).relative_to(self._store.builds).as_posix(),
            run_id=self._run.run_id,
            kernels=[vars(kernel) for kernel in built.kernels],
            code=built.code,
            loaded=list(built.loaded.set_ids),
            generated=sorted(built.copy.generated) if built.copy else [],
        )
        self._watcher.save()  # first, so that no record names a set which is not stored
        self._store.write_text(self._records_file(spec), json.dumps([record, *self._records(spec)]))

    def _records_file(self, spec: BuildSpec) -> Path:
        """Return the file that lists a spec's builds with today's compilers."""
        texts = [word for step in spec.steps for word in step] + [define.value for define in spec.defines]
        uses_arch = any(ARCH in text for text in texts)
        arch = self._workshop.arch if uses_arch else ""
        versions = self._workshop.compilers.versions.values()
        return self._store.builds / f"{digest(spec.key, arch, *versions)}.json"

    def _records(self, spec: BuildSpec) -> list[_Record]:
        """Return the records of a spec's builds, newest first. A damaged file only costs a new build."""
        try:
            return list(json.loads(self._records_file(spec).read_bytes()))
        except (FileNotFoundError, ValueError):
            return []

    def _is_reusable(self, record: _Record) -> bool:
        is_from_earlier_run = record["run_id"] < self._run.run_id
        if self._run.is_fresh and is_from_earlier_run:
            return False
        if not (self._store.builds / record["program"]).exists():
            return False
        changes = self._watcher.present.changes(record["loaded"], Vantage.SAME_MACHINE)
        return not any(changes.values())

    def _refresh(self, spec: BuildSpec, copy: Copy) -> None:
        """Make a finished build's copy agree with the user's folder, apart from what the build has made."""
        original = Path(copy.original)
        place_file = self._shared_files.placer(original / (spec.within or ""), spec.output)
        tree.refresh(Path(copy.folder), original, copy.generated, place_file)

    def _restore(self, spec: BuildSpec, record: _Record) -> Built:
        """Return the build that a record describes, with its copy of the user's folder brought up to date."""
        copy = None
        original = self._workshop.folder_to_copy(spec)
        if original:
            build_folder = self._store.builds / Path(record["program"]).parts[0]
            copy = Copy(
                folder=str((build_folder / COPY_FOLDER).resolve()),
                original=os.path.normpath(original),
                generated=frozenset(record["generated"]),
            )
            self._refresh(spec, copy)
        return Built(
            program=str(self._store.builds / record["program"]),
            kernels=tuple(Resources(**kernel) for kernel in record["kernels"]),
            code=record["code"],
            loaded=Loaded(set_ids=tuple(record["loaded"])),
            copy=copy,
        )
