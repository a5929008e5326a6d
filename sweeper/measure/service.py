"""This module starts one service, waits until it is ready, and tells whether it has come through each launch."""

import contextlib
import logging
import re
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from sweeper.build.steps import Built
from sweeper.dependencies.trace_session import Watch
from sweeper.dependencies.watch_records import Loaded
from sweeper.measure import service_log, service_ports
from sweeper.measure.command import ready_pattern_for, service_launch_for, service_uses_scratch
from sweeper.measure.failure_cause import cause_in
from sweeper.measure.judge import how_it_ended
from sweeper.measure.service_log import ServiceLog
from sweeper.measure.station import Station
from sweeper.model import Status, Verdict
from sweeper.process.launcher import Interrupted
from sweeper.process.output import Output
from sweeper.process.ports import listeners_on
from sweeper.specs import places
from sweeper.specs.launch import PlannedPoint
from sweeper.store.folder import unique_name
from sweeper.text.display import describe

log = logging.getLogger("sweeper")

# These times are chosen by judgement.
_LOOK_SECONDS = 0.01
_PORT_LOOK_SECONDS = 0.1  # reading the system's table of sockets is slower
# A dying service drops its connections before it exits, so a client can end first. For these times, one that is still
# computing is waited for. Some servers never rest, so the wait is short unless the launch has failed.
_SETTLING_SECONDS = 0.1
_DYING_SECONDS = 2.0
# Some servers print that they are ready just before they listen. Others never listen where that can be seen.
_BINDING_SECONDS = 5.0


class Service:
    """This is one start of a service, on the GPUs of one station. Call `start`, and in any case `end`."""

    def __init__(self, station: Station, point: PlannedPoint, built: Built) -> None:
        """`point` is the first that needs the service."""
        assert point.spec.service
        self.spec = point.spec.service
        self.id = unique_name()  # of its folder of logs
        self.served_ids: set[str] = set()  # of the points that have had a launch beside it
        self._station = station
        self._point = point
        self._built = built
        self._stack = contextlib.ExitStack()
        self._libraries: set[str] = set()
        self._has_listened = False
        self._loaded_in_all: Loaded | None = None  # known once it has been ended
        self.own_exit_code: int | None = None  # known if it has failed by exiting

        self.port = str(station.launcher.ports.take()) if self.spec.port in (places.PORT, None) else self.spec.port
        self._setup = replace(station.setup, port=self.port)
        self._scratch = str(station.store.scratch / self.id) if service_uses_scratch(self.spec) else ""
        self._launch = service_launch_for(self.spec, self._setup, built.program, self._scratch)

    @property
    def shown_log(self) -> str:
        """Return the path of the service's log as a message gives it."""
        return f"{self._station.store.shown}/logs/{self.id}/{service_log.FILE_NAME}"

    @property
    def output(self) -> Output:
        """Return the two ends of what the service has printed, without hidden values."""
        return self._log.kept

    @property
    def title(self) -> str:
        """Return the start of a sentence, such as "The service for model=small"."""
        values = describe({name: self._point.values[name] for name in self._setup.service_names})
        return f"The service for {values}" if values else "The service"

    @property
    def has_ended(self) -> bool:
        return self._loaded_in_all is not None or self.process.exit_code() is not None

    def start(self) -> Verdict:
        """Start the service, and return once it is ready, or with the reason why it never will be."""
        station = self._station
        if self.spec.port == self.port and listeners_on(int(self.port)):
            raise service_ports.port_is_taken(int(self.port))
        ready = ready_pattern_for(self.spec, self._setup, self._built.program, self._scratch)
        if self._scratch:
            Path(self._scratch).mkdir(parents=True)
            self._stack.callback(shutil.rmtree, self._scratch, ignore_errors=True)
        self._log = ServiceLog(Path(station.logs_for(self.id)), station.setup.secrets, ready)
        self._stack.callback(self._log.close)

        self._watch: Watch = self._stack.enter_context(station.watch.sibling())
        files_in_key = station.programs.files_of(self.spec)
        station.programs.require_unchanged(files_in_key)
        copy = self._built.copy if self.spec.build or self.spec.host_build else None
        self._watch.begin(station.watched(self._point, self._launch, files_in_key, copy=copy))
        self._stack.callback(self._note_last_files)
        output = Output(listeners=[self._log.printed], kept_bytes=0)
        self.process = self._stack.enter_context(station.serving(self._point, self._launch, self._watch, output))
        station.setup = self._setup
        log.info(f"{self.title} is starting. Its log is {self.shown_log}")
        return self._wait_until_ready(ready)

    def end(self) -> None:
        """End the service with all that it has started, and close its log. A second call does nothing."""
        self._stack.close()

    def loaded(self) -> Loaded:
        """Return all that the service has depended on so far, since any of it may bear on the latest launch."""
        if self._loaded_in_all:
            return self._loaded_in_all
        self._libraries |= self.process.libraries()
        return self._watch.loaded(self._libraries)

    def _note_last_files(self) -> None:
        """Look once more after the service's end, so that what it wrote as it ended is known to be no input."""
        self._loaded_in_all = self._watch.loaded(self._libraries)

    def _wait_until_ready(self, ready: re.Pattern[str] | None) -> Verdict:
        timeout = self._setup.service_timeout
        deadline = time.monotonic() + (timeout or float("inf"))
        while not self._is_ready(ready):
            if self._station.launcher.stopping:
                raise Interrupted
            if self.process.exit_code() is not None:
                return self._failure(was_ready=False)
            if time.monotonic() > deadline:
                return self._timed_out()
        self._has_listened = self._listens_soon() if self.spec.port else self._listens()
        service_ports.require_no_shared_port(self.process)
        return Verdict()

    def _listens_soon(self) -> bool:
        """Give a service that has said that it is ready a moment to listen, and return whether it does."""
        deadline = time.monotonic() + _BINDING_SECONDS
        while not self._listens():
            if self.process.exit_code() is not None or time.monotonic() > deadline:
                return False
            if self._station.launcher.stopping:
                raise Interrupted
            time.sleep(_PORT_LOOK_SECONDS)
        return True

    def _is_ready(self, ready: re.Pattern[str] | None) -> bool:
        """Wait a moment for the sign that the service is ready, and return whether it has come."""
        if ready:
            return self._log.has_matched.wait(_LOOK_SECONDS)
        self._station.launcher.stop.wait(_PORT_LOOK_SECONDS)
        was_port_chosen = self.spec.port == places.PORT
        return service_ports.has_begun_listening(self.process, int(self.port), was_port_chosen=was_port_chosen)

    def verdict_after_launch(self, *, has_launch_failed: bool) -> Verdict:
        """Return a failure if the service has not come through a launch. It has then been ended.

        Raise SweeperError if the launch may have reached another server.
        """
        self._wait_for_exit(_DYING_SECONDS if has_launch_failed else _SETTLING_SECONDS, self.process.is_at_work)
        if self._has_stopped_listening():
            self._wait_for_exit(_DYING_SECONDS, self._has_stopped_listening)  # some servers listen anew for each client
            if self._has_stopped_listening():
                return self._failure(was_ready=True)
        if self.has_ended:
            return self._failure(was_ready=True)
        service_ports.require_no_shared_port(self.process)
        return Verdict()

    def _has_stopped_listening(self) -> bool:
        return self._has_listened and not self._listens()

    def _listens(self) -> bool:
        """Return whether the service listens on its port, or on any if sweeper does not know which that is."""
        if self.spec.port:
            return bool(listeners_on(int(self.port)))
        return service_ports.listens_anywhere(self.process)

    def _wait_for_exit(self, seconds: float, as_long_as: Callable[[], bool]) -> None:
        deadline = time.monotonic() + seconds
        while self.process.exit_code() is None and time.monotonic() < deadline and as_long_as():
            time.sleep(_LOOK_SECONDS)

    def _failure(self, *, was_ready: bool) -> Verdict:
        """End what is left of the service, so that its log is whole, and return a verdict with the cause in that."""
        code = self.process.exit_code()
        self.own_exit_code = code
        self.end()
        how = "stopped listening" if code is None else how_it_ended(code)
        message = f"the service {how} {'during the launch' if was_ready else 'before it was ready'}"
        # An ordinary last line is a cause only where the service has given up as it started.
        has_given_up = not was_ready and code is not None and code > 0
        cause = cause_in(self.output, has_crashed=not has_given_up)
        if cause:
            return Verdict(Status.FAILED, f"{message}: {cause}")
        return Verdict(Status.FAILED, f"{message}. It must stay in the foreground" if code == 0 else message)

    def _timed_out(self) -> Verdict:
        """End a service that is not ready in time, and return a verdict that says how far it came."""
        last_line = self._log.last_line  # it may print more as it is ended
        self.end()
        awaited = "listen on its port"
        if self.spec.ready:
            pattern = self.spec.ready.replace(places.PORT, "{port}")
            awaited = f"print a match of '{pattern}'"
        progress = f"Its last line was: {last_line}" if last_line else "It printed nothing"
        timeout = self._setup.service_timeout
        return Verdict(
            Status.TIMEOUT, f"the service did not {awaited} within service.timeout, {timeout:g} s. {progress}"
        )
