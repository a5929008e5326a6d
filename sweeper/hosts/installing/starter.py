"""This is the first Python that runs on a host. It becomes the installed sweeper, after letting home install it.

Home sends it as text, so it can use nothing but the standard library.
"""

import contextlib
import hashlib
import os
import platform
import sys
import sysconfig
from pathlib import Path

# These are the steps that it reports.
MISSING = "missing"
INSTALLING = "installing"
READY = "ready"

USED = "used"  # the time of this file in an installation is that of its last use
KIT = "kit"  # the folder within a staging folder that has the code which installs
_HASH_DIGITS = 16
_SERVE_FROM_KIT = (
    "import sys; sys.path.insert(0, sys.argv[1]); from sweeper.hosts.serving import main; main(sys.argv[2])"
)


def installations_folder() -> Path:
    """Return the folder of all installations. Its parent is `workspace.private_folder`, which is not there to ask."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sweeper", "guest", "installations")


def libraries_name(requirements_digest: str) -> str:
    """Return the name of the libraries for this Python. Hosts that share a home folder may need different ones."""
    binary_interface = str(sysconfig.get_config_var("EXT_SUFFIX"))
    return _name("libraries", requirements_digest, binary_interface, platform.machine(), *platform.libc_ver())


def installation_name(code_digest: str, requirements_digest: str) -> str:
    """Return the name of the installation that is based on this Python."""
    python = (sys.prefix, os.path.realpath(sys.executable))
    return _name("release", code_digest, libraries_name(requirements_digest), *python)


def _name(kind: str, *parts: str) -> str:
    return f"{kind}-{hashlib.sha256(ascii(parts).encode()).hexdigest()[:_HASH_DIGITS]}"


def main(mark: str, code_digest: str, requirements_digest: str) -> None:
    """Serve the link from the installation that has this code."""
    folder = installations_folder().absolute()
    installation = folder / installation_name(code_digest, requirements_digest)
    libraries = folder / libraries_name(requirements_digest)
    python = installation / "bin" / "python"
    try:
        if not (python.exists() and libraries.exists()):
            _let_home_install(mark, folder)
        with contextlib.suppress(OSError):
            os.utime(installation / USED)
        os.chdir(installation)  # where `-m` finds no module of the user's
        os.execv(python, [str(python), "-m", "sweeper.hosts.serving", f"{mark} {READY}"])
    except OSError as error:
        sys.exit(f"{error.filename or folder}: {error.strerror}")


def _let_home_install(mark: str, folder: Path) -> None:
    """Receive sweeper's code, and serve the link from that until home has installed it."""
    import io
    import shutil
    import subprocess
    import tempfile
    import zipfile

    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True)
    print(f"\n{mark} {MISSING}", flush=True)
    size = int(sys.stdin.buffer.readline() or 0)
    kit = sys.stdin.buffer.read(size)
    if not kit or len(kit) < size:
        sys.exit("the link has dropped")

    staging = Path(tempfile.mkdtemp(prefix="staging-", dir=folder))
    try:
        zipfile.ZipFile(io.BytesIO(kit)).extractall(staging / KIT)
        argv = [sys.executable, "-B", "-c", _SERVE_FROM_KIT, str(staging / KIT), f"{mark} {INSTALLING}"]
        subprocess.run(argv, cwd=staging, check=False)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
