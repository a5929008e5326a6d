"""Turns a profiler that the user has put in the command or the prefix into the keys that ask sweeper for the same."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import PureWindowsPath

from sweeper.config.template import Template
from sweeper.passes import METRICS, SUMMARY, Role
from sweeper.planning.wrappers.retyping import Request, as_value
from sweeper.planning.wrappers.starts import Option, Start
from sweeper.planning.wrappers.table import PROFILER_NAMED
from sweeper.profilers.base import Profiler

# A profiler's options go to both passes, except for these.
_OF_COUNTERS = (
    "-[aem]|--(metrics|events|set|section.*|rule|apply-rules|import-source|source-.*|(app-)?replay-.*|cache-control"
    "|kernels|aggregate-mode|event-collection-mode|.*sampling.*)"
)
_OF_TIMES = "--(print-gpu-trace|trace|profile-api-trace|(unified-memory|system|cpu|openacc|openmp)-profiling.*)"


def refusal(start: Start, request: Request, *, in_prefix: bool) -> str:
    """Return the message for a profiler in a command or a prefix. `request` is the same without that profiler."""
    profiler = PROFILER_NAMED[start.name]
    message = (
        f"{'prefix' if in_prefix else 'command'} starts {start.name}, but sweeper starts the profiler itself, and two "
        "cannot watch one program. (With profiler=none it starts none, and only takes the wall time.)"
    )
    if PureWindowsPath(start.words[0]).name != start.words[0]:
        message += f" To use that very {profiler.name}, put its folder first on PATH."
    if not in_prefix and start.before and not start.is_in_script:  # as before, they go in front of the profiler
        request = replace(request, prefix=request.prefix + start.before, command=start.after)

    keys = {"profiler": profiler.name}
    if start.subcommand not in PROFILER_NAMED:  # under that, it takes another tool's options
        keys |= _keys_for(profiler, start.options, request)
    return f"{message} Type:\n  {request.with_keys(keys)}"


def _keys_for(profiler: Profiler, options: tuple[Option, ...], request: Request) -> dict[str, str]:
    assert profiler.command_line
    keys = {}
    metrics = []
    args: dict[str, list[str]] = defaultdict(list)
    for option in options:
        named = _metrics_in(option) if Role.COUNTERS in profiler.roles else []
        metrics += named
        if re.fullmatch(profiler.command_line.of_report, option.name) or option.name == "--analysis-metrics":
            keys["keep_reports"] = "true"
        elif not named and not re.fullmatch(profiler.command_line.of_output, option.name):
            for pass_name in _passes_for(profiler, option):
                args[pass_name] += option.words

    if metrics:
        asked_too = (request.value_of("metrics") or "").strip("[]")
        keys["metrics"] = ",".join(filter(None, [asked_too, *metrics]))
    for pass_name, words in args.items():
        key = f"profiler_args.{pass_name}"
        keys[key] = " ".join(filter(None, [request.value_of(key), as_value(words)]))
    return keys


def _metrics_in(option: Option) -> list[str]:
    """Return what an option asks for, as the key `metrics` has it. That key takes no placeholders."""
    value = option.value or ""
    if Template(value).names:
        return []
    if (option.name, value) in (("--analysis-metrics", ""), ("--set", "full"), ("--metrics", "all"), ("-m", "all")):
        return ["full"]
    if option.name in ("--metrics", "-m"):
        return [name.strip() for name in value.split(",")]
    if option.name in ("--events", "-e") and value != "all":
        return [f"event:{name.strip()}" for name in value.split(",")]
    return []


def _passes_for(profiler: Profiler, option: Option) -> list[str]:
    if Role.COUNTERS not in profiler.roles or re.fullmatch(_OF_TIMES, option.name):
        return [SUMMARY.name]
    if re.fullmatch(_OF_COUNTERS, option.name):
        return [METRICS.name]
    return [SUMMARY.name, METRICS.name]
