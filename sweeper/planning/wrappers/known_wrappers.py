"""This table has the programs that start another program, and says how each one's words are told from the other's."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PureWindowsPath

from sweeper.launchers import MPI_LAUNCHERS
from sweeper.profilers import PROFILERS
from sweeper.profilers.running import CommandLine


class WrapperKind(Enum):
    """A wrapper's kind says what it does to the program that it starts."""

    LOCAL = auto()  # the program is its child, on this machine
    SHELL = auto()
    MPI = auto()  # local, unless it is given other hosts
    PROFILER = auto()
    REMOTE = auto()  # it is a client of another machine
    ENGINE = auto()  # it is a client of whatever runs the container
    SUBMITTER = auto()  # it hands the program to a scheduler


@dataclass(frozen=True)
class Wrapper:
    """A wrapper's command line is its name, a subcommand if it has any, options, operands, and then the program."""

    kind: WrapperKind = WrapperKind.LOCAL
    valued_options: str = ""  # a pattern for the options whose value is the next word
    operands: int = 0  # such as a host or an image
    subcommands: tuple[str, ...] = ()  # under any other, it starts no program
    has_unlisted_options: bool = False  # the word after one of those is its value, unless that is a program

    def takes_value(self, option: str) -> bool:
        return bool(re.fullmatch(self.valued_options, option))


def _all_but(flags: str) -> str:
    """Return a pattern for every option except the flags, which take no value."""
    return rf"(?!(?:{flags})$).*"


def _profiler_as_wrapper(command_line: CommandLine) -> Wrapper:
    """Return a profiler as a wrapper. Its subcommand may be another profiler's name, with that one's options."""
    subcommands = (*command_line.subcommands, *PROFILERS) if command_line.subcommands else ()
    return Wrapper(WrapperKind.PROFILER, valued_options=_all_but(command_line.flags), subcommands=subcommands)


PROFILER_NAMED = {  # by each name that its program may have
    name: profiler
    for profiler in PROFILERS.values()
    if profiler.command_line
    for name in (profiler.name, *profiler.command_line.other_names)
}
_PROFILERS = {
    name: _profiler_as_wrapper(profiler.command_line)
    for name, profiler in PROFILER_NAMED.items()
    if profiler.command_line
}

_ENVIRONMENT_TOOL = Wrapper(
    valued_options="-[np]|--(name|prefix|python)",
    subcommands=("run",),
    has_unlisted_options=True,
)
_APPTAINER = Wrapper(
    valued_options="-[BHSWo]|--(bind|mount|home|scratch|workdir|overlay|env|env-file|pwd|cwd|app|hostname|network)",
    operands=1,
    subcommands=("exec", "run"),
)
_SHELL = Wrapper(WrapperKind.SHELL, valued_options="-[A-Za-z]*[oO]")
_MPI = Wrapper(
    WrapperKind.MPI,
    valued_options="-[Hnx]|--?(np|hosts?|hostfile|machinefile|wdir|wd|output|error|job-name|partition)|-[Jop]",
    has_unlisted_options=True,
)
_SSH = Wrapper(WrapperKind.REMOTE, valued_options="-[46AaCfGgKkMNnqsTtVvXxYy]*[BbcDEeFIiJLlmOoPpQRSWw]", operands=1)
_PARALLEL_SSH = Wrapper(WrapperKind.REMOTE, valued_options="-[wxglf]")
_KUBECTL = Wrapper(
    WrapperKind.REMOTE,
    valued_options=_all_but("-[itq]+|--(stdin|tty|quiet|rm|attach|command)"),
    operands=1,
    subcommands=("exec", "run", "rsh"),
)
_ENGINE = Wrapper(
    WrapperKind.ENGINE,
    valued_options=_all_but(
        "-[DPTdiqrt]+|--(debug|tls|tlsverify|remote|detach|interactive|tty|rm|init|privileged|read-only|quiet|replace"
        "|publish-all|no-healthcheck|oom-kill-disable|sig-proxy|env-host|no-deps|build|service-ports)"
    ),
    operands=1,
    subcommands=("run", "exec", "start", "up"),
)
_SLURM_SUBMITTER = Wrapper(
    WrapperKind.SUBMITTER,
    valued_options=_all_but(
        "-[HOQVWhksv]+|--(contiguous|help|hold|ignore-pbs|(no-)?requeue|overcommit|oversubscribe|parsable|quiet"
        "|reboot|spread-job|test-only|usage|use-min-nodes|verbose|version|wait|exclusive|no-kill)"
    ),
)
_OTHER_SUBMITTERS = ("qsub", "qrsh", "bsub", "condor_submit", "condor_run", "llsubmit", "oarsub", "pjsub", "msub")

WRAPPERS = {
    "env": Wrapper(valued_options="-[uC]|--(unset|chdir)"),
    "sudo": Wrapper(valued_options="-[A-Za-z]*[CDRTUghprtu]|--(user|group|chdir|prompt)"),
    "doas": Wrapper(valued_options="-[Cu]"),
    "time": Wrapper(valued_options="-[fo]|--(format|output)"),
    "nice": Wrapper(valued_options="-n|--adjustment"),
    "ionice": Wrapper(valued_options="-[cn]|--class(data)?"),
    "stdbuf": Wrapper(valued_options="-[ioe]"),
    "timeout": Wrapper(valued_options="-[ks]|--(kill-after|signal)", operands=1),
    "sshpass": Wrapper(valued_options="-[pfdP]"),
    **dict.fromkeys(("taskset", "chrt", "flock"), Wrapper(operands=1)),
    **dict.fromkeys(("nohup", "setsid", "exec"), Wrapper()),
    **dict.fromkeys(("numactl", "strace", "xargs", "xvfb-run"), Wrapper(has_unlisted_options=True)),
    **dict.fromkeys(("torchrun", "horovodrun"), Wrapper(has_unlisted_options=True)),
    **dict.fromkeys(("conda", "mamba", "micromamba", "uv", "poetry", "pixi"), _ENVIRONMENT_TOOL),
    **dict.fromkeys(("apptainer", "singularity"), _APPTAINER),
    **dict.fromkeys(("sh", "bash", "dash", "zsh", "ksh"), _SHELL),
    **dict.fromkeys(MPI_LAUNCHERS, _MPI),
    **_PROFILERS,
    **dict.fromkeys(("ssh", "autossh", "rsh", "mosh"), _SSH),
    **dict.fromkeys(("pdsh", "clush"), _PARALLEL_SSH),
    **dict.fromkeys(("kubectl", "oc"), _KUBECTL),
    **dict.fromkeys(("docker", "nvidia-docker", "docker-compose", "podman", "nerdctl"), _ENGINE),
    **dict.fromkeys(("sbatch", "salloc"), _SLURM_SUBMITTER),
    **dict.fromkeys(_OTHER_SUBMITTERS, Wrapper(WrapperKind.SUBMITTER, has_unlisted_options=True)),
    "flux": Wrapper(WrapperKind.SUBMITTER, subcommands=("submit", "batch"), has_unlisted_options=True),
}
SUBCOMMAND_GROUPS = ("container", "compose")  # the subcommand follows these, as in `docker container run`


def name_of(program: str) -> str:
    """Return the name that the table has for a program, whatever its folder and its platform's extension."""
    return re.sub(r"\.(exe|bat|openmpi|mpich|hydra)$", "", PureWindowsPath(program).name.lower())
