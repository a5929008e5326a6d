"""This module finds each point's programs: the one that is launched, and the one that the static pass describes.

The two differ on a machine with no GPU, where `host_build` makes the one and `build` the other.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

from sweeper.build.cache import BuildCache
from sweeper.build.machine_code import has_device_code, kernels_in, kernels_of_image
from sweeper.build.sources import FileChanged, Sources
from sweeper.build.steps import Built
from sweeper.dependencies.watch_records import Loaded
from sweeper.dependencies.watcher import Watcher
from sweeper.measure import static
from sweeper.measure.compilations import Compilations
from sweeper.measure.setup import Setup
from sweeper.process.container.container import Container
from sweeper.process.container.mounts import is_images_own
from sweeper.specs.build import BuildSpec
from sweeper.specs.launch import LaunchSpec, PlannedPoint, ServiceSpec
from sweeper.specs.places import ARCH

Upcoming = Callable[[], Sequence[PlannedPoint]]  # gives the points whose builds may as well be made along with one
NO_BUILD = Built()


class Programs:
    """This class finds or builds the programs of a run's points, for all its workers."""

    def __init__(self, setup: Setup, sources: Sources, builds: BuildCache, watcher: Watcher) -> None:
        self.setup = setup
        self.builds = builds
        self.compilations = Compilations()  # by the static function, which the workers call
        self._sources = sources
        self._watcher = watcher
        self._prebuilt: dict[str, Built] = {}  # by the program's path
        self._local_paths: dict[str, Path] = {}  # by the paths in specs; making a Path at each launch would be slow

    def files_of(self, spec: LaunchSpec | ServiceSpec) -> list[Path]:
        """Return the files whose hashes are in a spec."""
        for file in spec.files:
            if file.path not in self._local_paths:
                self._local_paths[file.path] = Path(self.setup.folders.filled(file.path))
        return [self._local_paths[file.path] for file in spec.files]

    def require_unchanged(self, files: Sequence[Path]) -> None:
        """Raise FileChanged unless each file is as this run first saw it."""
        self._sources.require_unchanged(files)

    def runnable(self, point: PlannedPoint, upcoming: Upcoming) -> Built:
        """Return the build that a point's launches run, or NO_BUILD if its campaign builds nothing."""
        build = self._build_to_launch(point.spec)
        return self._get_or_make(build, point, upcoming) if build else NO_BUILD

    def compiled(self, point: PlannedPoint, upcoming: Upcoming) -> Built:
        """Return the program whose kernels the static pass describes, or NO_BUILD if there is none for a GPU."""
        build = self._build_for_gpu(point.spec)
        if build:
            return self._get_or_make(build, point, upcoming)
        if self._build_to_launch(point.spec):  # it is built for the host only
            return NO_BUILD
        return self._prebuilt_program(point.spec)

    @property
    def may_have_static(self) -> bool:
        """Return whether the static pass could have anything to say about any point."""
        setup = self.setup
        if setup.static.function or setup.static.geometry or setup.static.where or setup.compiles_for_gpu:
            return True
        if setup.container and "cuobjdump" in setup.container.survey.programs:  # the program may be the image's
            return True
        return any(has_device_code(program) for program in setup.programs.values())

    def has_kernels(self, point: PlannedPoint) -> bool:
        """Return whether the static pass would find any kernels, as far as can be told without building."""
        build = self._build_for_gpu(point.spec)
        if not build:
            return bool(self.compiled(point, upcoming=lambda: []).kernels)
        built = self.builds.get(build)
        if built:
            return bool(built.kernels)
        return any(step[0] == "nvcc" for step in build.steps)

    def _build_to_launch(self, spec: LaunchSpec) -> BuildSpec | None:
        return spec.host_build if self.setup.on_host else spec.build

    def _build_for_gpu(self, spec: LaunchSpec) -> BuildSpec | None:
        return spec.build if self.setup.compiles_for_gpu else None

    def _prebuilt_program(self, spec: LaunchSpec) -> Built:
        """Return a command's own program, with its kernels."""
        word = self.setup.folders.filled(spec.argv[0], {ARCH: self.setup.arch})
        program = self.setup.programs.get(word, word)
        if program in self._prebuilt:
            return self._prebuilt[program]

        container = self.setup.container
        if container and word not in self.setup.programs:
            self._prebuilt[program] = self._program_of_image(program, container)
            return self._prebuilt[program]

        kernels = kernels_in(program, container)
        self.require_unchanged(self.files_of(spec))
        loaded = Loaded()
        is_found_on_path = Path(word).name == word
        if kernels and is_found_on_path:  # such a program is not in the key, so it is recorded as a dependency
            loaded = self._watcher.set_of_program(word, program)
        self._prebuilt[program] = Built(program=program, kernels=kernels, loaded=loaded)
        return self._prebuilt[program]

    def _program_of_image(self, program: str, container: Container) -> Built:
        """Return a program that is left to the container to find. One that has a path may be a mounted file."""
        if not Path(program).is_absolute() or is_images_own(program, container.survey.own_folders):
            return Built(program=program, kernels=kernels_of_image(program, container))
        loaded = self._watcher.set_of_files([program])
        return Built(program=program, kernels=kernels_in(program, container), loaded=loaded)

    def _get_or_make(self, build: BuildSpec, point: PlannedPoint, upcoming: Upcoming) -> Built:
        """Return a build. If it has to be made, those that will be needed next are made beside it."""
        built = self.builds.get(build)
        while not built:
            self.builds.require_unchanged(build)
            self.builds.make([build, *self._builds_needed_by([point, *upcoming()])])
            built = self.builds.get(build)
        if built.loaded.changed_file:
            raise FileChanged(Path(built.loaded.changed_file))
        return built

    def _builds_needed_by(self, points: Sequence[PlannedPoint]) -> list[BuildSpec]:
        """Return the builds for all the passes of some points. A point that cannot be launched needs none."""
        setup = self.setup
        builds = []
        for point in points:
            if static.why_no_kernel_can_launch(setup.static, point.values, setup.arch):
                continue
            for pass_ in setup.passes:
                build = self._build_to_launch(point.spec) if pass_.kind.launches else self._build_for_gpu(point.spec)
                if build:
                    builds.append(build)
        return builds
