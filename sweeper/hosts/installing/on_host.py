"""Home calls these functions on a host while it installs. They run in a staging folder, in the host's own Python.

They can use only the standard library, sweeper's lightest modules and `packaging`, which home has sent.
"""

import io
import os
import re
import shutil
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path
from typing import Any

from packaging import markers, tags

from sweeper.errors import SweeperError
from sweeper.hosts.installing import pruning, search_path, starter

_PACKAGES = "site-packages"  # this name tells the rest of sweeper that a file is a library's
_WHEEL_DATA = re.compile(r"[^/]+\.data/(?P<scheme>[^/]+)/(?P<path>.*)")
_EXECUTE_BITS = 0o111
_MODE_SHIFT = 16  # a zip file has a member's mode in the upper half of its attributes
_LAST_LINES = 3


def _staging() -> Path:
    return Path.cwd()


def _staged_libraries() -> Path:
    return _staging() / "libraries"


def describe(requirements_digest: str) -> dict[str, Any]:
    """Return what home must know to choose libraries for this Python."""
    libraries = _staging().parent / starter.libraries_name(requirements_digest)
    if libraries.exists():
        os.utime(libraries)  # so that no other link prunes them meanwhile
    return {
        "has_libraries": libraries.exists(),
        "tags": [str(tag) for tag in tags.sys_tags()],
        "markers": markers.default_environment(),
        "python": sys.executable,
        "folder": str(_staging().parent),
    }


def unpack(archive: bytes) -> None:
    """Add a wheel to the staged libraries, without its scripts and headers."""
    with zipfile.ZipFile(io.BytesIO(archive)) as wheel:
        for member in wheel.infolist():
            data = _WHEEL_DATA.fullmatch(member.filename)
            if data and (data["scheme"] not in ("purelib", "platlib") or not data["path"]):
                continue
            if data:
                member.filename = data["path"]
            path = Path(wheel.extract(member, _staged_libraries() / _PACKAGES))
            if member.external_attr >> _MODE_SHIFT & _EXECUTE_BITS:
                path.chmod(path.stat().st_mode | _EXECUTE_BITS)


def fetch_with_pip(requirements: list[str]) -> None:
    """Have this host's pip fill the staged libraries, and leave nothing elsewhere."""
    options = ["--quiet", "--no-input", "--no-cache-dir", "--disable-pip-version-check", "--no-user", "--prefer-binary"]
    process = subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, "--target", _staged_libraries() / _PACKAGES, *requirements],
        env={**os.environ, "TMPDIR": str(_staging()), "PIP_NO_CACHE_DIR": "1", "PIP_REQUIRE_VIRTUALENV": "0"},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if process.returncode != 0:
        raise SweeperError(" ".join(process.stderr.strip().splitlines()[-_LAST_LINES:]))


def finish(code_digest: str, requirements_digest: str) -> None:
    """Put whatever is staged in its place, and delete installations that have long been out of use."""
    folder = _staging().parent
    libraries_name = starter.libraries_name(requirements_digest)
    if _staged_libraries().exists():
        _publish(_staged_libraries(), folder / libraries_name)

    staged = _staging() / "installation"
    _make_environment(staged, libraries_name)
    installation = folder / starter.installation_name(code_digest, requirements_digest)
    if installation.exists() and not (installation / "bin" / "python").exists():
        installation.rename(_staging() / "broken")
    _publish(staged, installation)
    pruning.prune(folder, trash=_staging())


def _make_environment(folder: Path, libraries_name: str) -> None:
    """Make a virtual environment that has sweeper, and that needs no variable to find its libraries."""
    venv.EnvBuilder(symlinks=True, with_pip=False).create(folder)
    packages = next(folder.glob(f"lib/*/{_PACKAGES}"))
    shutil.copytree(_staging() / starter.KIT / "sweeper", packages / "sweeper")
    shutil.copy(search_path.__file__, packages / "_sweeper_search_path.py")
    arguments = ascii((libraries_name, _own_package_folders(), starter.USED))
    (packages / "sweeper.pth").write_text(f"import _sweeper_search_path; _sweeper_search_path.arrange{arguments}\n")
    (folder / pruning.LIBRARIES).write_text(libraries_name)
    (folder / starter.USED).touch()


def _own_package_folders() -> list[str]:
    """Return the folders in which this Python looks for packages, in its order, even those that do not yet exist."""
    folders = []
    if sys.prefix != sys.base_prefix:
        folders += site.getsitepackages([sys.prefix])
    if site.ENABLE_USER_SITE:
        folders.append(site.getusersitepackages())
    return list(dict.fromkeys([*folders, *site.getsitepackages()]))


def _publish(staged: Path, final: Path) -> None:
    """Move a folder to its place in one step. Another host with the same home folder may have been quicker."""
    try:
        staged.rename(final)
    except OSError:
        if not final.exists():
            raise
