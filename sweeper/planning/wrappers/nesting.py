"""This module turns a profiler in the command or the prefix into the keys that ask sweeper for the same."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import PureWindowsPath

from sweeper.config.template import Template
from sweeper.passes import METRICS, SUMMARY, Role
from sweeper.planning.wrappers.known_wrappers import PROFILER_NAMED
from sweeper.planning.wrappers.typed_request import Request, as_override_value
from sweeper.planning.wrappers.use import Use
from sweeper.planning.wrappers.wrapper_words import Option
from sweeper.profilers.running import Profiler

# A profiler's options go to both the summary and the metrics pass, except for these.
_OPTION_FOR_COUNTERS = re.compile(
    "-[aem]|--(metrics|events|set|section.*|rule|apply-rules|import-source|source-.*|(app-)?replay-.*|cache-control"
    "|kernels|aggregate-mode|event-collection-mode|.*sampling.*)"
)
_OPTION_FOR_TIMES = re.compile(
    "--(print-gpu-trace|trace|profile-api-trace|(unified-memory|system|cpu|openacc|openmp)-profiling.*)"
)
_OPTIONS_FOR_ALL_METRICS = (("--analysis-metrics", ""), ("--set", "full"), ("--metrics", "all"), ("-m", "all"))


def refusal(use: Use) -> str:
    """Return the message for a profiler in a command or a prefix, which ends with the line to type instead."""
    start = use.start
    profiler = PROFILER_NAMED[start.name]
    message = (
        f"{use.key} starts {start.name}, but sweeper starts the profiler itself, and two cannot watch one program. "
        "(With profiler=none it starts none, and only takes the wall time.)"
    )
    is_given_by_path = PureWindowsPath(start.words[0]).name != start.words[0]
    if is_given_by_path:
        message += f" To use that very {profiler.name}, put its folder first on PATH."

    request = _request_without_profiler(use)
    keys = {"profiler": profiler.name}
    if start.subcommand not in PROFILER_NAMED:  # under such a subcommand, it takes another tool's options
        keys |= _keys_for(profiler, start.options, request)
    return f"{message} Type:\n  {request.with_keys(keys)}"


def _request_without_profiler(use: Use) -> Request:
    """Return the request without the profiler. Wrappers in front of it become the prefix, and so stay in front."""
    start = use.start
    request = use.request_with(start.line_without)
    if start.before and not use.in_prefix and not start.is_in_script:
        return replace(request, prefix=request.prefix + start.before, command=start.after)
    return request


def _keys_for(profiler: Profiler, options: tuple[Option, ...], request: Request) -> dict[str, str]:
    """Return the overrides that stand for a profiler's options, joined to any that the request already has."""
    assert profiler.command_line
    keys = {}
    metrics = []
    args_by_pass: dict[str, list[str]] = defaultdict(list)
    for option in options:
        options_metrics = _metrics_in(option) if Role.COUNTERS in profiler.roles else []
        metrics += options_metrics
        asks_for_report = re.fullmatch(profiler.command_line.of_report, option.name)
        is_sweepers_to_choose = re.fullmatch(profiler.command_line.of_output, option.name)
        if asks_for_report or option.name == "--analysis-metrics":
            keys["keep_reports"] = "true"
        elif not options_metrics and not is_sweepers_to_choose:
            for pass_name in _passes_for(profiler, option):
                args_by_pass[pass_name] += option.words

    if metrics:
        typed_metrics = (request.value_of("metrics") or "").strip("[]")
        keys["metrics"] = ",".join(filter(None, [typed_metrics, *metrics]))
    for pass_name, words in args_by_pass.items():
        key = f"profiler_args.{pass_name}"
        keys[key] = " ".join(filter(None, [request.value_of(key), as_override_value(words)]))
    return keys


def _metrics_in(option: Option) -> list[str]:
    """Return the metrics that an option asks for, as the key `metrics` has them."""
    value = option.value or ""
    if Template(value).names:  # that key takes no placeholders
        return []
    if (option.name, value) in _OPTIONS_FOR_ALL_METRICS:
        return ["full"]
    if option.name in ("--metrics", "-m"):
        return [name.strip() for name in value.split(",")]
    if option.name in ("--events", "-e") and value != "all":
        return [f"event:{name.strip()}" for name in value.split(",")]
    return []


def _passes_for(profiler: Profiler, option: Option) -> list[str]:
    """Return the names of the passes that should get one of a profiler's options."""
    if Role.COUNTERS not in profiler.roles or _OPTION_FOR_TIMES.fullmatch(option.name):
        return [SUMMARY.name]
    if _OPTION_FOR_COUNTERS.fullmatch(option.name):
        return [METRICS.name]
    return [SUMMARY.name, METRICS.name]
