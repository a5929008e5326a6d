"""This module gives the launcher, which is built on first use and kept in the user's cache."""

import sys
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.gpu.toolkit import INSTALL_HINTS, find_tool
from sweeper.profilers.cupti import building, toolkits
from sweeper.profilers.cupti.toolkits import Toolkit
from sweeper.profilers.installation import Installation
from sweeper.user_cache import cache_folder

_INSTALL_CUPTI = "Install sweeper's extra [cupti], or a CUDA toolkit of release 12 or 13."


class CuptiInstallation(Installation):
    """This counts as installed wherever it has been built, or can be."""

    def __init__(self) -> None:
        super().__init__(building.LAUNCHER_NAME)

    @property
    def hint(self) -> str:
        if sys.platform != "linux":
            return "It needs Linux."
        sentences = []
        if not _best_toolkit():
            sentences.append(_how_to_get_cupti())
        if not find_tool(building.COMPILER):
            sentences.append(INSTALL_HINTS[building.COMPILER])
        return " ".join(sentences)

    def find(self) -> str | None:
        toolkit = _best_toolkit()
        if not toolkit:
            return None
        launcher = _launcher_for(toolkit)
        return str(launcher) if launcher.exists() or find_tool(building.COMPILER) else None

    def needed_files(self) -> tuple[str, ...]:
        toolkit = _best_toolkit()
        return (str(toolkit.library),) if toolkit else ()

    def prepare(self) -> None:
        toolkit = _best_toolkit()
        if not toolkit or _launcher_for(toolkit).exists():
            return
        folder = _launcher_for(toolkit).parent
        try:
            building.build(toolkit, folder)
        except OSError as error:
            raise SweeperError(f"cupti: its library cannot be built in {folder}: {error}.") from None


def _best_toolkit() -> Toolkit | None:
    if sys.platform != "linux":
        return None
    return next((toolkit for toolkit in toolkits.find_all() if not toolkits.why_unsuited(toolkit)), None)


def _launcher_for(toolkit: Toolkit) -> Path:
    return cache_folder() / f"cupti-{building.build_id(toolkit)}" / building.LAUNCHER_NAME


def _how_to_get_cupti() -> str:
    unsuited = toolkits.find_all()
    if not unsuited:
        return _INSTALL_CUPTI
    return f"{toolkits.why_unsuited(unsuited[-1])}. Install sweeper's extra [cupti], which has CUPTI 12 too, or update."
