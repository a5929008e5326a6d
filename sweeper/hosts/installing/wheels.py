"""This module has home's pip fetch a wheel for a host, with the user's own settings for pip."""

import importlib.util
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import parse_wheel_filename

from sweeper.errors import SweeperError
from sweeper.hosts.installing.libraries import Target
from sweeper.hosts.link import Unreachable

_POLL_SECONDS = 0.05
_LAST_LINES = 3


@dataclass(frozen=True)
class Wheel:
    """This is a library as its makers publish it."""

    path: Path
    version: str
    requirements: list[str]

    def archive(self) -> bytes:
        return self.path.read_bytes()


class WheelFetcher:
    """This fetches wheels for one host into a folder, and gives up as soon as `is_abandoned` says so."""

    def __init__(self, target: Target, folder: Path, is_abandoned: Callable[[], bool]) -> None:
        self._target = target
        self._folder = folder
        self._is_abandoned = is_abandoned

    def fetch(self, name: str, allowed: SpecifierSet) -> Wheel:
        """Return the latest wheel of a package that fits the host."""
        requirement = f"{name}{allowed}"
        folder = Path(tempfile.mkdtemp(dir=self._folder))
        complaint = self._pip("download", "--dest", str(folder), *self._target_options(), requirement)
        fitting_tags = set(self._target.tags)
        if complaint:  # a package may be published only as source, and if it is pure Python any machine can build it
            fitting_tags = {tag for tag in fitting_tags if tag.platform == "any"}
            self._pip("wheel", "--wheel-dir", str(folder), "--prefer-binary", requirement)

        for path in folder.glob("*.whl"):
            *_, tags = parse_wheel_filename(path.name)
            if fitting_tags & tags:
                return _read_wheel(path)
        raise SweeperError(complaint or f"no wheel of {requirement} fits the host.")

    def _target_options(self) -> list[str]:
        best = self._target.tags[0]
        options = ["--only-binary=:all:", f"--python-version={self._target.markers['python_version']}"]
        options += [f"--implementation={best.interpreter[:2]}", f"--abi={best.abi}"]
        platforms = dict.fromkeys(tag.platform for tag in self._target.tags if tag.platform != "any")
        return options + [f"--platform={platform}" for platform in platforms]

    def _pip(self, *words: str) -> str:
        """Run pip for a single package. Return the end of what it has said if it fails, and else empty text."""
        argv = [*_pip_command(), *words, "--no-deps", "--quiet", "--no-input", "--disable-pip-version-check"]
        messages = self._folder / "messages"
        with messages.open("wb") as file:
            process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=file, stderr=file, cwd=self._folder)
        try:
            while process.poll() is None:
                if self._is_abandoned():
                    raise Unreachable("the link was closed.")
                time.sleep(_POLL_SECONDS)
        finally:
            process.kill()
            process.wait()
        if process.returncode == 0:
            return ""
        lines = messages.read_text(errors="replace").strip().splitlines()
        return " ".join(lines[-_LAST_LINES:]) or "pip has failed."


def _pip_command() -> list[str]:
    """Return a pip. Any will do, since it is told which Python the wheels are for."""
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    # An environment that uv or pipx has made has no pip, but Python comes with a wheel of it that runs as it is.
    wheel = next(Path(sysconfig.get_path("stdlib")).glob("ensurepip/_bundled/pip-*.whl"), None)
    if wheel:
        return [sys.executable, str(wheel / "pip")]
    on_path = shutil.which("pip3") or shutil.which("pip")
    if not on_path:
        raise SweeperError("there is no pip.")
    return [on_path]


def _read_wheel(path: Path) -> Wheel:
    with zipfile.ZipFile(path) as archive:
        name = next(name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
        metadata = HeaderParser().parsestr(archive.read(name).decode())
    return Wheel(path, metadata["Version"], metadata.get_all("Requires-Dist") or [])
