"""This module offers a host the libraries that are installed at home, where they fit it. That needs no network."""

import importlib.metadata
import io
import json
import zipfile
from dataclasses import dataclass
from email.parser import HeaderParser
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, parse_tag

from sweeper.hosts.installing.libraries import Target

_QUICKEST_COMPRESSION = 1


@dataclass(frozen=True)
class InstalledLibrary:
    """This is a library as an installer has left it at home."""

    distribution: importlib.metadata.Distribution

    @property
    def version(self) -> str:
        return self.distribution.version

    @property
    def requirements(self) -> list[str]:
        return self.distribution.requires or []

    def archive(self) -> bytes:
        """Return the files that the installer has listed, without scripts and compiled bytecode."""
        content = io.BytesIO()
        with zipfile.ZipFile(
            content, "w", zipfile.ZIP_DEFLATED, compresslevel=_QUICKEST_COMPRESSION, strict_timestamps=False
        ) as archive:
            for file in self.distribution.files or ():
                is_outside = file.is_absolute() or ".." in file.parts
                if not is_outside and file.suffix != ".pyc" and Path(file.locate()).is_file():
                    archive.write(file.locate(), str(file))
        return content.getvalue()


def installed_library(name: str, allowed: SpecifierSet, target: Target) -> InstalledLibrary | None:
    """Return home's installation of a package, or None if that would not work on the host."""
    try:
        distribution = importlib.metadata.distribution(name)
    except importlib.metadata.PackageNotFoundError:
        return None
    pythons = SpecifierSet(",".join(distribution.metadata.get_all("Requires-Python") or ()))
    fits = (
        allowed.contains(distribution.version, prereleases=True)
        and pythons.contains(target.python_version, prereleases=True)
        and _lists_its_files(distribution)
        and not _portable_tags(distribution).isdisjoint(target.tags)
    )
    return InstalledLibrary(distribution) if fits else None


def _lists_its_files(distribution: importlib.metadata.Distribution) -> bool:
    """Return whether an installation has a record of its code. A system's package has none, nor an editable one."""
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    return bool(distribution.read_text("RECORD")) and not origin.get("dir_info", {}).get("editable")


def _portable_tags(distribution: importlib.metadata.Distribution) -> set[Tag]:
    """Return the tags of the Pythons on other machines that an installation will work with."""
    tags: set[Tag] = set()
    for line in HeaderParser().parsestr(distribution.read_text("WHEEL") or "").get_all("Tag") or ():
        tags |= parse_tag(line.strip())
    if (distribution.read_text("INSTALLER") or "").strip() == "conda":  # its builds link to the rest of the environment
        return {tag for tag in tags if tag.platform == "any"}
    # A plain linux_ tag marks a build for this machine's own shared libraries. manylinux names the glibc it needs.
    return {tag for tag in tags if not tag.platform.startswith("linux_")}
