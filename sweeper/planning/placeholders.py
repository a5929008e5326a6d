"""This module says what the built-in placeholders, such as {binary}, stand for before anything is launched."""

from sweeper import bundled
from sweeper.config.schema import Campaign
from sweeper.specs import places
from sweeper.specs.places import Folders


def built_ins_as_marks(campaign: Campaign) -> dict[str, str]:
    """Return what the built-in placeholders stand for in a spec: a mark for each that is not known yet."""
    return {
        "binary": places.BINARY,
        "scratch": places.SCRATCH,
        "port": places.PORT,
        "arch": campaign.arch or places.ARCH,
        "bundled": str(bundled.KERNELS),
    }


def built_ins_as_written(campaign: Campaign) -> dict[str, str]:
    """Return the built-in placeholders as a person would read them: each that is not known yet stands for itself."""
    return {
        "binary": "{binary}",
        "scratch": "{scratch}",
        "port": "{port}",
        "arch": campaign.arch or "{arch}",
        "bundled": str(bundled.KERNELS),
    }


def without_marks(text: str, folders: Folders, arch: str) -> str:
    """Return a spec's text as it is on this machine. What only a launch knows is written as its placeholder."""
    marks = {places.ARCH: arch, places.BINARY: "{binary}", places.SCRATCH: "{scratch}", places.PORT: "{port}"}
    return folders.filled(text, marks)
