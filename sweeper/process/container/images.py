"""This module finds an image and its runtime, and says which digest the image has."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from sweeper.config.container_section import ENGINES, FILE_RUNTIMES, ContainerSection
from sweeper.errors import SweeperError
from sweeper.hashing import digest
from sweeper.user_cache import cache_folder

_PINNED = re.compile(r"(?:.*@)?(sha256:[0-9a-f]{64})")
_ID = re.compile(r"sha256:(\w+)|([0-9a-f]{64})")  # Podman leaves the algorithm out
_NO_SUCH_IMAGE = re.compile(r"no such (image|object)|not known|failed to find image", re.IGNORECASE)
_ANSWER_SECONDS = 60  # by judgement, an engine that has not answered by then has hung
_READ_BLOCK_BYTES = 1 << 20
_SETTLED_SECONDS = 2  # a file that was written more lately could be written again with no change to its times


@dataclass(frozen=True)
class Image:
    """This is an image as the run first saw it."""

    digest: str
    reference: str  # names just this image to its runtime, wherever its tag moves
    stamp: str = ""  # a file's, which differs once that has been written to

    def require_unchanged(self) -> None:
        """Raise SweeperError if the image is a file, and is no longer the one that was hashed."""
        if self.stamp and _stamp_of(Path(self.reference)) != self.stamp:
            raise SweeperError(
                f"container: {self.reference} has changed during the run. What was stored is intact. "
                "Run the same command again."
            )


def pinned_digest(name: str) -> str | None:
    """Return the digest that is part of an image's name, if one is. No runtime is needed to know such an image."""
    match = _PINNED.fullmatch(name)
    return match[1] if match else None


def installed_runtimes(section: ContainerSection) -> list[str]:
    """Return the paths of the runtimes that could run the image, the preferred one first. Raise if there is none."""
    names = runtime_names(section)
    paths = [str(Path(path).absolute()) for path in map(shutil.which, names) if path]
    if not paths:
        missing = f"{names[0]} is not" if len(names) == 1 else f"neither {' nor '.join(names)} is"
        raise SweeperError(f"container: {missing} on PATH. Install it, or load its module.")
    return paths


def runtime_names(section: ContainerSection) -> tuple[str, ...]:
    if section.runtime:
        return (section.runtime,)
    return FILE_RUNTIMES if section.is_file else ENGINES


def image_in_engine(section: ContainerSection) -> tuple[str, Image]:
    """Return the path of the first engine that has the image, and the image. Nothing is ever pulled."""
    name = section.image
    lacking = []  # the names of the engines that have answered
    reasons = []
    for engine in installed_runtimes(section):
        try:
            image = _inspect(engine, name)
        except SweeperError as error:
            reasons.append(str(error))
            continue
        if image:
            return engine, image
        lacking.append(Path(engine).name)
    if lacking:
        command = "load" if name == pinned_digest(name) else f"pull {name}"  # no registry knows an image by its id
        verb = "has" if len(lacking) == 1 else "have"
        reasons.append(f"{' and '.join(lacking)} {verb} no image '{name}'. Build it, or run `{lacking[0]} {command}`.")
    raise SweeperError(f"container: {' '.join(reasons)}")


def _inspect(engine: str, name: str) -> Image | None:
    """Return an engine's image of some name, or None if it has none. Raise SweeperError if it cannot tell."""
    program = Path(engine).name
    try:
        answer = subprocess.run(
            [engine, "image", "inspect", "--format", "{{.Id}}", name],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_ANSWER_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SweeperError(f"{program} does not answer: {error}.") from None

    image_id = answer.stdout.strip()
    if answer.returncode == 0 and image_id:
        match = _ID.search(image_id)
        full_id = f"sha256:{match[1] or match[2]}" if match else image_id
        return Image(digest=pinned_digest(name) or full_id, reference=full_id)
    complaint = " ".join(answer.stderr.split()).rstrip(".")
    if not complaint or _NO_SUCH_IMAGE.search(complaint):
        return None
    raise SweeperError(f"{program} cannot look for the image '{name}': {complaint}.")


def image_in_file(name: str, root: Path) -> Image:
    """Return the image that a file holds. It may have many gigabytes, so its digest is kept in the user's cache."""
    path = root / os.path.expanduser(name)  # noqa: PTH111
    if path.is_dir():
        raise SweeperError(f"container: '{name}' is a folder, which has no digest. Build a .sif file from it.")
    if not path.is_file():
        raise SweeperError(f"container: there is no image at {path}.")

    path = path.resolve()  # so that a link which is turned elsewhere during the run changes nothing
    stamp = _stamp_of(path)
    remembered = cache_folder() / f"image-{digest(str(path), stamp, length=32)}"
    with contextlib.suppress(OSError):
        known_digest = pinned_digest(remembered.read_text(encoding="utf-8"))
        if known_digest:
            return Image(digest=known_digest, reference=str(path), stamp=stamp)

    is_settled = time.time() - path.stat().st_ctime > _SETTLED_SECONDS
    image = Image(digest=_digest_of_file(path), reference=str(path), stamp=stamp)
    if is_settled:
        with contextlib.suppress(OSError):
            remembered.write_text(image.digest, encoding="utf-8")
    return image


def _digest_of_file(path: Path) -> str:
    content = hashlib.sha256()
    try:
        with path.open("rb") as file:
            for block in iter(lambda: file.read(_READ_BLOCK_BYTES), b""):
                content.update(block)
    except OSError as error:
        raise SweeperError(f"container: {path} cannot be read: {error.strerror}.") from None
    return f"sha256:{content.hexdigest()}"


def _stamp_of(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return "absent"
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
