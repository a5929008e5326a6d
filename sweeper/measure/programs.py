"""Each point's programs: the one that is launched, and the one whose kernels the static pass describes."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from sweeper.build.cache import BuildCache
from sweeper.build.machine_code import has_device_code, kernels_in
from sweeper.build.sources import FileChanged, Sources
from sweeper.build.steps import Built
from sweeper.dependencies.watcher import Watcher
from sweeper.measure import static
from sweeper.measure.setup import Setup
from sweeper.specs.launch import BuildSpec, LaunchSpec, PlannedPoint
from sweeper.specs.places import ARCH

Upcoming = Callable[[], Sequence[PlannedPoint]]  # the points whose builds may as well be made along with this one's
_NOTHING = Built("")


class Programs:
    """Finds or builds the programs of a run's points, for all its workers."""

    def __init__(self, setup: Setup, sources: Sources, builds: BuildCache, watcher: Watcher) -> None:
        self.setup = setup
        self.builds = builds
        self.watcher = watcher
        self._sources = sources
        self._prebuilt: dict[str, Built] = {}
        self._path_of = cache(lambda portable: Path(setup.folders.filled(portable)))

    def _to_run(self, spec: LaunchSpec) -> BuildSpec | None:
        return spec.host_build if self.setup.on_host else spec.build

    def _for_gpu(self, spec: LaunchSpec) -> BuildSpec | None:
        return spec.build if self.setup.compiles_for_gpu else None

    def files_of(self, spec: LaunchSpec) -> list[Path]:
        """Return the files whose hashes are in a spec."""
        return [self._path_of(file.path) for file in spec.files]

    def require_unchanged(self, files: Sequence[Path]) -> None:
        self._sources.require_unchanged(files)

    def runnable(self, point: PlannedPoint, upcoming: Upcoming) -> Built:
        build = self._to_run(point.spec)
        return self._built(build, point, upcoming) if build else _NOTHING

    def compiled(self, point: PlannedPoint, upcoming: Upcoming) -> Built:
        build = self._for_gpu(point.spec)
        if build:
            return self._built(build, point, upcoming)
        if self._to_run(point.spec):
            return _NOTHING
        word = self.setup.folders.filled(point.spec.argv[0], {ARCH: self.setup.arch})
        program = self.setup.programs.get(word, word)
        if program not in self._prebuilt:
            kernels = kernels_in(program)
            self.require_unchanged(self.files_of(point.spec))
            is_on_path = bool(kernels) and Path(word).name == word  # and so not in the key
            loaded = self.watcher.set_of_program(word, program) if is_on_path else _NOTHING.loaded
            self._prebuilt[program] = Built(program, kernels, loaded=loaded)
        return self._prebuilt[program]

    @property
    def may_have_static(self) -> bool:
        setup = self.setup
        return bool(
            setup.static.geometry or setup.compiles_for_gpu or any(map(has_device_code, setup.programs.values()))
        )

    def has_kernels(self, point: PlannedPoint) -> bool:
        """Return whether the static pass would find any, as far as can be told without building."""
        build = self._for_gpu(point.spec)
        if not build:
            return bool(self.compiled(point, list).kernels)
        built = self.builds.get(build)
        return bool(built.kernels) if built else any(step[0] == "nvcc" for step in build.steps)

    def _built(self, build: BuildSpec, point: PlannedPoint, upcoming: Upcoming) -> Built:
        setup = self.setup
        built = self.builds.get(build)
        while not built:
            self.builds.require_unchanged(build)
            ahead = [p.spec for p in (point, *upcoming()) if not static.impossible(setup.static, p.values, setup.arch)]
            choices = [self._to_run if pass_.kind.launches else self._for_gpu for pass_ in setup.passes]
            self.builds.make([build, *filter(None, (choose(spec) for spec in ahead for choose in choices))])
            built = self.builds.get(build)
        if built.loaded.changed:
            raise FileChanged(Path(built.loaded.changed))
        return built
