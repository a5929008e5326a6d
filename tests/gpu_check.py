"""`make gpu-check`: the whole check for a machine with a GPU. It changes no clock and no setting."""

import csv
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import sweeper
from sweeper.gpu.devices import visible_gpus
from sweeper.gpu.toolkit import find_tool
from sweeper.passes import Role
from sweeper.planning.tools import suitable
from sweeper.profilers import PROFILERS

# A few points of each, so that all of it takes minutes.
CAMPAIGNS = {
    "monte_carlo_pi": ["params.blocks=1024", "params.threads=64,256", "params.samples=268435456"],
    "saxpy": ["params.blocks=1024", "params.threads=256"],
    "reduction": ["params.threads=256", "params.items=4"],
    "transpose": ["params.rows=8"],
    "matmul": ["params.block=16,32", "params.work=4,12"],
}
failures = []


def check(holds, what):
    print(f"{'ok    ' if holds else 'FAILED'} {what}", flush=True)
    if not holds:
        failures.append(what)


def by_hand(profiler, program):
    """The kernel's mean time in seconds, read from the profiler's output without sweeper's parsers."""
    command = {
        "ncu": "--csv --print-units base --clock-control none --cache-control none --metrics gpu__time_duration.sum",
        "nvprof": "--csv -u ns --print-gpu-trace",
    }[profiler]
    argv = [PROFILERS[profiler].find(), *command.split(), *program]
    printed = subprocess.run(
        argv, capture_output=True, text=True, env={**os.environ, "LC_ALL": "C"}, cwd=Path(program[0]).parent
    )
    lines = [line for line in (printed.stdout + printed.stderr).splitlines() if "count_hits" in line]
    times = [float(row[-1 if profiler == "ncu" else 1]) for row in csv.reader(lines) if len(row) > 5]
    return sum(times) / len(times) * 1e-9


def total_time(log):
    """Of the kernels in ncu's or nvprof's CSV, in seconds, read without sweeper's parsers. 0 for counters."""
    rows = list(csv.DictReader(line for line in log.splitlines() if line and line[:2] != "=="))[1:]
    kernels = [
        row for row in rows if row.get("Type", "GPU activities") == "GPU activities" and "[" not in row.get("Name", "")
    ]
    return sum(float(row.get("gpu__time_duration.sum") or row.get("Time") or 0) for row in kernels) * 1e-9


def save_recordings(store, name, fixtures):
    """One log of each pass, without this machine's paths; and the times that they must give."""
    fixtures.mkdir(parents=True, exist_ok=True)
    record = fixtures / "expected.json"
    expected = json.loads(record.read_text()) if record.exists() else {}
    for stem, log in {path.name.partition(".")[0]: path for path in sorted(store.glob("logs/*/*.csv"))}.items():
        text = re.sub(r"/[^\s\"(),]*/builds/[^/]+/", "./", log.read_text())
        (fixtures / f"{name}-{stem}.csv").write_text(text)
        if stem.startswith("summary"):
            expected[f"{name}-{stem}.csv"] = total_time(text)
    record.write_text(json.dumps(expected, indent=1))


def main(fixtures="tests/fixtures/gpu"):
    if not (gpus := visible_gpus()):
        return "gpu-check needs an NVIDIA GPU, and NVML shows none. `sweeper doctor` says more."
    if not find_tool("nvcc"):
        return "gpu-check needs nvcc. Install the CUDA toolkit, or sweeper's extra [cuda]."
    both_passes = f"profiler={suitable(Role.COUNTERS, gpus[0].capability)[0].name}"
    with tempfile.TemporaryDirectory() as folder:
        tables = {}
        for name, overrides in CAMPAIGNS.items():
            table = tables[name] = sweeper.run(name, [*overrides, both_passes], out=Path(folder, name))
            ran = table[table["status"] != "invalid"]
            check(
                set(ran["status"]) == {"ok"},
                f"{name}: every point passes its own check {set(ran['message'].dropna()) or ''}",
            )
            check(
                set(ran["device"]) == {gpus[0].model} and set(ran["calls"]) == {5},
                f"{name}: five calls are timed on the GPU",
            )
            achieved = ran.get("achieved_occupancy")
            sound = achieved is not None and ((achieved > 0) & (achieved <= ran["theoretical_occupancy"] + 0.02)).all()
            check(sound, f"{name}: achieved occupancy is measured, and within the theoretical")
            save_recordings(Path(folder, name), name, Path(fixtures, re.sub(r"\W+", "-", gpus[0].model).lower()))

        pi = tables["monte_carlo_pi"].iloc[0]
        program = [str(next(Path(folder).glob("monte_carlo_pi/builds/*/monte_carlo_pi*"))), "1024", "64", "268435456"]
        theirs = by_hand(pi["profiler"], program)
        check(abs(pi["duration"] / theirs - 1) < 0.25, f"stored {pi['duration']:.3g} s, and by hand {theirs:.3g} s")
        on_host = [*CAMPAIGNS["monte_carlo_pi"], "~build", "profiler=none"]
        host = sweeper.run("monte_carlo_pi", on_host, out=Path(folder, "host"))
        check(
            set(host["device"]) == {"cpu"} and set(host["pi"]) == {pi["pi"]},
            f"the host and the GPU both give {pi['pi']}",
        )
        auto = sweeper.run("monte_carlo_pi", CAMPAIGNS["monte_carlo_pi"], out=Path(folder, "auto")).iloc[0]
        check(abs(auto["duration"] / pi["duration"] - 1) < 0.25, f"auto times with {auto['profiler']}, which agrees")
        check(auto.get("achieved_occupancy", 0) > 0, "auto joins the counters to those times")
        streams = sweeper.run("streams", ["params.chunks=16", "params.streams=1,4"], out=Path(folder, "streams"))
        one, four = streams.get("copy_overlap", [1, 0])
        check(one < 0.05 < four, f"copies overlap kernels on four streams ({four:.0%}), and not on one ({one:.0%})")
    return f"{len(failures)} checks failed." if failures else None


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except sweeper.SweeperError as error:
        sys.exit(f"gpu-check: {error}")
