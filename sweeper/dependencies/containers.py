"""A launch depends on its container's image, although it never opens that itself. Images are recognised here."""

import os
import re
import shutil
from collections.abc import Collection, Sequence

from sweeper.gpu.toolkit import output_of

ENGINES = ("docker", "podman", "nerdctl")  # these keep their images to themselves, and give each an id
_OTHER_RUNTIMES = ("apptainer", "singularity", "enroot", "shifter")
_RUNTIMES = (*ENGINES, *_OTHER_RUNTIMES)
_SRUN_OPTION = "--container-image"
_MENTIONS_CONTAINER = re.compile("|".join((*_RUNTIMES, _SRUN_OPTION)))
# An image that is pinned by its hash, or that is a local squashfs file, is not remote in this sense.
_REMOTE_IMAGE = re.compile(r"(docker|oras|library|shub)://(?!.*@sha256:).*|--container-image=(?!.*(sqsh|@sha256:)).*")
_IMAGE_NAME = re.compile(r"[a-z0-9][a-z0-9._/-]*(:[0-9]+/[a-z0-9._/-]+)?(:[\w.-]+)?(@sha256:[0-9a-f]+)?")
_NOT_IMAGES = ("run", "container", "all", "host")  # these are usual in an engine's command line
_LONGEST_ID_CHARACTERS = 100  # this has room for a SHA-256, and cuts short whatever else an engine may print


def starts_container(argv: Sequence[str]) -> bool:
    """Return whether a command goes through a real runtime, within which the tracer's file might not be found."""
    if not _MENTIONS_CONTAINER.search(" ".join(argv)):  # this quick test is made for every launch
        return False
    for word in argv:
        if word.startswith(_SRUN_OPTION):
            return True
        if os.path.basename(word) in _RUNTIMES:  # noqa: PTH119
            runtime = shutil.which(word)
            if runtime and _is_compiled(runtime):
                return True
    return False


def _is_compiled(program: str) -> bool:
    with open(program, "rb") as file:  # noqa: PTH123
        return file.read(2) != b"#!"


def remote_images(words: Collection[str]) -> list[str]:
    """Return the images that are fetched by a tag, and so may be different at any time."""
    return sorted(filter(_REMOTE_IMAGE.fullmatch, words))


def possible_images(words: Collection[str]) -> list[str]:
    """Return the words of a command that could name an image."""
    names = [word for word in words if _IMAGE_NAME.fullmatch(word) and re.search("[a-z]", word)]
    return sorted(name for name in names if name not in (*ENGINES, *_NOT_IMAGES))


def image_id(engine: str, name: str) -> str:
    """Return an image's id, or empty text if the engine has none of that name."""
    return output_of([engine, "image", "inspect", "--format", "{{.Id}}", name]).strip()[:_LONGEST_ID_CHARACTERS]
