"""This module is home's side of an installation: it sends sweeper's code, and the libraries if the host lacks them."""

import io
import logging
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import packaging
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag

from sweeper.errors import SweeperError, counted
from sweeper.hosts.installing import libraries, on_host, starter
from sweeper.hosts.installing.home_libraries import installed_library
from sweeper.hosts.installing.libraries import Library, Target
from sweeper.hosts.installing.release import Release, files_under
from sweeper.hosts.installing.wheels import WheelFetcher
from sweeper.hosts.link import Link, Unreachable
from sweeper.hosts.ssh.login import Login
from sweeper.text.display import printable
from sweeper.version import __version__

log = logging.getLogger("sweeper")

_MEGABYTE = 1e6
_REPORT_SECONDS = 15  # by judgement, often enough to show that a slow link is at work


def install(release: Release, login: Login, link: Link) -> None:
    """Install a release on a host whose starter has reported that it is missing."""
    kit = _kit(release)
    login.send(b"%d\n%b" % (len(kit), kit))
    login.wait_for(starter.INSTALLING)
    host = link.call(on_host.describe, release.requirements_digest)
    target = Target(tuple(Tag(*text.split("-")) for text in host["tags"]), host["markers"])

    sent_bytes = len(kit)
    if not host["has_libraries"]:
        python = printable(f"Python {target.python_version} ({host['python']})")
        log.info("%s: Installing sweeper's libraries for %s, which is needed only once.", link.host_name, python)
        sent_bytes += _provide_libraries(release, target, link, lambda: login.ssh.is_hung_up)
    link.call(on_host.finish, release.digest, release.requirements_digest)
    link.dismiss()
    folder = printable(host["folder"])
    log.info(
        "%s: Installed sweeper %s in %s (%.1f MB sent).", link.host_name, __version__, folder, sent_bytes / _MEGABYTE
    )


def _kit(release: Release) -> bytes:
    """Return an archive of sweeper's code, and of the one library that the host needs to describe itself."""
    files = {**release.files, **files_under(Path(packaging.__file__).parent, "packaging")}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def _provide_libraries(release: Release, target: Target, link: Link, is_abandoned: Callable[[], bool]) -> int:
    """Get the libraries to the host, and return how many bytes were sent for that."""
    with tempfile.TemporaryDirectory(prefix="sweeper-wheels-") as folder:
        fetcher = WheelFetcher(target, Path(folder), is_abandoned)

        def find(name: str, allowed: SpecifierSet) -> Library:
            return installed_library(name, allowed, target) or fetcher.fetch(name, allowed)

        try:
            chosen = libraries.choose(release.requirements, target, find)
        except Unreachable:
            raise
        except SweeperError as error:
            _have_host_fetch(release, target, link, failure_at_home=str(error))
            return 0
        return _send(chosen, link)


def _send(chosen: list[Library], link: Link) -> int:
    log.info("%s: Sending %s.", link.host_name, counted(len(chosen), "library", "libraries"))
    sent_bytes = 0
    last_report = time.monotonic()
    for count, library in enumerate(chosen, start=1):
        archive = library.archive()
        link.call(on_host.unpack, archive)
        sent_bytes += len(archive)
        if time.monotonic() - last_report > _REPORT_SECONDS:
            log.info("%s: Sent %d of %d (%.0f MB).", link.host_name, count, len(chosen), sent_bytes / _MEGABYTE)
            last_report = time.monotonic()
    return sent_bytes


def _have_host_fetch(release: Release, target: Target, link: Link, failure_at_home: str) -> None:
    log.info("%s: This machine cannot fetch the libraries, so the host's pip will try.", link.host_name)
    try:
        link.call(on_host.fetch_with_pip, [str(requirement) for requirement in target.needs(release.requirements)])
    except Unreachable:
        raise
    except SweeperError as error:
        raise SweeperError(
            f"the libraries here do not fit its Python {target.python_version}, and neither machine can fetch others. "
            f"One of the two needs pip and a package index, once.\n  Here: {failure_at_home}\n  There: {error}"
        ) from None
