"""These workers serve a campaign with a `static` function. They compile all their points before they launch any."""

import importlib.metadata
from collections.abc import Sequence

from sweeper.build.sources import FileChanged
from sweeper.measure import static
from sweeper.measure.function_worker import SEARCH_PATH, FunctionWorker
from sweeper.measure.programs import Upcoming
from sweeper.measure.served_worker import ServedWorker
from sweeper.measure.static_function import compile_points
from sweeper.measure.worker import Finished, Work, Worker
from sweeper.model import Pass
from sweeper.process.output import Output
from sweeper.specs.launch import PlannedPoint

TRITON = "Triton"  # the name under which its release is a dependency, even where no launch can be observed
_TRITON_PACKAGES = ("triton", "pytorch-triton", "triton-windows")  # each installs the module `triton`


def triton_release() -> str:
    """Return the release of each package that gives this Python a Triton, as the text that the dependency has."""
    installed = [package for name in _TRITON_PACKAGES for package in importlib.metadata.distributions(name=name)]
    return " ".join(package.version for package in installed)


class _CompilesFirst(Worker):
    """This does the static pass of many points side by side, and leaves their other passes to another class."""

    def do_all(self, works: Sequence[Work], upcoming: Upcoming, finished: Finished) -> None:
        due = {work.point.id: work for work in works if _static_pass_of(work)}
        finished_ids = set()

        def finish_if_done(work: Work) -> None:
            if len(work.passes) == 1 or not work.goes_on:
                finished_ids.add(work.point.id)
                finished(work)

        def ready(point: PlannedPoint) -> None:
            self._store_static_result(due[point.id], upcoming)
            finish_if_done(due.pop(point.id))

        setup = self._station.setup
        for work in list(due.values()):
            if static.why_no_kernel_can_launch(setup.static, work.point.values, setup.arch):
                ready(work.point)
        try:
            if due:
                points = [work.point for work in due.values()]
                compile_points(self._station, points, setup.passes[0], ready, tools=[SEARCH_PATH, TRITON])
        except FileChanged as change:
            for work in due.values():
                work.changed_file = change.path
                finish_if_done(work)
        super().do_all([work for work in works if work.point.id not in finished_ids], upcoming, finished)

    def _analyse(self, work: Work, pass_: Pass, upcoming: Upcoming) -> None:
        """Do nothing, since `do_all` has done the static pass before any other."""

    def _store_static_result(self, work: Work, upcoming: Upcoming) -> None:
        """Store the static result of a point that has been compiled, with what a failed compiler has printed."""
        pass_ = _static_pass_of(work)
        assert pass_
        super()._analyse(work, pass_, upcoming)
        compiled = self._station.programs.compilations.of(work.point)
        if compiled and compiled.printed:
            output = Output()
            output.feed(compiled.printed.encode())
            self._station.keep_output(output, self._station.logs_for(work.results[-1].launch_id))


def _static_pass_of(work: Work) -> Pass | None:
    return next((pass_ for pass_, _repeat in work.passes if not pass_.kind.launches), None)


class CompilingFunctionWorker(_CompilesFirst, FunctionWorker):
    """This worker compiles many points, and then measures them in one process."""


class CompilingServedWorker(_CompilesFirst, ServedWorker):
    """This worker compiles a point, and then measures it beside its service."""
