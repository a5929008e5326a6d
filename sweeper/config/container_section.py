"""This module declares and reads the keys under `container`."""

import itertools
import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sweeper.config import fields
from sweeper.config.fields import key, read_section
from sweeper.config.keys import Holds, Syntax
from sweeper.config.secrets import is_secret_name
from sweeper.errors import SweeperError, did_you_mean

ENGINES = ("docker", "podman")  # these keep their images themselves
FILE_RUNTIMES = ("apptainer", "singularity")  # these run a file
_RUNTIMES = (*ENGINES, *FILE_RUNTIMES)
_VARIABLE_WITH_VALUE = re.compile(r"(?:^|,)(\w+)=[^,]{4}")  # a shorter value, such as 1, is no secret

# An engine must not be given these options, for these reasons.
_REFUSED_OPTIONS = {
    "-[it]*d[it]*|--detach(=true)?": "it would return while the program is still running",
    "-i?ti?|--tty(=true)?": "a terminal would change what the program prints",
    "--name(=.*)?": "sweeper names each container, so that it can end it",
    "--volumes-from(=.*)?": "a change to what is read there would go unseen, as it does not with -v",
}


def values_of(options: Collection[str], args: Sequence[str]) -> list[str]:
    """Return the values that a runtime's arguments give to some options, as in `-v X`, `-vX` or `--volume=X`."""
    values = [value for option, value in itertools.pairwise(args) if option in options]
    for word in args:
        option = word.partition("=")[0] if word.startswith("--") else word[:2]
        if option in options and word != option:
            values.append(word.removeprefix(option).removeprefix("="))
    return values


def _runtime(written: Any) -> str:
    name = fields.text(written).lower()
    if name not in _RUNTIMES:
        raise SweeperError(f"'{written}' is not a runtime.{did_you_mean(name, _RUNTIMES)}")
    return name


def _words(written: Any) -> tuple[str, ...]:
    """Read a list of words, or a string that is split as a shell would split it."""
    if isinstance(written, list):
        return tuple(map(fields.text, written))
    try:
        return tuple(shlex.split(fields.text(written)))
    except ValueError:
        raise SweeperError(f"a quote is not closed in {written!r}.") from None


@dataclass(frozen=True)
class ContainerSection:
    """This says which image the builds and the launches run in, and how."""

    image: str = key(
        fields.text,
        "",
        syntax=Syntax.TEXT,
        description="This is an image that Docker or Podman has, or the path of a `.sif` file.",
    )
    runtime: str | None = key(
        _runtime,
        None,
        default_text="Apptainer for a `.sif`, and else the first of Docker and Podman that has the image",
        description="This is `docker`, `podman`, `apptainer` or `singularity`.",
    )
    args: tuple[str, ...] = key(
        _words,
        (),
        holds=Holds.TEXT,
        syntax=Syntax.TEXT,
        description="The runtime gets these options of its own, such as `--shm-size=8g` or `-v /data:/data`.",
    )

    @property
    def is_file(self) -> bool:
        """Return whether the image is a file, as Apptainer's are."""
        return self.runtime in FILE_RUNTIMES or self.image.lower().endswith(".sif")


def container(written: Any) -> ContainerSection:
    """Read an image's name, or a mapping with the keys of the section."""
    section = read_section(ContainerSection, written if isinstance(written, dict) else {"image": written})
    if not section.image.strip() or section.image.startswith("-"):
        raise SweeperError("image is missing. Name one that Docker or Podman has, or a .sif file.")
    if "://" in section.image:
        raise SweeperError(
            f"'{section.image}' is an address, whose image could change unseen. For Docker or Podman, leave out what "
            f"comes before the name. For Apptainer, run `apptainer pull image.sif {section.image}`, and name that file."
        )
    if section.is_file and section.runtime in ENGINES:
        raise SweeperError(f"{section.runtime} cannot run a .sif file. Leave runtime out, or make it apptainer.")
    if not section.is_file:
        _require_usable_options(section.args)
    _require_no_secret(section.args)
    return section


def _require_no_secret(args: tuple[str, ...]) -> None:
    """Raise SweeperError if the arguments hold a secret, since they are stored, and anyone can see a command line."""
    for settings in values_of(("-e", "--env"), args):
        for name in _VARIABLE_WITH_VALUE.findall(settings):
            if is_secret_name(name):
                raise SweeperError(f"args: {name} would be stored with its value. Set env.{name}, which is hidden.")


def _require_usable_options(args: tuple[str, ...]) -> None:
    for word in args:
        for pattern, reason in _REFUSED_OPTIONS.items():
            if re.fullmatch(pattern, word):
                raise SweeperError(f"args: remove {word}, since {reason}.")
