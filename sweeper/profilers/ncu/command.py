"""This module makes ncu's command line for each pass."""

from collections.abc import Sequence

from sweeper.config.sections import Calls
from sweeper.model import POINT_RANGE, REGION_RANGE
from sweeper.profilers.ncu import sections
from sweeper.profilers.request import Request, call_numbers_pattern
from sweeper.profilers.vocabulary.kernel_choice import words_in_mangled_names
from sweeper.profilers.vocabulary.metric_names import EVERYTHING

REPORT_SUFFIX = ".ncu-rep"

_SUMMARY_METRICS = (
    "gpu__time_duration.sum",
    "launch__registers_per_thread",
    "launch__shared_mem_per_block_static",
    "launch__shared_mem_per_block_dynamic",
)
# The time of a call whose counters are read. A call has one, so this equals the .sum, which is the name of `duration`.
_REPLAY_DURATION = "gpu__time_duration.max"


def command_for(request: Request) -> list[str]:
    """Return the words that go between ncu and the user's program."""
    users_metrics, users_other_options = _take_out_metrics(request.extra)
    flushes_caches = request.kind.reads_counters and not request.keeps_caches
    words = [
        *request.default("--clock-control", "none"),
        *request.default("--target-processes", "all"),
        *request.default("--replay-mode", "kernel"),
        *request.default("--cache-control", "all" if flushes_caches else "none"),
        *csv_options(request, page="raw"),
    ]
    words += ["--log-file", request.path(".csv")]  # this option expands no macros
    words += _metric_options(request, users_metrics)
    words += _kernel_options(request)
    words += _call_options(request)
    if request.only_in_range:
        words += request.default("--profile-from-start", "off")
    if request.keep_report:
        words += ["--force-overwrite", "--export", request.escaped_path(REPORT_SUFFIX)]
    return [*words, *users_other_options]


def csv_options(request: Request, *, page: str) -> list[str]:
    """Return the options that make ncu print a page in the form that the parser reads best."""
    words = []
    if request.release_accepts("--config-file"):
        words += request.default("--config-file", "off")
    words += ["--csv", "--page", page]
    words += [_name_in_release(request, new="--print-units", old="--units"), "base"]
    words += [_name_in_release(request, new="--print-kernel-base", old="--kernel-base"), "mangled"]
    return words


def chosen_calls(request: Request) -> Calls | None:
    """Return which calls of each kernel are to be measured, or None where the user's own options choose them."""
    if request.user_gave("--kernel-id", "--launch-count", "-c", "--launch-skip", "-s"):
        return None
    return request.calls


def _name_in_release(request: Request, *, new: str, old: str) -> str:
    """Return the name that the installed release has for an option that was renamed."""
    is_old_release = request.release_accepts(old) and not request.release_accepts(new)
    return old if is_old_release else new


def _take_out_metrics(options: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the value of the user's own --metrics, and their other options. ncu takes that option only once."""
    if "--metrics" not in options[:-1]:
        return [], list(options)
    position = options.index("--metrics")
    return [options[position + 1]], [*options[:position], *options[position + 2 :]]


def _metric_options(request: Request, users_metrics: list[str]) -> list[str]:
    names = list(request.metrics if request.kind.reads_counters else _SUMMARY_METRICS)
    # Flushed caches change DRAM's counters most, so those are never read without the time of the same calls.
    may_read_dram = any(name == EVERYTHING or name.startswith(("dram__", sections.PREFIX)) for name in names)
    if may_read_dram and _REPLAY_DURATION not in names:
        names.append(_REPLAY_DURATION)

    words = []
    if EVERYTHING in names:
        names.remove(EVERYTHING)
        words += request.default("--set", "full")
    for section in sections.sections_among(names):
        words += ["--section", section]
    names = [name for name in names if not name.startswith(sections.PREFIX)] + users_metrics
    if names:
        words += ["--metrics", ",".join(names)]
    return words


def _kernel_options(request: Request) -> list[str]:
    """Return the options that choose kernels by name, unless the user's own options do."""
    if not request.kernels or request.user_gave("--kernel-name", "-k", "--kernel-name-base", "--kernel-regex"):
        return []
    if not request.has_full_names:
        return _name_options(request, f"^(?:{request.kernels})$")

    # ncu counts calls by this base too, so one instance of a template cannot use up the calls of another.
    base = [_name_in_release(request, new="--kernel-name-base", old="--kernel-regex-base"), "mangled"]
    sure_words = words_in_mangled_names(request.kernels)
    return [*base, *_name_options(request, sure_words)] if sure_words else base


def _name_options(request: Request, pattern: str) -> list[str]:
    option = _name_in_release(request, new="--kernel-name", old="--kernel-regex")
    if option == "--kernel-regex":
        return [option, pattern]
    return [option, f"regex:{pattern}"]


def _call_options(request: Request) -> list[str]:
    """Return the options that keep ncu from measuring calls that are not needed.

    --launch-count counts all kernels together, and --kernel-id counts each shape of a kernel apart. A kernel's first
    calls are among the first of each of its shapes, so ncu measures all those, and the parser picks from them.
    """
    if request.has_parts:  # ncu's count would carry on from one point to the next, so only ranges can choose
        words = [] if request.user_gave("--nvtx") else ["--nvtx"]
        return words + request.default("--nvtx-include", REGION_RANGE if request.only_regions else POINT_RANGE)
    if request.only_in_range:  # its count may include the calls before the range, so the parser alone picks
        return []
    calls = chosen_calls(request)
    if not calls or not calls.count:
        return []
    first_calls = call_numbers_pattern(skip=0, count=calls.skip + calls.count)
    return ["--kernel-id", f":::{first_calls}"]  # the fields are context:stream:name:call
