"""The programs that start another program, and how each one's own words are told from the other's."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PureWindowsPath

from sweeper.model import MPI_LAUNCHERS
from sweeper.profilers import PROFILERS
from sweeper.profilers.base import CommandLine


class Kind(Enum):
    """What a wrapper does to the program that it starts."""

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

    kind: Kind = Kind.LOCAL
    valued: str = ""  # a pattern for the options whose value is the next word
    operands: int = 0  # such as a host or an image
    subcommands: tuple[str, ...] = ()  # under any other, it starts no program
    has_more_options: bool = False  # too many to list, so the word after one is its value unless that is a program


def _all_but(flags: str) -> str:
    return rf"(?!(?:{flags})$).*"


def _wrapper_of(line: CommandLine) -> Wrapper:
    """Return a profiler as a wrapper. Its subcommand may be another profiler's name, with that one's options."""
    subcommands = (*line.subcommands, *PROFILERS) if line.subcommands else ()
    return Wrapper(Kind.PROFILER, _all_but(line.flags), subcommands=subcommands)


PROFILER_NAMED = {
    name: profiler
    for profiler in PROFILERS.values()
    if profiler.command_line
    for name in (profiler.name, *profiler.command_line.other_names)
}
_SSH = Wrapper(Kind.REMOTE, "-[46AaCfGgKkMNnqsTtVvXxYy]*[BbcDEeFIiJLlmOoPpQRSWw]", operands=1)
_KUBECTL = Wrapper(Kind.REMOTE, _all_but("-[itq]+|--(stdin|tty|quiet|rm|attach|command)"), 1, ("exec", "run", "rsh"))
_ENGINE = Wrapper(
    Kind.ENGINE,
    _all_but(
        "-[DPTdiqrt]+|--(debug|tls|tlsverify|remote|detach|interactive|tty|rm|init|privileged|read-only|quiet|replace"
        "|publish-all|no-healthcheck|oom-kill-disable|sig-proxy|env-host|no-deps|build|service-ports)"
    ),
    operands=1,
    subcommands=("run", "exec", "start", "up"),
)
_APPTAINER = Wrapper(
    valued="-[BHSWo]|--(bind|mount|home|scratch|workdir|overlay|env|env-file|pwd|cwd|app|hostname|network)",
    operands=1,
    subcommands=("exec", "run"),
)
_MPI = Wrapper(
    Kind.MPI,
    "-[Hnx]|--?(np|hosts?|hostfile|machinefile|wdir|wd|output|error|job-name|partition)|-[Jop]",
    has_more_options=True,
)
_ENVIRONMENT_TOOL = Wrapper(subcommands=("run",), valued="-[np]|--(name|prefix|python)", has_more_options=True)
_OTHER_SUBMITTERS = ("qsub", "qrsh", "bsub", "condor_submit", "condor_run", "llsubmit", "oarsub", "pjsub", "msub")

WRAPPERS = {
    "env": Wrapper(valued="-[uC]|--(unset|chdir)"),
    "sudo": Wrapper(valued="-[A-Za-z]*[CDRTUghprtu]|--(user|group|chdir|prompt)"),
    "doas": Wrapper(valued="-[Cu]"),
    "time": Wrapper(valued="-[fo]|--(format|output)"),
    "nice": Wrapper(valued="-n|--adjustment"),
    "ionice": Wrapper(valued="-[cn]|--class(data)?"),
    "stdbuf": Wrapper(valued="-[ioe]"),
    "timeout": Wrapper(valued="-[ks]|--(kill-after|signal)", operands=1),
    "sshpass": Wrapper(valued="-[pfdP]"),
    **dict.fromkeys(("taskset", "chrt", "flock"), Wrapper(operands=1)),
    **dict.fromkeys(("nohup", "setsid", "exec"), Wrapper()),
    **dict.fromkeys(
        ("numactl", "strace", "xargs", "xvfb-run", "torchrun", "horovodrun"), Wrapper(has_more_options=True)
    ),
    **dict.fromkeys(("conda", "mamba", "micromamba", "uv", "poetry", "pixi"), _ENVIRONMENT_TOOL),
    **dict.fromkeys(("apptainer", "singularity"), _APPTAINER),
    **dict.fromkeys(("sh", "bash", "dash", "zsh", "ksh"), Wrapper(Kind.SHELL, "-[A-Za-z]*[oO]")),
    **dict.fromkeys(MPI_LAUNCHERS, _MPI),
    **{name: _wrapper_of(tool.command_line) for name, tool in PROFILER_NAMED.items() if tool.command_line},
    **dict.fromkeys(("ssh", "autossh", "rsh", "mosh"), _SSH),
    **dict.fromkeys(("pdsh", "clush"), Wrapper(Kind.REMOTE, "-[wxglf]")),
    **dict.fromkeys(("kubectl", "oc"), _KUBECTL),
    **dict.fromkeys(("docker", "nvidia-docker", "docker-compose", "podman", "nerdctl"), _ENGINE),
    **dict.fromkeys(
        ("sbatch", "salloc"),
        Wrapper(
            Kind.SUBMITTER,
            _all_but(
                "-[HOQVWhksv]+|--(contiguous|help|hold|ignore-pbs|(no-)?requeue|overcommit|oversubscribe|parsable|quiet"
                "|reboot|spread-job|test-only|usage|use-min-nodes|verbose|version|wait|exclusive|no-kill)"
            ),
        ),
    ),
    **dict.fromkeys(_OTHER_SUBMITTERS, Wrapper(Kind.SUBMITTER, has_more_options=True)),
    "flux": Wrapper(Kind.SUBMITTER, subcommands=("submit", "batch"), has_more_options=True),
}
SUBCOMMAND_GROUPS = ("container", "compose")  # as in `docker container run`


def name_of(program: str) -> str:
    """Return the name that the table has for a program, whatever its folder and its platform's extension."""
    return re.sub(r"\.(exe|bat|openmpi|mpich|hydra)$", "", PureWindowsPath(program).name.lower())
