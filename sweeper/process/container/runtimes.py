"""This module has the command lines of Docker, Podman and Apptainer."""

import csv
import io
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from sweeper.config.container_section import FILE_RUNTIMES, values_of
from sweeper.dependencies.container_view import Mount
from sweeper.gpu.devices import Gpu
from sweeper.gpu.toolkit import output_of


@dataclass(frozen=True)
class Order:
    """An order says what one container is to be given. The command follows the words that a runtime makes of it."""

    name: str
    image: str
    args: Sequence[str]  # the user's own options
    cwd: str
    mounts: Sequence[Mount]
    variables: Mapping[str, str] = field(default_factory=dict)  # their values never appear in a command line
    gpus: Sequence[Gpu] = ()
    has_stdin: bool = False
    has_terminal: bool = False
    shares_network: bool = False
    skips_entrypoint: bool = False
    inherits_variables: bool = False  # a rank needs those that its launcher sets


class Runtime:
    """A runtime starts containers. Its client is the process that sweeper starts."""

    def __init__(self, program: str) -> None:
        self.program = program
        self.name = Path(program).name

    def words(self, order: Order) -> list[str]:
        """Return the words that go before a command, to run it in a container."""
        raise NotImplementedError

    def client_variables(self, order: Order) -> dict[str, str]:
        """Return what the client needs in its environment, to hand the order's variables on."""
        raise NotImplementedError

    def removal(self, name: str) -> list[list[str]]:
        """Return the commands that end a container whose client has been killed."""
        raise NotImplementedError


class Docker(Runtime):
    """Docker's daemon runs the container, which therefore outlives its client."""

    def words(self, order: Order) -> list[str]:
        words = [self.program, "run", "--rm", "--name", order.name, *self._as_user, *self._for_gpus(order)]
        if order.has_stdin:
            words.append("-i")
        if order.has_terminal:
            words.append("-t")
        if order.shares_network and not values_of(("--network", "--net"), order.args):
            words.append("--network=host")
        for mount in order.mounts:
            words += _mount_words(mount, "-v", separators=":")
        for name in order.variables:
            words += ["-e", name]
        words += ["-w", order.cwd, *order.args]
        if order.skips_entrypoint:
            words.append("--entrypoint=")
        return [*words, order.image]

    def client_variables(self, order: Order) -> dict[str, str]:
        return dict(order.variables)

    def removal(self, name: str) -> list[list[str]]:
        # By itself, Podman's rm would give the program ten seconds to end.
        return [[self.program, "kill", name], [self.program, "rm", "-f", name]]

    @cached_property
    def _as_user(self) -> list[str]:
        """Return the options under which the files that a container writes are the user's."""
        user, groups = _user_and_groups()
        if not _is_root() and "rootless" in output_of([self.program, "info", "--format", "{{.SecurityOptions}}"]):
            return ["--user", "0:0"]  # the container's root is the user
        return ["--user", user, *(f"--group-add={group}" for group in groups)]

    def _for_gpus(self, order: Order) -> list[str]:
        has_own_choice = values_of(("--gpus",), order.args) or any("nvidia.com/gpu" in word for word in order.args)
        if has_own_choice:  # CUDA_VISIBLE_DEVICES still keeps the launch to its own
            return []
        if not order.gpus:  # NVIDIA's images ask for all, and get them where its runtime is the default
            return ["-e", "NVIDIA_VISIBLE_DEVICES=void"]
        return self._gpu_words([gpu.selector for gpu in order.gpus])

    def _gpu_words(self, selectors: Sequence[str]) -> list[str]:
        return ["--gpus", _as_csv([f"device={','.join(selectors)}"])]  # Docker reads the value as a row of CSV


class Podman(Docker):
    """Podman takes Docker's options, but for those of users and GPUs."""

    @cached_property
    def _as_user(self) -> list[str]:
        user, _ = _user_and_groups()
        words = ["--user", user, "--security-opt=label=disable"]  # or SELinux would keep it from mounts and GPUs
        return words if _is_root() else [*words, "--userns=keep-id"]

    def _gpu_words(self, selectors: Sequence[str]) -> list[str]:
        return [word for selector in selectors for word in ("--device", f"nvidia.com/gpu={selector}")]


class Apptainer(Runtime):
    """Apptainer's container is a tree of the user's own processes, with the host's network and all of its GPUs."""

    def words(self, order: Order) -> list[str]:
        words = [self.program, "exec"]
        if not order.inherits_variables:
            words.append("--cleanenv")
        if order.gpus:
            words.append("--nv")
        for mount in order.mounts:
            words += _mount_words(mount, "--bind", separators=":,")
        return [*words, "--pwd", order.cwd, *order.args, order.image]

    def client_variables(self, order: Order) -> dict[str, str]:
        prefix = self.name.upper()
        past_cleanenv = {f"{prefix}ENV_{name}": value for name, value in order.variables.items()}
        return {**order.variables, **past_cleanenv, f"{prefix}_NO_EVAL": "1"}  # or a shell would expand the values

    def removal(self, name: str) -> list[list[str]]:
        return []


def runtime_at(program: str) -> Runtime:
    """Return the runtime whose client is at a path."""
    name = Path(program).name
    if name in FILE_RUNTIMES:
        return Apptainer(program)
    # The package podman-docker installs Podman under Docker's name.
    is_podman = name == "podman" or re.search(r"podman version", output_of([program, "--version"]))
    return Podman(program) if is_podman else Docker(program)


def _mount_words(mount: Mount, option: str, separators: str) -> list[str]:
    """Return the usual option for a mount, or else the longer one, in which a path may have any character."""
    if set(separators).isdisjoint(mount.target):
        return [option, f"{mount.source}:{mount.target}{':ro' if mount.is_tool else ''}"]
    settings = ["type=bind", f"source={mount.source}", f"destination={mount.target}"]
    return ["--mount", _as_csv([*settings, "ro"] if mount.is_tool else settings)]


def _as_csv(fields: Sequence[str]) -> str:
    row = io.StringIO()
    csv.writer(row).writerow(fields)
    return row.getvalue().removesuffix("\r\n")


def _user_and_groups() -> tuple[str, list[int]]:
    """Return the user as `--user` takes it, and the user's further groups, which may own the data."""
    if sys.platform != "win32":
        return f"{os.getuid()}:{os.getgid()}", sorted(set(os.getgroups()) - {os.getgid()})
    raise NotImplementedError


def _is_root() -> bool:
    return _user_and_groups()[0].startswith("0:")
