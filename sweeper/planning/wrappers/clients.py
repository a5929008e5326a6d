"""This module refuses the wrappers under which the program runs out of sweeper's sight.

Such a wrapper is only a client of another machine, a container's engine or a scheduler, and the client is what would be
measured. Each function that begins with `_refusal` returns the message, or None if the wrapper does no harm.
"""

import ipaddress
import os
import platform
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sweeper.config.template import Template
from sweeper.planning.wrappers.known_wrappers import WrapperKind
from sweeper.planning.wrappers.shell_words import shell_line
from sweeper.planning.wrappers.typed_request import as_override_value
from sweeper.planning.wrappers.use import Use
from sweeper.planning.wrappers.wrapper_words import Option, Start
from sweeper.specs.values import Words

_DETACH_OPTION = re.compile("-[it]*d[it]*|--detach(=true)?")
_ATTACH_OPTION = re.compile("-[ai]+|--attach|--interactive")
_SET_BY_SWEEPER = re.compile("-[it]+|--(rm|interactive|tty|name|gpus)")  # for a container of its own
_LOCAL_DAEMON_ADDRESS = re.compile(r"(unix|npipe|fd)://|/|(tcp://)?(localhost|127\.0\.0\.1)\b")
_LOCAL_CONTEXTS = ("default", "rootless", "desktop-linux")  # the names that Docker's own installers give
_HOST_IN_HOSTFILE = re.compile(r"^\s*([^#\s]+)", re.MULTILINE)

# For each key under `executor`, these are Slurm's options for the same thing.
_SLURM_OPTIONS_BY_KEY = {
    "partition": ("-p", "--partition"),
    "account": ("-A", "--account"),
    "qos": ("-q", "--qos"),
    "time": ("-t", "--time"),
    "gres": ("--gres",),
    "constraint": ("-C", "--constraint"),
    "mem": ("--mem",),
    "cpus_per_task": ("-c", "--cpus-per-task"),
}
_SRUN_OPTIONS_BY_SBATCH_KEY = {"ntasks": ("-n", "--ntasks"), "nodes": ("-N", "--nodes")}


@dataclass(frozen=True)
class Circumstances:
    """These facts about the campaign and the machine decide whether a wrapper is a mistake."""

    folder: Path  # relative paths start from here
    may_profile: bool = True  # the campaign has not ruled a profiler out
    would_profile: bool = True  # and this machine, or a node, would start one
    has_captures: bool = False
    env: Mapping[str, str] = field(default_factory=dict)  # what the campaign sets
    is_here: bool = True  # this machine does the measuring
    has_gpus: bool = False
    has_spare_gpus: bool = False  # there are more than one launch gets, so it matters which it uses


def refusal(use: Use, circumstances: Circumstances) -> str | None:
    """Return why no true result can come of a wrapper, and what to type instead. Return None if it does no harm."""
    start = use.start
    if start.is_incidental or any(option.name in ("--version", "--help") for option in start.options):
        return None
    if start.kind is WrapperKind.REMOTE and (_names_a_host(start) or use.has_program):
        return _refusal_of_remote(use)
    if start.kind is WrapperKind.ENGINE:
        return _refusal_of_engine(use, circumstances)
    if start.kind is WrapperKind.SUBMITTER:
        return _refusal_of_submitter(use)
    if start.kind is WrapperKind.MPI and circumstances.is_here:
        if start.name == "srun":
            return _refusal_of_srun(use, circumstances)
        return _refusal_of_mpi(use, circumstances)
    return None


# ---- Other machines ----


def _names_a_host(start: Start) -> bool:
    """Return whether a wrapper has any word besides its name and its options."""
    option_words = sum(len(option.words) for option in start.options)
    return len(start.words) > 1 + option_words


def _refusal_of_remote(use: Use) -> str:
    return (
        f"{use.subject}, so the program would run on another machine, and its times would be stored as this one's. "
        "If ssh reaches that machine, leave the wrapper out and add hosts=NAME. Otherwise install sweeper there, run "
        "it there, and bring its folder back for `sweeper show` or `sweeper merge`" + _how_to_wrap_sweeper(use)
    )


def _how_to_wrap_sweeper(use: Use) -> str:
    """Return the end of a sentence, and the line in which the wrapper starts sweeper in place of the program."""
    start = use.start
    if start.is_in_script:
        wrapper_words = start.words
        program_words = start.line_without
    else:
        wrapper_words = start.before + start.words
        program_words = start.after
    if program_words and program_words[0].startswith("-"):  # the image has a program of its own
        program_words = ("PROGRAM", *program_words)

    request = use.request_with(program_words)
    if request.is_dictionary:
        return f". There, call:\n  {request}"
    placeholders = sorted({name for word in wrapper_words for name in Template(word).names})
    how_often = f", once for each value of {' and '.join(placeholders)}" if placeholders else ""
    sweeper_line = shlex.quote(str(request)) if start.has_remote_shell else str(request)
    return f"{how_often}:\n  {shell_line(wrapper_words)} {sweeper_line}"


def _refusal_of_mpi(use: Use, circumstances: Circumstances) -> str | None:
    hosts = _hosts_of_mpi(use.start, circumstances.folder)
    if not hosts or any(map(_may_be_this_machine, hosts)):
        return None
    return (
        f"{use.subject} on {', '.join(dict.fromkeys(hosts))} alone, and the times would be stored as this machine's. "
        f"Run the same command on {hosts[0]}."
    )


def _hosts_of_mpi(start: Start, folder: Path) -> list[str]:
    """Return the hosts that an MPI launcher is given in its options and its host files, without their slots."""
    host_lists = start.values_of("-H", "--host", "-host", "--hosts", "-hosts")
    for name in start.values_of("--hostfile", "-hostfile", "--machinefile", "-machinefile"):
        file = folder / name
        if file.is_file():
            host_lists += _HOST_IN_HOSTFILE.findall(file.read_text(errors="replace"))
    return [host.partition(":")[0] for host_list in host_lists for host in host_list.split(",")]


def _may_be_this_machine(host: str) -> bool:
    """Return whether a name may be one of this machine's, such as node1-ib for node1. An address always may."""
    if _is_address(host) or host.startswith(("+", "$")):  # Open MPI's relative names begin with a plus
        return True
    short_name = re.escape(platform.node().partition(".")[0])
    return bool(re.match(rf"(localhost|{short_name})([.-]|$)", host, re.IGNORECASE))


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


# ---- Containers ----


def _refusal_of_engine(use: Use, circumstances: Circumstances) -> str | None:
    start = use.start
    if _has_remote_daemon(start, {**os.environ, **circumstances.env}):
        return _refusal_of_remote(use)

    fix = _how_to_stay_attached(start)
    if fix:
        return f"{use.subject}, which returns while the program is still running, so nothing would be measured. {fix}"

    # A profiler that follows a prefix is within the container. What a program prints is its own wherever it runs.
    measures_program = use.in_prefix if circumstances.would_profile else circumstances.has_captures
    if circumstances.may_profile and not measures_program:
        return (
            f"{use.subject}, which is only a client: sweeper would measure that, and not the program in the container. "
            "If the wall time of it all will do, or what the program prints, add profiler=none. For kernels, name the "
            "image under the key container, and leave only the program in command" + _how_to_name_image(use)
        )

    if circumstances.has_spare_gpus and not any("CUDA_VISIBLE_DEVICES" in word for word in start.words):
        return (
            f"{use.subject}, and the container would not know which GPU each launch is to use. Add "
            f"`-e CUDA_VISIBLE_DEVICES` after {start.subcommand}, and let it see all the GPUs; or set that variable to "
            "the container's GPU before sweeper starts."
        )
    return None


def _how_to_name_image(use: Use) -> str:
    """Return the end of a sentence, with the line that has the key `container` if the wrapper tells what that is."""
    start = use.start
    is_plain_run = start.subcommand == "run" and "compose" not in start.words and start.name in ("docker", "podman")
    has_program = use.in_prefix or (start.after and not start.after[0].startswith("-"))
    has_placeholders = any(Template(word).names for word in start.words)
    if not is_plain_run or not has_program or has_placeholders or start.is_in_script or start.before:
        return "."

    keys = {"container": start.words[-1]}
    if start.name == "podman":
        keys["container.runtime"] = start.name
    args = [word for option in start.options if not _SET_BY_SWEEPER.fullmatch(option.name) for word in option.words]
    if args:
        keys["container.args"] = as_override_value(args)
    return f":\n  {use.request_with(start.after).with_keys(keys)}"


def _how_to_stay_attached(start: Start) -> str | None:
    """Return what to change so that an engine's client waits for the program, or None if it already does."""
    if any(_DETACH_OPTION.fullmatch(option.words[0]) for option in start.options):
        return "Remove -d or --detach."
    is_attached = any(_ATTACH_OPTION.fullmatch(option.words[0]) for option in start.options)
    if start.subcommand == "start" and not is_attached:
        return "Add --attach."
    return None


def _has_remote_daemon(start: Start, env: Mapping[str, str]) -> bool:
    """Return whether an engine's client is told to use the daemon of another machine."""
    before_subcommand = start.words[: start.words.index(start.subcommand)]
    global_options = [option for option in start.options if option.words[0] in before_subcommand]
    address = _daemon_address(start, global_options, env)
    if address and not _LOCAL_DAEMON_ADDRESS.match(address):
        return True
    contexts = [option.value for option in global_options if option.name in ("-c", "--context", "--connection")]
    return any(context not in _LOCAL_CONTEXTS for context in contexts)


def _daemon_address(start: Start, global_options: list[Option], env: Mapping[str, str]) -> str | None:
    """Return the address from an option, or else from an assignment in front of the client, or else from `env`."""
    for option in global_options:
        if option.name in ("-H", "--host", "--url"):
            return option.value
    variable = "CONTAINER_HOST" if start.name == "podman" else "DOCKER_HOST"
    for word in start.before:
        if word.startswith(f"{variable}="):
            return word.removeprefix(f"{variable}=")
    return env.get(variable)


# ---- Schedulers ----


def _refusal_of_submitter(use: Use) -> str:
    cause = f"{use.subject}, which hands the program to a scheduler, so sweeper would measure only the submission."
    request = use.request_with(_words_without_submitter(use))
    if use.start.name in ("sbatch", "salloc"):
        return (
            f"{cause} sweeper submits its own jobs, and takes their other options and any #SBATCH lines under "
            f"executor.sbatch. Type:\n  {request.with_keys(_executor_keys(use.start))}"
        )
    executor = {"bsub": "executor=lsf", "qsub": "executor=pbs or executor=sge"}.get(use.start.name)
    if executor:
        return f"{cause} sweeper submits its own jobs. Add {executor}, and any executor.queue, to this:\n  {request}"
    return f"{cause} Submit a job that runs sweeper instead, with shard=I/N if it is an array. In the job:\n  {request}"


def _words_without_submitter(use: Use) -> Words:
    """Return the prefix or the command that would run the submitted job directly."""
    start = use.start
    if start.is_in_script and not start.after:  # it reads its job from its input, which no other word can take over
        return ()
    if start.is_in_script or use.in_prefix:
        return start.line_without
    wrapped_lines = start.values_of("--wrap")
    if wrapped_lines:
        return ("sh", "-c", wrapped_lines[0])
    if start.after and start.name in ("sbatch", "qsub"):  # these take a script, which need not be executable
        return ("bash", *start.after)
    return start.line_without


def _refusal_of_srun(use: Use, circumstances: Circumstances) -> str | None:
    # salloc gives a job to a shell on the login node. Only a node's own daemon sets SLURMD_NODENAME.
    is_on_login_node = "SLURM_JOB_NODELIST" in os.environ and "SLURMD_NODENAME" not in os.environ
    if "SLURM_JOB_ID" in os.environ and (circumstances.has_gpus or not is_on_login_node):
        return None
    return (
        f"{use.subject} from outside its job, so the program would run on another machine, and its times would be "
        f"stored as this one's. Let sweeper submit the job:\n  {use.request.with_keys(_executor_keys(use.start))}"
    )


def _executor_keys(start: Start) -> dict[str, str]:
    """Return the overrides that have sweeper submit the job which a Slurm command's options describe."""
    keys = {"executor": "slurm"}
    for key, option_names in _SLURM_OPTIONS_BY_KEY.items():
        for value in start.values_of(*option_names):
            if not Template(value).names:  # the executor's keys take no placeholders
                keys[f"executor.{key}"] = value
    if start.name == "srun":
        for key, option_names in _SRUN_OPTIONS_BY_SBATCH_KEY.items():
            for value in start.values_of(*option_names):
                if value.isdigit():
                    keys[f"executor.sbatch.{key}"] = value
    return keys
