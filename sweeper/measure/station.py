"""This module starts one worker's processes, on the GPUs that are that worker's alone."""

import contextlib
import errno
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from sweeper.dependencies.trace_session import Watch
from sweeper.dependencies.watch_records import Copy, Watched
from sweeper.errors import SweeperError
from sweeper.gpu.devices import Gpu
from sweeper.measure import output_separation
from sweeper.measure.command import Launch, uses_scratch
from sweeper.measure.contained import inside_of
from sweeper.measure.judge import as_signal
from sweeper.measure.observers.base import Observed, Observer
from sweeper.measure.profiler_trial import Trial
from sweeper.measure.programs import Programs
from sweeper.measure.setup import spans_nodes
from sweeper.measure.slow_launch_notice import Pace
from sweeper.model import Pass
from sweeper.process.container.enclosure import Enclosure
from sweeper.process.launcher import Background, Exit, Launcher
from sweeper.process.output import Output
from sweeper.process.service_process import ServiceProcess
from sweeper.profilers import PROFILERS
from sweeper.specs.launch import PlannedPoint
from sweeper.store.folder import Store
from sweeper.text.display import describe


@dataclass(slots=True)
class EndedProcess:
    """This is what is left of a process that has ended."""

    point: PlannedPoint  # for a process with many points, the first
    pass_: Pass
    exit: Exit
    output: Output
    logs: str  # its folder, which exists if it ran under a profiler


class Station:
    """A station has all that one worker launches with: its own GPUs and watch, and what the run's workers share."""

    def __init__(
        self,
        *,
        store: Store,
        programs: Programs,
        launcher: Launcher,
        trial: Trial,
        pace: Pace,
        gpus: Sequence[Gpu],
        watch: Watch,
        observers: Sequence[type[Observer]],
    ) -> None:
        self.store = store
        self.programs = programs
        self.setup = programs.setup
        self.launcher = launcher
        self.trial = trial
        self.pace = pace
        self.gpus = gpus
        self.watch = watch
        self._service: ServiceProcess | None = None  # that is running beside the launches

        # What follows is worked out once, since a launch may take well under a millisecond.
        self._env = {} if self.setup.container else dict(os.environ)  # a container has its image's
        self._logs_prefix = str(store.logs) + os.sep
        self._wanted_observers = {
            kind: [observer for observer in observers if observer.is_wanted(spec, gpus)]
            for kind, spec in self.setup.specs.items()
        }
        # Ranks on other nodes would inherit CUDA_VISIBLE_DEVICES, where it names GPUs that they do not have.
        may_have_remote_ranks = spans_nodes() and len(self.setup.workers) == 1
        self._chooses_gpus = bool(gpus) and not may_have_remote_ranks

    def gpus_for(self, point: PlannedPoint) -> Sequence[Gpu]:
        """Return the GPUs that a point's launches get."""
        if not self._chooses_gpus:
            return self.gpus
        if point.spec.gpus > len(self.gpus):  # a cluster's task has asked only for what its own points need
            raise SweeperError(
                f"gpus: {describe(point.values)} needs {point.spec.gpus}, and is launched beside points that have "
                f"{len(self.gpus)}. Choose a reference for verify that needs no more GPUs than the others."
            )
        return self.gpus[: point.spec.gpus]

    def logs_for(self, launch_id: str) -> str:
        """Return the path of a launch's folder of logs."""
        return self._logs_prefix + launch_id

    def scratch_for(self, point: PlannedPoint, launch_id: str) -> str:
        """Return the path of a launch's scratch folder, or empty text if it uses none."""
        return str(self.store.scratch / launch_id) if uses_scratch(point.spec) else ""

    def new_observers(self, point: PlannedPoint, pass_: Pass, launch: Launch) -> list[Observer]:
        """Return the observers for a launch that is about to start."""
        spec = self.setup.specs[pass_.kind]
        observed = Observed(
            spec=spec,
            gpus=self.gpus_for(point),
            point=point,
            pass_=pass_,
            name=launch.name,
            service=self._service,
            records_file=launch.records_file,
        )
        return [observer(observed) for observer in self._wanted_observers[pass_.kind]]

    def watched(
        self,
        point: PlannedPoint,
        launch: Launch,
        files_in_key: Sequence[Path],
        *,
        tools: Sequence[str] = (),
        copy: Copy | None = None,
        calls_function: bool = False,
    ) -> Watched:
        """Return what a watch is told of a launch, as it begins to count what that reads."""
        watched = Watched(
            key=point.key,
            words=launch.bare,
            cwd=launch.cwd,
            environment={**self._env, **launch.env} if launch.env else self._env,
            declared=set(map(str, files_in_key)),
            tools=tools,
            copy=copy,
            calls_function=calls_function,
        )
        if self.setup.container:
            return self.setup.container.watched(watched, launch.mounts, has_ranks=bool(launch.words_outside))
        return watched

    @contextlib.contextmanager
    def serving(self, point: PlannedPoint, launch: Launch, watch: Watch, output: Output) -> Iterator[ServiceProcess]:
        """Run a point's service during the block. A launch that is still running when the service ends is killed."""
        env = {**self._env, **launch.env, **watch.starting(launch.programs), **self._gpu_variables(point)}
        enclosure = self._enclosure(point, launch, launch.argv, env, watch, output)
        if enclosure:
            serving = self.launcher.serving_enclosed(enclosure)
        else:
            serving = self.launcher.serving(launch.argv, env, launch.cwd, output)
        with contextlib.ExitStack() as stack:
            try:
                self._service = stack.enter_context(serving)
            except OSError as error:
                raise _cannot_start(launch.argv[0], error, key="service.command") from None
            try:
                yield self._service
            finally:
                self._service = None

    def _enclosure(
        self,
        point: PlannedPoint,
        launch: Launch,
        argv: Sequence[str],
        env: Mapping[str, str],
        watch: Watch,
        output: Output,
    ) -> Enclosure | None:
        """Return a new container for one of a launch's commands, or None if the campaign has none."""
        if not self.setup.container:
            return None
        inside = inside_of(launch, argv, env, self.gpus_for(point), watch.trace_file)
        return self.setup.container.enclose(inside, output, "service.command" if launch.is_service else "command")

    def _has_lost_service(self) -> bool:
        service = self._service
        return service is not None and service.exit_code() is not None

    def run_process(
        self,
        point: PlannedPoint,
        pass_: Pass,
        launch: Launch,
        output: Output,
        *,
        timeout: float | None = None,
        poll: Callable[[], None] | None = None,
        is_bare: bool = False,
    ) -> Exit:
        """Start a launch's process and wait for its end. A bare one is started without the pass's profiler."""
        argv = launch.bare if is_bare else launch.started
        env = self._environment(point, pass_, launch, is_bare=is_bare)
        enclosure = self._enclosure(point, launch, argv, env, self.watch, output)
        try:
            if enclosure:
                ended = self.launcher.run_enclosed(enclosure, launch.stdin, timeout, poll, self._has_lost_service)
                return replace(ended, code=as_signal(ended.code))  # a shell has told of it
            ended = self.launcher.run(
                argv, env, launch.cwd, output, launch.stdin, timeout, poll, is_in_vain=self._has_lost_service
            )
        except OSError as error:
            raise _cannot_start(argv[0], error) from None
        return ended if is_bare else programs_exit(pass_, ended)

    def start_process(
        self,
        point: PlannedPoint,
        pass_: Pass,
        launch: Launch,
        output: Output,
        *,
        timeout: float | None,
        poll: Callable[[], None],
        variables: Mapping[str, str],
    ) -> Background:
        """Start a launch's process with some further variables, and do not wait for it."""
        env = {**self._environment(point, pass_, launch, is_bare=False), **variables}
        try:
            return self.launcher.run_in_background(
                launch.started, env, launch.cwd, output, launch.stdin, timeout, poll, is_in_vain=self._has_lost_service
            )
        except OSError as error:
            raise _cannot_start(launch.started[0], error) from None

    def _environment(self, point: PlannedPoint, pass_: Pass, launch: Launch, *, is_bare: bool) -> dict[str, str]:
        """Return the whole environment of a process that is about to start, and tell the watch of that process."""
        tool = self.setup.sanitizer if pass_.kind.sanitizes else self.setup.tools.get(pass_.profiler, "")
        tracing = self.watch.starting(launch.programs, tool)
        env = {**self._env, **launch.env, **tracing, **self._gpu_variables(point)}
        if launch.starts_with_shell and not is_bare:
            output_separation.put_locale_aside(env)
        return env

    def _gpu_variables(self, point: PlannedPoint) -> dict[str, str]:
        if not self._chooses_gpus:
            return {}
        return {"CUDA_VISIBLE_DEVICES": ",".join(gpu.selector for gpu in self.gpus_for(point))}

    def keep_output(self, output: Output, logs: str) -> None:
        """Write what a launch printed into its folder of logs, where a message about its failure points to."""
        Path(logs).mkdir(parents=True, exist_ok=True)
        Path(logs, "output.txt").write_text(self.setup.secrets.hide(output.text), encoding="utf-8")


def programs_exit(pass_: Pass, ended: Exit) -> Exit:
    """Return how a program ended, given how the process of its pass did."""
    if pass_.kind.tool and PROFILERS[pass_.profiler].exits_as_shell:
        return replace(ended, code=as_signal(ended.code))
    return ended


def _cannot_start(program: str, error: OSError, key: str = "command") -> SweeperError:
    message = f"{key}: '{error.filename or program}' cannot start: {error.strerror}."
    if error.errno == errno.ENOEXEC:
        message += " A script needs a first line such as #!/bin/sh."
    return SweeperError(message)
