"""This part of `make gpu-check` holds the time that `sweeper.bench` gives against that of Triton's do_bench."""

import importlib.util

import sweeper
from sweeper.profilers import PROFILERS

NEEDED_PACKAGES = ("torch", "triton")
TIMERS = ("none", "nsys", "cupti", "ncu")
# The smaller of these fits a recent GPU's L2 cache, so a missing flush would show.
ELEMENTS = (2**20, 2**25)

# Both are judgements. Events take a few microseconds themselves, which a profiler's time of a kernel lacks.
TOLERANCE = 0.1
TOLERANCE_SECONDS = 4e-6

FUNCTIONS = """
import torch
import triton
import triton.language as tl

import sweeper


@triton.jit
def double(source, target, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + offsets, 2 * tl.load(source + offsets))


def doubling(elements):
    source = torch.ones(elements, device="cuda")
    target = torch.empty_like(source)
    return lambda: double[(elements // 1024,)](source, target, BLOCK=1024)


def ours(elements):
    sweeper.bench(doubling(elements))


def theirs(elements):
    return {"seconds": triton.testing.do_bench(doubling(elements), return_mode="median") / 1000}
"""


def check_bench(folder, check):
    """Time one kernel by do_bench, and by sweeper with no profiler and under each that is installed."""
    missing = [name for name in NEEDED_PACKAGES if not importlib.util.find_spec(name)]
    if missing:
        print(f"skipped holding sweeper.bench against do_bench, which needs {' and '.join(missing)} to be installed")
        return
    file = folder / "doubling.py"
    file.write_text(FUNCTIONS)

    by_do_bench = sweep(file, "theirs", "none")
    if set(by_do_bench["status"]) != {"ok"}:
        check(False, f"do_bench times the kernel: {set(by_do_bench['message'].dropna())}")
        return
    for profiler in TIMERS:
        if profiler != "none" and not PROFILERS[profiler].installation.find():
            print(f"skipped sweeper.bench under {profiler}, which is not installed")
            continue
        try:
            table = sweep(file, "ours", profiler)
        except sweeper.SweeperError as error:
            print(f"skipped sweeper.bench under {profiler}, which does not work here: {error}")
            continue
        for row, their_seconds in zip(table.to_dict("records"), by_do_bench["seconds"], strict=True):
            check(*judged(profiler, row, their_seconds))


def sweep(file, function, profiler):
    campaign = {"function": f"{file}:{function}", "params": {"elements": ELEMENTS}, "profiler": profiler}
    return sweeper.run(campaign | {"passes": ["summary"]}, out=file.parent / f"bench-{function}-{profiler}")


def judged(profiler, row, their_seconds):
    """Return whether a point's time agrees with do_bench's, and a line that has the two side by side."""
    subject = f"bench with profiler={profiler}, {row['elements']:,} elements"
    if row["status"] != "ok":
        return False, f"{subject}: {row['message']}"
    our_seconds = row["duration"]
    agrees = abs(our_seconds - their_seconds) <= TOLERANCE * their_seconds + TOLERANCE_SECONDS
    return agrees, f"{subject}: {our_seconds * 1e6:.1f} us, and {their_seconds * 1e6:.1f} us by do_bench"
