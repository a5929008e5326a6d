"""This module has a campaign's `static` function compile many points, in one process and its children."""

import json
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from sweeper.build.sources import FileChanged
from sweeper.build.steps import Built
from sweeper.errors import SweeperError
from sweeper.hashing import digest
from sweeper.measure.compilations import Compiled, arguments_of, process_of
from sweeper.measure.function_job import with_job
from sweeper.measure.judge import how_it_ended
from sweeper.measure.static_command import static_launch_for
from sweeper.measure.station import Station
from sweeper.measure.task_line import TaskLine
from sweeper.model import Pass, Verdict
from sweeper.process.compiling.protocol import Compilation
from sweeper.process.host_protocol import EVENT_MARK, Event, Job
from sweeper.process.output import Output
from sweeper.specs.launch import LaunchSpec, PlannedPoint
from sweeper.store.folder import unique_name

Ready = Callable[[PlannedPoint], None]  # it is told of each point whose compilation the run now has


def compile_points(
    station: Station, points: Sequence[PlannedPoint], pass_: Pass, ready: Ready, tools: Sequence[str]
) -> None:
    """Get the compilation of each point. No launch is timed meanwhile, by any worker.

    `tools` name what else the process depends on. Raise FileChanged if a file has changed since the run began.
    """
    programs = station.programs
    points_by_process: dict[LaunchSpec, list[PlannedPoint]] = defaultdict(list)
    for point in points:
        if programs.compilations.of(point):
            ready(point)
        else:
            points_by_process[process_of(point)].append(point)

    for sharing in points_by_process.values():
        with programs.builds.host_turns.building():
            missing = []
            for point in sharing:
                if programs.compilations.of(point):  # another worker has had its turn meanwhile
                    ready(point)
                else:
                    missing.append(point)
            if missing:
                _StaticProcess(station, missing, pass_, ready, tools).run()


class _StaticProcess:
    """This is one process that calls the static function for some points. Each is ready as soon as its call ends."""

    def __init__(
        self, station: Station, points: Sequence[PlannedPoint], pass_: Pass, ready: Ready, tools: Sequence[str]
    ) -> None:
        self._station = station
        self._points = points
        self._pass = pass_
        self._ready = ready
        self._tools = tools
        self._id = unique_name()
        self._scratch = station.scratch_for(points[0], self._id)
        launch_of = partial(static_launch_for, setup=station.setup, pass_=pass_, scratch=self._scratch)
        self._launch = launch_of(points[0])
        if station.setup.container:  # each point's arguments may name further folders
            mounts = frozenset().union(*(launch_of(point).mounts for point in points))
            self._launch = replace(self._launch, mounts=mounts)
        self._files_in_keys = list({file for point in points for file in station.programs.files_of(point.spec)})
        self._after_calls = TaskLine()  # so that the thread which reads the output is never busy with storing
        self._unread = b""  # the start of a line
        self._why_unusable: str | None = None
        self._file_change: FileChanged | None = None
        self._points_left = len(points)

    def run(self) -> None:
        """Run the process. Raise if it cannot call the function."""
        station = self._station
        if self._scratch:
            Path(self._scratch).mkdir(parents=True)
        watched = station.watched(
            self._points[0], self._launch, files_in_key=(), tools=self._tools, calls_function=True
        )
        station.watch.begin(watched)
        station.programs.require_unchanged(self._files_in_keys)
        output = Output(listeners=[self._read])
        with self._after_calls:
            exit_code = self._run_job(output)
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
        if self._file_change:
            raise self._file_change
        if not self._points_left:
            return

        station.keep_output(output, station.logs_for(self._id))
        reason = self._why_unusable or f"its process {how_it_ended(exit_code)}"
        reason = station.setup.secrets.hide(reason).rstrip(".")
        raise SweeperError(f"static: {self._launch.name} cannot be called: {reason}.")

    def _run_job(self, output: Output) -> int:
        station = self._station
        job = Job(
            points=list(map(arguments_of, self._points)),
            path=() if station.setup.container else sys.path,
            timeout=station.setup.timeout,  # the process applies it to each call itself
        )
        poll = self._after_calls.raise_any_error  # which ends the process, since its results could not be kept
        with with_job(station, self._launch, job) as launch:
            return station.run_process(self._points[0], self._pass, launch, output, poll=poll).code

    def _read(self, data: bytes) -> None:
        """Take the next part of the process's output, and act on the events in it."""
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            _, mark, event = line.partition(EVENT_MARK.encode())
            if not mark:
                continue
            facts = json.loads(event)
            if facts["event"] == Event.UNUSABLE:
                self._why_unusable = facts["error"]
            elif facts["event"] == Event.RETURN:
                self._after_calls.add(partial(self._finish_call, facts))

    def _finish_call(self, facts: Mapping[str, Any]) -> None:
        """Keep a call's compilation. It depends on all that the process has read so far, whichever call read that."""
        station = self._station
        compilation = Compilation.from_json(facts["compilation"])
        built = Built(
            kernels=compilation.kernels,
            verdict=self._verdict_on(compilation),
            code=_hash_of_code(compilation),
            loaded=station.watch.loaded(),
        )
        try:
            station.programs.require_unchanged(self._files_in_keys)
            if built.loaded.changed_file:
                raise FileChanged(Path(built.loaded.changed_file))
        except FileChanged as change:  # `run` raises it once the process has ended
            self._file_change = change
            return
        points = [self._points[position] for position in facts["positions"]]
        compiled = Compiled(
            built, parameters=tuple(facts["parameters"]), printed=compilation.printed, guesses=compilation.guesses
        )
        station.programs.compilations.add(points[0], compiled)
        for point in points:
            self._points_left -= 1
            self._ready(point)

    def _verdict_on(self, compilation: Compilation) -> Verdict:
        message = compilation.message
        if compilation.exit_code is not None:
            message = f"the static function's process {how_it_ended(compilation.exit_code)}"
        if message and compilation.complaint and compilation.complaint not in message:
            message += f": {compilation.complaint}"
        return Verdict(compilation.status, self._station.setup.secrets.hide(message) if message else None)


def _hash_of_code(compilation: Compilation) -> str | None:
    """Return a hash that is the same for compilations whose kernels have the same code, blocks and memory."""
    if not compilation.kernels or not all(kernel.instructions for kernel in compilation.kernels):
        return None
    return digest(*(json.dumps(asdict(kernel), sort_keys=True) for kernel in compilation.kernels))
