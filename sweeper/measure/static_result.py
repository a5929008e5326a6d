"""This module takes a point through the static pass, which builds its program and launches nothing."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from sweeper.build.steps import Built
from sweeper.errors import did_you_mean
from sweeper.gpu.devices import Gpu, sm_count
from sweeper.gpu.resources import JitResources
from sweeper.gpu.static_figures import MOST_UNCHOSEN_KERNELS
from sweeper.measure import static
from sweeper.measure.compilations import hash_of_arguments
from sweeper.measure.guessed_sizes import doubt_about_sizes
from sweeper.measure.outcome import program_details, row_for_verdict
from sweeper.measure.point_setup import setup_for
from sweeper.measure.programs import NO_BUILD, Programs, Upcoming
from sweeper.measure.setup import Setup
from sweeper.measure.static_conditions import unmet_condition
from sweeper.model import Details, Pass, Result, Sample, Status, Verdict
from sweeper.profilers.vocabulary.kernel_names import demangle
from sweeper.specs.launch import PlannedPoint
from sweeper.store.folder import unique_name

log = logging.getLogger("sweeper")

_NO_KERNELS = "no CUDA kernels were found in the program. Is cuobjdump installed?"


class StaticResults:
    """This class makes the static pass's results for one worker's GPUs."""

    def __init__(self, programs: Programs, gpus: Sequence[Gpu]) -> None:
        self._programs = programs
        self._gpus = gpus
        self._has_told_of_many_kernels = False
        self._warnings_given: set[str] = set()

    def result_for(self, point: PlannedPoint, pass_: Pass, upcoming: Upcoming) -> Result | None:
        """Return a point's static result, or None if there is nothing to say and other passes will measure it."""
        setup = setup_for(self._programs.setup, point.spec)
        if setup.static_function:
            return self._result_of_function(setup, point, pass_)
        samples: list[Sample] = []
        built = NO_BUILD
        why_invalid = static.why_no_kernel_can_launch(setup.static, point.values, setup.arch)
        if not why_invalid:
            built = self._programs.compiled(point, upcoming)
            samples, why_invalid = static.analyse(setup.static, point.values, built.kernels, setup.arch, self._sms)
            self._tell_of_many_kernels(samples)
        if setup.static.where and not why_invalid and built.verdict.status == Status.OK:
            why_invalid = unmet_condition(setup.static, point.values, samples)

        verdict = Verdict(Status.INVALID, why_invalid) if why_invalid else built.verdict
        if verdict.status == Status.OK and not samples:
            if len(setup.passes) > 1:
                return None
            if built.kernels and setup.static.kernels:
                names = setup.static.kernels.listed(demangle(kernel.kernel) for kernel in built.kernels)
                verdict = Verdict(Status.FAILED, f"`kernels` matches no kernel. The program has {names}.")
            elif not setup.static.geometry:  # with one, the pass has at least checked the launch's limits
                verdict = Verdict(Status.FAILED, _NO_KERNELS)
        return _result(setup, point, pass_, samples, verdict, built)

    def _result_of_function(self, setup: Setup, point: PlannedPoint, pass_: Pass) -> Result:
        """Return the result of a point that the static function has been called for, unless its grid is impossible."""
        why_invalid = static.why_no_kernel_can_launch(setup.static, point.values, setup.arch)
        if why_invalid:
            return _result(setup, point, pass_, [], Verdict(Status.INVALID, why_invalid), NO_BUILD)
        compiled = self._programs.compilations.of(point)
        assert compiled
        built = compiled.built

        kernels = [kernel for kernel in built.kernels if isinstance(kernel, JitResources)]
        samples, why_invalid = static.analyse_jitted(setup.static, point.values, kernels, setup.arch, self._sms)
        if samples and not why_invalid:
            why_invalid = unmet_condition(setup.static, point.values, samples)
        verdict = Verdict(Status.INVALID, why_invalid) if why_invalid else built.verdict
        if verdict.status == Status.OK and not samples:
            verdict = self._verdict_without_figures(setup, kernels)
        doubt = built.verdict.message or doubt_about_sizes(point.values, compiled.guesses)
        if samples and doubt:
            self._warn_once(doubt)
            verdict = replace(verdict, message=f"{why_invalid}. {doubt}" if why_invalid else doubt)
        self._warn_of_unknown_geometry(setup, kernels)
        details: Details = {"programs": {"code": [built.code], "given": [hash_of_arguments(point, compiled)]}}
        return replace(_result(setup, point, pass_, samples, verdict, built), details=details if built.code else {})

    def _verdict_without_figures(self, setup: Setup, kernels: Sequence[JitResources]) -> Verdict:
        """Return the verdict on a point with no chosen kernel. It may be timed all the same, as a library's call is."""
        cause = "the static function compiled no kernel. Have it call sweeper.compile_triton."
        if kernels and setup.static.kernels:
            names = setup.static.kernels.listed(kernel.kernel for kernel in kernels)
            cause = f"`kernels` matches no kernel. The static function compiled {names}."
        if len(setup.passes) == 1:
            return Verdict(Status.FAILED, cause)
        self._warn_once(f"Some points have no static figures, and are timed unchecked: {cause}")
        return Verdict()

    def _warn_of_unknown_geometry(self, setup: Setup, kernels: Sequence[JitResources]) -> None:
        """Warn of a geometry under a name that a point has no kernel of. Another point may have one."""
        names = [kernel.kernel for kernel in kernels]
        for name in setup.static.geometry:
            if names and name is not None and name not in names:
                self._warn_once(f"geometry: some points have no kernel '{name}'.{did_you_mean(name, names)}")

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warnings_given:
            self._warnings_given.add(warning)
            log.warning(warning)

    def _tell_of_many_kernels(self, samples: Sequence[Sample]) -> None:
        """Say once how to choose among a program's kernels, if it has many and no profiler will see which run."""
        setup = self._programs.setup
        has_chosen = setup.static.kernels or setup.static.geometry
        if self._has_told_of_many_kernels or has_chosen or any(pass_.kind.tool for pass_ in setup.passes):
            return
        count = len({sample.name for sample in samples})
        if count > MOST_UNCHOSEN_KERNELS:
            self._has_told_of_many_kernels = True
            log.info(
                f"The program has {count:,} kernels, and no profiler tells which of them run. Choose some with "
                "kernels=NAME or kernels.full=REGEX. `sweeper show --kind kernel` lists them all."
            )

    @cached_property
    def _sms(self) -> int | None:
        """Return the number of SMs. The GPU is asked only if the campaign does not say, and a geometry needs it."""
        spec = self._programs.setup.static
        if spec.sms:
            return spec.sms
        return sm_count(self._gpus[0]) if self._gpus and spec.geometry else None


def _result(
    setup: Setup, point: PlannedPoint, pass_: Pass, samples: Sequence[Sample], verdict: Verdict, built: Built
) -> Result:
    return Result(
        point=point,
        launch_id=unique_name(),
        started=time.time(),
        pass_=pass_,
        samples=tuple(samples) if samples else (row_for_verdict(setup.name),),
        verdict=verdict,
        arch=setup.arch,
        details=program_details(built, point),
        loaded=built.loaded.set_ids,
    )
