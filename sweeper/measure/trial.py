"""Tells a broken profiler from failing points, where its complaint is one that sweeper does not know."""

import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from sweeper.model import Diagnosis, Pass, Result, Scope
from sweeper.passes import PassKind
from sweeper.store.writer import Writer

ENOUGH = 3  # launches


class Blocked(Exception):
    """A cause that would hit every point."""

    def __init__(self, pass_: Pass, diagnosis: Diagnosis, lacking: Collection[str] = ()) -> None:
        super().__init__(f"{pass_.profiler}: {diagnosis}")
        self.pass_, self.diagnosis, self.lacking = pass_, diagnosis, lacking


class Trial:
    """Until a pass has worked once, a launch that fails under the profiler but passes without it is held back."""

    def __init__(self, writer: Writer, worked_before: Collection[PassKind], *, retrying: bool) -> None:
        self._writer, self._worked_before = writer, worked_before
        self._proven = set(worked_before if retrying else ())
        self._tries: Counter[PassKind] = Counter()
        self._held: dict[PassKind, list[tuple[Result, Mapping[str, Any] | None]]] = defaultdict(list)
        self._lock = threading.Lock()

    def wants_bare_launch(self, kind: PassKind) -> bool:
        with self._lock:
            self._tries[kind] += 1
            return kind not in self._proven and self._tries[kind] <= ENOUGH + len(self._held[kind])

    def add(self, result: Result, command: Mapping[str, Any] | None, *, passes_bare: bool) -> None:
        kind = result.pass_.kind
        with self._lock:
            if passes_bare and kind not in self._proven:
                self._held[kind].append((result, command))
                if len(self._held[kind]) >= ENOUGH:
                    raise _blocked(result)
                return
            if result.verdict.status in ("ok", "wrong"):
                self._proven.add(kind)
            released = self._held.pop(kind, []) if kind in self._proven else []
        for each in (*released, (result, command)):
            self._writer.add(*each)

    def close(self) -> None:
        """When the points have run out."""
        for kind, held in self._held.items():
            for result, command in held:
                if kind not in self._worked_before:
                    raise _blocked(result)
                self._writer.add(result, command)


def _blocked(result: Result) -> Blocked:
    cause = f"the program works without it, but not under it ({(result.verdict.message or '').rstrip('.')})"
    remedy = f"Its output is under logs/{result.launch_id}. Try `sweeper doctor`, or another profiler."
    return Blocked(result.pass_, Diagnosis(cause, remedy, Scope.MACHINE))
