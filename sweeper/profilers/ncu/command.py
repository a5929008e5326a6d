"""ncu's command line for a pass."""

from sweeper.config.sections import Calls
from sweeper.model import POINT_RANGE, REGION_RANGE
from sweeper.profilers.base import Request, call_numbers
from sweeper.profilers.vocabulary import EVERYTHING

SUMMARY_METRICS = (
    "gpu__time_duration.sum",
    "launch__registers_per_thread",
    "launch__shared_mem_per_block_static",
    "launch__shared_mem_per_block_dynamic",
)
# The time of a call whose counters are read. A call has one, so this equals the .sum, which is the name of `duration`.
_REPLAY_DURATION = "gpu__time_duration.max"


def _either(request: Request, new: str, old: str) -> str:
    return old if request.accepts(old) and not request.accepts(new) else new


def raw_csv(request: Request) -> list[str]:
    """The options that make it print what the parser reads best. Older releases lack some, or name them otherwise."""
    words = request.defaults(("--config-file", "off")) if request.accepts("--config-file") else []
    words += ["--csv", "--page", "raw", _either(request, "--print-units", "--units"), "base"]
    return [*words, _either(request, "--print-kernel-base", "--kernel-base"), "mangled"]


def chosen_calls(request: Request) -> Calls | None:
    """None where the user's own options choose them."""
    return None if request.has("--kernel-id", "--launch-count", "-c", "--launch-skip", "-s") else request.calls


def command(request: Request) -> list[str]:
    counting = request.kind.reads_counters
    words = request.defaults(
        ("--clock-control", "none"),
        ("--target-processes", "all"),
        ("--replay-mode", "kernel"),
        ("--cache-control", "all" if counting else "none"),
    )
    words += [*raw_csv(request), "--log-file", request.path(".csv")]  # this option expands no macros
    names = list(request.metrics if counting else SUMMARY_METRICS)
    # Flushed caches change DRAM's counters most, so those are never read without the time of the same calls.
    if _REPLAY_DURATION not in names and any(name == EVERYTHING or name.startswith("dram__") for name in names):
        names.append(_REPLAY_DURATION)
    if EVERYTHING in names:
        names.remove(EVERYTHING)
        words += request.defaults(("--set", "full"))
    extra = list(request.extra)
    if "--metrics" in extra[:-1]:
        at = extra.index("--metrics")
        names.append(extra[at + 1])
        del extra[at : at + 2]
    if names:
        words += ["--metrics", ",".join(names)]
    if request.kernels and not request.has("--kernel-name", "-k", "--kernel-name-base", "--kernel-regex"):
        option = _either(request, "--kernel-name", "--kernel-regex")
        words += [option, f"{'regex:' if option == '--kernel-name' else ''}^(?:{request.kernels})$"]
    # --launch-count counts all kernels together, and --kernel-id counts each shape of a kernel apart. A kernel's first
    # calls are among the first of each of its shapes, so ncu measures all those, and the parser picks from them.
    if request.has_parts:  # ncu's count would run on from one point to the next
        words += [] if request.has("--nvtx") else ["--nvtx"]
        words += request.defaults(("--nvtx-include", REGION_RANGE if request.only_regions else POINT_RANGE))
    elif (calls := chosen_calls(request)) and calls.count:
        words += ["--kernel-id", f":::{call_numbers(0, calls.skip + calls.count)}"]
    if request.keep_report:
        words += ["--force-overwrite", "--export", request.escaped_path(".ncu-rep")]
    return [*words, *extra]
