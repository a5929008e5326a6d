"""This module reads what a stand-in profiler is asked for, from its command line and its environment."""

import itertools
import os
import re
from pathlib import Path

# Any other option takes the next word as its value, unless it has the form --name=value.
WORDS_WITHOUT_VALUE = {
    "--csv",
    "--nvtx",
    "--profile-child-processes",
    "--print-gpu-trace",
    "--force-overwrite",
    "--analysis-metrics",
    "profile",
}
OPTIONS_IN_HELP = (
    "--config-file",
    "--print-units",
    "--print-kernel-base",
    "--kernel-name",
    "--sample",
    "--cpuctxsw",
    "--cuda-graph-trace",
    "--cuda-event-trace",
    "--show-output",
    "--wait",
)
TRACES_IN_HELP = ("cuda", "nvtx", "openacc")
NCU_DURATION = "gpu__time_duration.sum"


class Request:
    """A request is a profiler's command line, split into the tool's options and the program to run."""

    def __init__(self, tool, words):
        self.tool = tool
        self.options, self.program = _split_options(words)
        self.metrics = _listed(self.options, "--metrics") + _listed(self.options, "--events")
        self.sections = [word for option, word in itertools.pairwise(words) if option == "--section"]
        self.log = _log_path(tool, self.options)

    @property
    def is_counting(self):
        """Return whether counters are wanted. A request that has ncu's duration among its metrics is for timing."""
        if "--set" in self.options or self.sections:
            return True
        return bool(self.metrics) and NCU_DURATION not in self.metrics


def _log_path(tool, options):
    """Return the path of the results, which is a text log or nsys's SQLite export."""
    path = options.get("--log-file")
    if not path:
        path = options["-o"] + ".sqlite"
    return Path(path if tool == "ncu" else expand_macros(path))


def _split_options(words):
    """Return the tool's options, and the words after them. A word that stands alone maps to True."""
    remaining = list(words)
    options = {}
    while remaining[0] in WORDS_WITHOUT_VALUE or remaining[0].startswith("-"):
        word = remaining.pop(0)
        stands_alone = word in WORDS_WITHOUT_VALUE or "=" in word
        options[word] = True if stands_alone else remaining.pop(0)
    return options, remaining


def _listed(options, option):
    """Return the names that an option lists with commas between them."""
    return [name for name in options.get(option, "").split(",") if name]


def expand_macros(path):
    """Replace %p in a path with the number of this process, and %% with a percent sign. Other macros are errors."""
    expansions = {"%%": "%", "%p": str(os.getpid())}
    return re.sub("%.", lambda macro: expansions[macro[0]], path)


def setting(tool, name, suffix=""):
    """Return the value of STANDIN_<name>_<TOOL><suffix>, which is empty if the variable is not set."""
    return os.environ.get(f"STANDIN_{name}_{tool.upper()}{suffix}", "")


def help_text(tool):
    """Return the part of the tool's help from which sweeper learns what this release can do."""
    lacking = setting(tool, "LACKS").split()
    options = [option for option in OPTIONS_IN_HELP if option not in lacking]
    traces = ", ".join(f"'{trace}'" for trace in TRACES_IN_HELP if trace not in lacking)
    return " ".join([*options, f"--trace=\n  Possible values are {traces} or 'none'."])


def refused_option(tool, words):
    """Return an option or a value on the command line that this release lacks, or None if there is none."""
    for lacking in setting(tool, "LACKS").split():
        if any(lacking in re.split("[=,]", word) for word in words):
            return lacking
    return None
