"""Refuses the wrappers under which the program runs out of sweeper's sight, so that a client would be measured."""

import ipaddress
import os
import platform
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sweeper.config.template import Template
from sweeper.planning.wrappers.retyping import Request, shell_line
from sweeper.planning.wrappers.starts import Start
from sweeper.planning.wrappers.table import Kind

_UNKNOWN_PROGRAM = ("PROGRAM", "ARGUMENTS")
_LOCAL_CONTEXTS = ("default", "rootless", "desktop-linux")  # the names that Docker's own installers give
_EXECUTOR_KEYS = {
    "partition": ("-p", "--partition"),
    "account": ("-A", "--account"),
    "qos": ("-q", "--qos"),
    "time": ("-t", "--time"),
    "gres": ("--gres",),
    "constraint": ("-C", "--constraint"),
    "mem": ("--mem",),
    "cpus_per_task": ("-c", "--cpus-per-task"),
}
_SIZES_OF_JOB = {"ntasks": ("-n", "--ntasks"), "nodes": ("-N", "--nodes")}


@dataclass(frozen=True)
class Circumstances:
    """What decides whether a wrapper is a mistake."""

    folder: Path  # that relative paths start from
    may_profile: bool = True  # the campaign has not ruled a profiler out
    would_profile: bool = True  # and this machine, or a node, would start one
    has_captures: bool = False
    env: Mapping[str, str] = field(default_factory=dict)  # what the campaign sets
    is_here: bool = True  # this machine does the measuring
    has_gpus: bool = False
    has_spare_gpus: bool = False  # there are more than one launch gets, so it matters which it uses


@dataclass(frozen=True)
class Use:
    """A wrapper in a request."""

    start: Start
    in_prefix: bool
    request: Request

    @property
    def has_program(self) -> bool:
        """Whether it starts a program. With none, a profiler only reads a report or tells its version."""
        return self.in_prefix or bool(self.start.after)

    @property
    def subject(self) -> str:
        return f"{'prefix' if self.in_prefix else 'command'} starts {self.start.name} {self.start.subcommand}".rstrip()

    def request_with(self, words: tuple[str, ...]) -> Request:
        """Return the request with other words for the prefix or the command that has this wrapper."""
        if self.in_prefix:
            return replace(self.request, prefix=words)
        return replace(self.request, command=words or _UNKNOWN_PROGRAM)


def refusal(use: Use, circumstances: Circumstances) -> str | None:
    """Return why no true result can come of a wrapper, and what to type instead. Return None if it does no harm."""
    start = use.start
    if start.is_side_step or any(option.name in ("--version", "--help") for option in start.options):
        return None
    names_host = len(start.words) > 1 + sum(len(option.words) for option in start.options)
    if start.kind is Kind.REMOTE and (names_host or use.has_program):
        return _of_remote(use)
    if start.kind is Kind.ENGINE:
        return _of_engine(use, circumstances)
    if start.kind is Kind.SUBMITTER:
        return _of_submitter(use)
    if start.kind is Kind.MPI and circumstances.is_here:
        return _of_srun(use, circumstances) if start.name == "srun" else _of_mpi(use, circumstances)
    return None


# ---- Other machines ----


def _of_remote(use: Use) -> str:
    return (
        f"{use.subject}, so the program would run on another machine, and its times would be stored as this one's. "
        "Install sweeper there, run it there, and bring its folder back for `sweeper show` or `sweeper merge`"
        + _sweeper_within(use)
    )


def _sweeper_within(use: Use) -> str:
    """Return the end of a sentence, and the line in which the wrapper starts sweeper in place of the program."""
    start = use.start
    wrapper = start.words if start.is_in_script else start.before + start.words
    words = start.without if start.is_in_script else start.after
    if words and words[0].startswith("-"):  # the image has a program of its own
        words = ("PROGRAM", *words)
    request = use.request_with(words)
    if request.is_dictionary:
        return f". There, call:\n  {request}"
    names = sorted({name for word in wrapper for name in Template(word).names})
    how_often = f", once for each value of {' and '.join(names)}" if names else ""
    inner = shlex.quote(str(request)) if start.has_remote_shell else str(request)
    return f"{how_often}:\n  {shell_line(wrapper)} {inner}"


def _of_mpi(use: Use, circumstances: Circumstances) -> str | None:
    listed = use.start.values_of("-H", "--host", "-host", "--hosts", "-hosts")
    for name in use.start.values_of("--hostfile", "-hostfile", "--machinefile", "-machinefile"):
        file = circumstances.folder / name
        if file.is_file():
            listed += re.findall(r"^\s*([^#\s]+)", file.read_text(errors="replace"), re.MULTILINE)
    hosts = [host.partition(":")[0] for text in listed for host in text.split(",")]
    if not hosts or any(map(_may_be_this_machine, hosts)):
        return None
    return (
        f"{use.subject} on {', '.join(dict.fromkeys(hosts))} alone, and the times would be stored as this machine's. "
        f"Run the same command on {hosts[0]}."
    )


def _may_be_this_machine(host: str) -> bool:
    """Return whether a name may be one of this machine's, such as node1-ib for node1. An address always may."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        short_name = re.escape(platform.node().partition(".")[0])
        return bool(re.match(rf"(localhost|{short_name})([.-]|$)|\+|\$", host, re.IGNORECASE))
    return True


# ---- Containers ----


def _of_engine(use: Use, circumstances: Circumstances) -> str | None:
    start = use.start
    if _has_remote_daemon(start, {**os.environ, **circumstances.env}):
        return _of_remote(use)
    is_detached = any(re.fullmatch("-[it]*d[it]*|--detach(=true)?", option.words[0]) for option in start.options)
    is_attached = any(re.fullmatch("-[ai]+|--attach|--interactive", option.words[0]) for option in start.options)
    if is_detached or (start.subcommand == "start" and not is_attached):
        fix = "Remove -d or --detach." if is_detached else "Add --attach."
        return f"{use.subject}, which returns while the program is still running, so nothing would be measured. {fix}"

    # A profiler that follows a prefix is within the container. What a program prints is its own wherever it runs.
    measures_program = use.in_prefix if circumstances.would_profile else circumstances.has_captures
    if circumstances.may_profile and not measures_program:
        return (
            f"{use.subject}, which is only a client: sweeper would measure that, and not the program in the container. "
            "If the wall time of it all will do, or what the program prints, add profiler=none. For kernels, install "
            "sweeper in the image, mount a folder for its results, and run it there" + _sweeper_within(use)
        )
    if circumstances.has_spare_gpus and not any("CUDA_VISIBLE_DEVICES" in word for word in start.words):
        return (
            f"{use.subject}, and the container would not know which GPU each launch is to use. Add "
            f"`-e CUDA_VISIBLE_DEVICES` after {start.subcommand}, and let it see all the GPUs; or set that variable to "
            "the container's GPU before sweeper starts."
        )
    return None


def _has_remote_daemon(start: Start, env: Mapping[str, str]) -> bool:
    first_of_subcommand = start.words.index(start.subcommand)
    global_options = [option for option in start.options if option.words[0] in start.words[:first_of_subcommand]]
    variable = "CONTAINER_HOST" if start.name == "podman" else "DOCKER_HOST"
    addresses = [option.value for option in global_options if option.name in ("-H", "--host", "--url")]
    addresses += [word.partition("=")[2] for word in start.before if word.startswith(f"{variable}=")]
    address = (addresses or [env.get(variable)])[0]
    contexts = [option.value for option in global_options if option.name in ("-c", "--context", "--connection")]
    is_local = not address or re.match(r"(unix|npipe|fd)://|/|(tcp://)?(localhost|127\.0\.0\.1)\b", address)
    return not is_local or any(context not in _LOCAL_CONTEXTS for context in contexts)


# ---- Schedulers ----


def _of_submitter(use: Use) -> str:
    start = use.start
    cause = f"{use.subject}, which hands the program to a scheduler, so sweeper would measure only the submission."
    words = start.without
    if not use.in_prefix and not start.is_in_script:
        wrapped = start.values_of("--wrap")
        if wrapped:
            words = ("sh", "-c", wrapped[0])
        elif start.after and start.name in ("sbatch", "qsub"):  # these take a script, which need not be executable
            words = ("bash", *start.after)
    request = use.request_with(words)
    if start.is_in_script and not start.after:  # it reads its job from its input, which no other word can take over
        request = use.request_with(())
    if start.name in ("sbatch", "salloc"):
        return (
            f"{cause} sweeper submits its own jobs, and takes their other options and any #SBATCH lines under "
            f"executor.sbatch. Type:\n  {request.with_keys(_executor_keys(start))}"
        )
    return f"{cause} Submit a job that runs sweeper instead, with shard=I/N if it is an array. In the job:\n  {request}"


def _of_srun(use: Use, circumstances: Circumstances) -> str | None:
    # salloc gives a job to a shell on the login node. Only a node's own daemon sets SLURMD_NODENAME.
    is_on_login_node = "SLURM_JOB_NODELIST" in os.environ and "SLURMD_NODENAME" not in os.environ
    if "SLURM_JOB_ID" in os.environ and (circumstances.has_gpus or not is_on_login_node):
        return None
    return (
        f"{use.subject} from outside its job, so the program would run on another machine, and its times would be "
        f"stored as this one's. Let sweeper submit the job:\n  {use.request.with_keys(_executor_keys(use.start))}"
    )


def _executor_keys(start: Start) -> dict[str, str]:
    keys = {"executor": "slurm"}
    for key, options in _EXECUTOR_KEYS.items():
        keys |= {f"executor.{key}": value for value in start.values_of(*options) if not Template(value).names}
    if start.name == "srun":
        for key, options in _SIZES_OF_JOB.items():
            keys |= {f"executor.sbatch.{key}": value for value in start.values_of(*options) if value.isdigit()}
    return keys
