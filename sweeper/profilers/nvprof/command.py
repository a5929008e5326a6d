"""This module makes nvprof's command line for each pass."""

import re

from sweeper.passes import SUMMARY, TRACE
from sweeper.profilers.request import Request, call_numbers_pattern
from sweeper.profilers.vocabulary.kernel_choice import words_in_mangled_names
from sweeper.profilers.vocabulary.metric_names import EVERYTHING

CSV_OPTIONS = ("--csv", "-u", "ns", "--demangling", "off")  # seconds would have too few decimals
REPORT_SUFFIX = ".nvvp"
EVENT_PREFIX = "event:"  # marks a name as that of one of nvprof's raw events, and not of a metric


def command_for(request: Request) -> list[str]:
    """Return the words that go between nvprof and the user's program."""
    words = _log_options(request)
    if request.only_in_range:
        words += request.default("--profile-from-start", "off")
    if request.kind is SUMMARY:
        if request.each_call and not request.user_gave("--print-gpu-trace"):
            words.append("--print-gpu-trace")  # nvprof refuses to print a summary beside it
        return [*words, *request.extra]
    if request.kind is TRACE:
        one_at_a_time = request.default("--concurrent-kernels", "off")  # the patch for overlap can cost a register
        return [*words, "--print-gpu-trace", *one_at_a_time, *request.extra]
    # --kernels applies only to the options after it.
    return [*words, *_kernel_options(request), *request.extra, *_counter_options(request)]


def _log_options(request: Request) -> list[str]:
    """Return the options that make nvprof write a CSV file for each process. %p is the process's number."""
    words = [*CSV_OPTIONS, "--log-file", request.escaped_path(".%p.csv")]
    replays_application = "application" in request.extra or "--replay-mode=application" in request.extra
    if not replays_application:  # nvprof cannot follow children in that mode
        words.append("--profile-child-processes")
    return words


def _kernel_options(request: Request) -> list[str]:
    """Return the option that limits the counters to some kernels and calls, unless the user has given it."""
    if request.user_gave("--kernels"):
        return []
    sure_words = _words_in_chosen_names(request)
    name_pattern = f".*({sure_words}).*" if sure_words else ""
    call_pattern = None
    if request.calls and not request.only_in_range:  # its numbers may count the calls before the range too
        call_pattern = call_numbers_pattern(skip=request.calls.skip, count=request.calls.count)
    if not name_pattern and not call_pattern:
        return []
    return ["--kernels", f"::{name_pattern}:{call_pattern or ''}"]  # the fields are context:stream:name:call


def _words_in_chosen_names(request: Request) -> str | None:
    """Return a pattern that is found in the mangled name of each chosen kernel, if one is known."""
    if not request.kernels:
        return None
    if request.has_full_names:
        return words_in_mangled_names(request.kernels)
    return request.kernels if re.fullmatch(r"[\w|]+", request.kernels) else None


def _counter_options(request: Request) -> list[str]:
    """Return the options that ask for metrics and events, and for a report if one is to be kept."""
    words = []
    names = list(request.metrics)
    if request.keep_report:
        words += ["--force-overwrite", "--export-profile", request.escaped_path(f".%p{REPORT_SUFFIX}")]
        if EVERYTHING in names:  # a report is for the GUI, which has its own set of metrics
            names.remove(EVERYTHING)
            words.append("--analysis-metrics")

    metrics = [name for name in names if not name.startswith(EVENT_PREFIX)]
    if EVERYTHING in metrics:
        metrics = [EVERYTHING]
    if metrics:
        words += ["--metrics", ",".join(metrics)]
    events = [name.removeprefix(EVENT_PREFIX) for name in names if name.startswith(EVENT_PREFIX)]
    if events:
        words += ["--events", ",".join(events)]
    return words
