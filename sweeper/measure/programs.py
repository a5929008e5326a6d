"""Each point's programs: the one that is launched, and the one whose kernels the static pass describes."""

from collections.abc import Callable, Sequence

from sweeper.build.cache import BuildCache, Built, has_device_code, kernels_in
from sweeper.build.revisions import Revisions
from sweeper.config.sections import Build
from sweeper.measure import static
from sweeper.measure.setup import Setup
from sweeper.model import Point

Upcoming = Callable[[], Sequence[Point]]  # the points whose builds may as well be made along with this one's
_NOTHING = Built("")


class Programs:
    def __init__(self, revisions: Revisions, cache: BuildCache, setup: Setup) -> None:
        self.revisions, self.cache, self.setup = revisions, cache, setup
        self._specs, self._campaign = revisions.specs, revisions.specs.campaign
        build = self._campaign.build
        self._for_gpu = build if build and all(self._specs.tools(build).values()) else None
        self._to_run = self._campaign.host_build if setup.on_host else build
        self._prebuilt: dict[str, Built] = {}

    def runnable(self, point: Point, upcoming: Upcoming) -> Built:
        return self._get(self._to_run, point, upcoming) if self._to_run else _NOTHING

    def compiled(self, point: Point, upcoming: Upcoming) -> Built:
        if self._for_gpu:
            return self._get(self._for_gpu, point, upcoming)
        if self._to_run:
            return _NOTHING
        known = self._campaign.placeholders(point.values, arch=self.setup.arch)
        program = self.revisions.locate(self._campaign.command.render(known)[0])
        if program not in self._prebuilt:
            kernels = kernels_in(program)
            self._specs.sources.require_unchanged(self.revisions.files(point.values))
            self._prebuilt[program] = Built(program, kernels)
        return self._prebuilt[program]

    @property
    def may_have_static(self) -> bool:
        prebuilt = not self._to_run and any(map(has_device_code, self.revisions.programs.values()))
        return bool(self._campaign.geometry or self._for_gpu or prebuilt)

    def has_kernels(self, point: Point) -> bool:
        """As far as can be told without building."""
        if not self._for_gpu:
            return bool(self.compiled(point, list).kernels)
        built = self.cache.get(self._specs.of(self._for_gpu, point.values))
        return bool(built.kernels) if built else "nvcc" in self._specs.tools(self._for_gpu)

    def _get(self, build: Build, point: Point, upcoming: Upcoming) -> Built:
        spec = self._specs.of(build, point.values)
        while not (built := self.cache.get(spec)):
            self.cache.require_unchanged(spec)
            builds = [self._to_run if each.kind.launches else self._for_gpu for each in self.setup.passes]
            ahead = [
                p for p in (point, *upcoming()) if not static.impossible(self._campaign, p.values, self.setup.arch)
            ]
            self.cache.make([spec, *(self._specs.of(each, p.values) for p in ahead for each in builds if each)])
        return built
