"""This module says which GPUs nsys suits, and makes its command line."""

import re

from sweeper.config.sections import Calls
from sweeper.passes import Role
from sweeper.profilers.nsys.installation import INSTALLATION
from sweeper.profilers.nsys.reading import REPORT_SUFFIX, NsysReader
from sweeper.profilers.request import Request
from sweeper.profilers.running import CommandLine, Preference, Profiler

_FIRST_CAPABILITY = (6, 0)
_TRACED = ("cuda", "nvtx", "openacc")
_DEFAULTS = {
    "--sample": "none",
    "--cpuctxsw": "none",
    "--discard-environment": "true",
    "--cuda-graph-trace": "node",  # by default a graph is traced as one unit, with no kernels
    "--cuda-event-trace": "false",  # some releases trace events by default, which can make streams wait
    "--wait": "primary",  # or a child that the program leaves behind would hold the launch until its timeout
}
# By default, nsys would kill the program at its first cudaProfilerStop. With `stop`, it would miss any later range.
_WITHIN_RANGE = {"--capture-range": "cudaProfilerApi", "--capture-range-end": "repeat"}
_SHORT_FORMS = {"--trace": "-t", "--sample": "-s", "--capture-range": "-c"}


class Nsys(Profiler):
    """This makes the command lines of nsys."""

    name = "nsys"
    installation = INSTALLATION
    reader = NsysReader()
    roles = (Role.TIMES,)
    records_in_tmpdir = True
    exits_as_shell = True
    outlasts_program = True
    tells_parts = True
    report_suffix = REPORT_SUFFIX
    reports_timing = True
    command_line = CommandLine(
        subcommands=("profile", "launch"),
        flags="-h|--(help|version)",
        of_report="-o|--output",
        of_output="-[fw]|--(force-overwrite|show-output|stats|export|session-new|discard-environment)",
    )

    def preference(self, role: Role, capability: tuple[int, int]) -> Preference:
        if role is Role.TIMES and capability >= _FIRST_CAPABILITY:
            return Preference.GOOD
        return Preference.NEVER

    def why_not_in_range(self, calls: Calls | None) -> str | None:
        return None

    def command(self, request: Request) -> list[str]:
        words = ["profile", *_default_options(request)]
        if "%" not in request.path(""):  # its export expands macros a second time, so such a report is exported later
            words.append("--export=sqlite")
        return [*words, "-f", "true", "-o", request.escaped_path(""), *request.extra]

    def prints_on_stdout(self, request: Request) -> bool:
        """Return whether the release shows the program's output, beside which it prints its progress and its paths.

        It has no switch to turn those off.
        """
        return request.release_accepts("--show-output")


def _default_options(request: Request) -> list[str]:
    """Return sweeper's settings, less those that the installed release lacks and those that the user has given."""
    values = {"--trace": ",".join(_traceable(request))}
    for option, value in _DEFAULTS.items():
        if request.release_accepts(option):
            values[option] = value
    if request.only_in_range:
        values |= _WITHIN_RANGE
    return [
        f"{option}={value}"
        for option, value in values.items()
        if not request.user_gave(option, _SHORT_FORMS.get(option, option))
    ]


def _traceable(request: Request) -> list[str]:
    """Return those of the APIs that sweeper wants which the installed release can trace."""
    listed = re.search(r"--trace=\s+Possible values are (?P<apis>[^.]*)", request.help)
    if not listed:
        return list(_TRACED)
    return [api for api in _TRACED if api in listed["apis"]]
