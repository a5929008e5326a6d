"""nvprof's command line for a pass."""

import re

from sweeper.passes import SUMMARY, TRACE
from sweeper.profilers.base import Request, call_numbers
from sweeper.profilers.vocabulary import EVERYTHING

CSV = ("--csv", "-u", "ns", "--demangling", "off")  # seconds would have too few decimals


def command(request: Request) -> list[str]:
    # Following children needs %p in each name, and rules out application replay.
    words = [*CSV, "--log-file", request.escaped_path(".%p.csv")]
    if not {"application", "--replay-mode=application"} & set(request.extra):
        words.append("--profile-child-processes")
    if request.kind is SUMMARY:
        if request.each_call and not request.has("--print-gpu-trace"):  # it refuses to print a summary beside it
            words.append("--print-gpu-trace")
        return [*words, *request.extra]
    if request.kind is TRACE:  # the patch that lets kernels overlap can cost a register
        return [*words, "--print-gpu-trace", *request.defaults(("--concurrent-kernels", "off")), *request.extra]

    plain_kernels = re.fullmatch(r"[\w|]+", request.kernels or "")  # safe within a mangled name
    numbers = request.calls and call_numbers(request.calls.skip, request.calls.count)
    if (numbers or plain_kernels) and not request.has("--kernels"):
        name = f".*({request.kernels}).*" if plain_kernels else ""
        words += ["--kernels", f"::{name}:{numbers or ''}"]  # it scopes only the options after it
    words += request.extra
    names = list(request.metrics)
    if request.keep_report:
        words += ["--force-overwrite", "--export-profile", request.escaped_path(".%p.nvvp")]
        if EVERYTHING in names:
            names.remove(EVERYTHING)
            words.append("--analysis-metrics")
    events = [name.removeprefix("event:") for name in names if name.startswith("event:")]
    metrics = [EVERYTHING] if EVERYTHING in names else [name for name in names if not name.startswith("event:")]
    for option, chosen in (("--metrics", metrics), ("--events", events)):
        if chosen:
            words += [option, ",".join(chosen)]
    return words
