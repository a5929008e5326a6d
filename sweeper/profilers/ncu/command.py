"""ncu's command line for a pass."""

from sweeper.profilers.base import Request
from sweeper.profilers.vocabulary import EVERYTHING

RAW_CSV = ("--csv", "--page", "raw", "--print-units", "base", "--print-kernel-base", "mangled")
SUMMARY_METRICS = (
    "gpu__time_duration.sum",
    "launch__registers_per_thread",
    "launch__shared_mem_per_block_static",
    "launch__shared_mem_per_block_dynamic",
)


def command(request: Request) -> list[str]:
    counting = request.kind.reads_counters
    words = request.defaults(
        ("--config-file", "off"),
        ("--clock-control", "none"),
        ("--target-processes", "all"),
        ("--replay-mode", "kernel"),
        ("--cache-control", "all" if counting else "none"),
    )
    words += [*RAW_CSV, "--log-file", request.path(".csv")]  # this option expands no macros
    names = list(request.metrics if counting else SUMMARY_METRICS)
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
    if request.kernels and not request.has("--kernel-name", "-k", "--kernel-name-base"):
        words += ["--kernel-name", f"regex:^(?:{request.kernels})$"]
    # --launch-count counts all kernels together; an invocation number is each kernel's own.
    if request.call_numbers and not request.has("--kernel-id", "--launch-count", "-c", "--launch-skip", "-s"):
        words += ["--kernel-id", f":::{request.call_numbers}"]
    if request.keep_report:
        words += ["--force-overwrite", "--export", request.escaped_path(".ncu-rep")]
    return [*words, *extra]
