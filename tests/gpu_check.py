"""`make gpu-check` runs this, which is the whole check for a machine with a GPU. It changes no clock and no setting."""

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
from sweeper.planning.profiler_choice import suitable
from sweeper.profilers import PROFILERS
from tests import gpu_check_answers, gpu_check_bench, gpu_check_timers, gpu_check_triton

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


def by_hand(profiler, program, log):
    """Return the kernels' total time in seconds, from a profiler that is run and read without sweeper."""
    options = {
        "ncu": "--csv --page raw --print-units base --clock-control none --cache-control none "
        "--metrics gpu__time_duration.sum",
        "nvprof": "--csv -u ns",
    }[profiler]
    argv = [PROFILERS[profiler].installation.find(), *options.split(), "--log-file", log, *program]
    subprocess.run(argv, capture_output=True, env={**os.environ, "LC_ALL": "C"}, check=True)
    return total_time(log.read_text())


def total_time(log):
    """Return the seconds of the kernels in ncu's or nvprof's CSV, read without sweeper's parsers, or 0 for counters."""
    table = [line for line in log.splitlines() if line and not line.startswith("==")]
    rows = list(csv.DictReader(table))[1:]  # the first row has the units
    nanoseconds = 0.0
    for row in rows:
        is_api_call = row.get("Type", "GPU activities") != "GPU activities"
        is_copy = "[" in row.get("Name", "")
        if not is_api_call and not is_copy:
            nanoseconds += float(row.get("gpu__time_duration.sum") or row.get("Time") or 0)
    return nanoseconds * 1e-9


def save_recordings(store, name, fixtures):
    """Save one log of each pass, without this machine's paths, and the times that those logs must give."""
    fixtures.mkdir(parents=True, exist_ok=True)
    record = fixtures / "expected.json"
    expected = json.loads(record.read_text()) if record.exists() else {}
    for stem, log in {path.name.partition(".")[0]: path for path in sorted(store.glob("logs/*/*.csv"))}.items():
        text = re.sub(r"/[^\s\"(),]*/builds/[^/]+/", "./", log.read_text())
        (fixtures / f"{name}-{stem}.csv").write_text(text)
        if stem.startswith("summary"):
            expected[f"{name}-{stem}.csv"] = total_time(text)
    record.write_text(json.dumps(expected, indent=1))


def fixtures_of(gpu, fixtures):
    """Return the folder for what this model of GPU has given."""
    return Path(fixtures, re.sub(r"\W+", "-", gpu.model).lower())


def check_samples(folder, gpu, profiler, fixtures):
    """Run each sample with both passes under one profiler. Return the first point of the estimate of pi."""
    tables = {}
    for name, overrides in CAMPAIGNS.items():
        tables[name] = sweeper.run(name, [*overrides, f"profiler={profiler}"], out=folder / name)
        ran = tables[name].query("status != 'invalid'")
        messages = set(ran["message"].dropna()) or ""
        check(set(ran["status"]) == {"ok"}, f"{name}: every point passes its own check {messages}")
        is_timed = set(ran["device"]) == {gpu.model} and set(ran["calls"]) == {5}
        check(is_timed, f"{name}: five calls are timed on the GPU")
        occupancy = ran.reindex(columns=["achieved_occupancy", "theoretical_occupancy"])
        sound = occupancy.eval("0 < achieved_occupancy <= theoretical_occupancy + 0.02").all()
        check(sound, f"{name}: achieved occupancy is measured, and within the theoretical")
        save_recordings(folder / name, name, fixtures_of(gpu, fixtures))
    return tables["monte_carlo_pi"].iloc[0]


def check_resume(folder, profiler):
    """Check that only a real change measures again, although the driver and the profiler touch many files."""
    store = folder / "monte_carlo_pi"
    before = set(sweeper.load(store)["launch_id"])
    sweeper.run("monte_carlo_pi", [*CAMPAIGNS["monte_carlo_pi"], f"profiler={profiler}"], out=store)
    check(set(sweeper.load(store)["launch_id"]) == before, "an unchanged campaign launches nothing")

    program = next(store.glob("builds/*/monte_carlo_pi*"))
    project = folder / "reads"
    project.mkdir()
    (project / "app.sh").write_text(f'read threads < threads; exec "{program}" 1024 "$threads" 1000000')
    launches = []
    for threads, note in (("64", "a"), ("64", "b"), ("128", "b")):
        (project / "threads").write_text(f"{threads}\n")
        (project / "notes").write_text(note)
        campaign = {"command": "sh app.sh", "root": project, "profiler": profiler, "passes": ["summary"]}
        sweeper.run(campaign, out=folder / "read")
        launches.append(set(sweeper.load(folder / "read")["launch_id"]))
    is_observed = launches[0] == launches[1] != launches[2]
    check(is_observed, f"under {profiler}, only an edit to a file that is read measures again")


def check_times(folder, pi):
    """Check the stored time and estimate of pi against ncu by hand, the host and `auto`, and then check overlap."""
    program = [next(folder.glob("monte_carlo_pi/builds/*/monte_carlo_pi*")), "1024", "64", "268435456"]
    theirs = by_hand(pi["profiler"], program, folder / "by-hand.csv")
    check(abs(pi["total"] / theirs - 1) < 0.25, f"stored {pi['total']:.3g} s, and by hand {theirs:.3g} s")
    on_host = [*CAMPAIGNS["monte_carlo_pi"], "~build", "profiler=none"]
    host = sweeper.run("monte_carlo_pi", on_host, out=folder / "host")
    check(
        set(host["device"]) == {"cpu"} and set(host["pi"]) == {pi["pi"]}, f"the host and the GPU both give {pi['pi']}"
    )

    auto = sweeper.run("monte_carlo_pi", CAMPAIGNS["monte_carlo_pi"], out=folder / "auto").iloc[0]
    check(abs(auto["duration"] / pi["duration"] - 1) < 0.25, f"auto times with {auto['profiler']}, which agrees")
    check(auto.get("achieved_occupancy", 0) > 0, "auto joins the counters to those times")
    if auto["profiler"] == "ncu":
        print("skipped the overlap of copies and kernels, which needs a working nsys, cupti or nvprof")
        return
    streams = sweeper.run("streams", ["params.chunks=16", "params.streams=1,4"], out=folder / "streams")
    one, four = streams.get("copy_overlap", [1, 0])
    check(one < 0.05 < four, f"copies overlap kernels on four streams ({four:.0%}), and not on one ({one:.0%})")


def main(fixtures="tests/fixtures/gpu"):
    gpus = visible_gpus()
    if not gpus:
        return "gpu-check needs an NVIDIA GPU, and NVML shows none. `sweeper doctor` says more."
    if not find_tool("nvcc"):
        return "gpu-check needs nvcc. Install the CUDA toolkit, or sweeper's extra [cuda]."
    profiler = suitable(Role.COUNTERS, gpus[0].capability)[0].name
    with tempfile.TemporaryDirectory() as folder:
        pi = check_samples(Path(folder), gpus[0], profiler, fixtures)
        check_resume(Path(folder), profiler)
        check_times(Path(folder), pi)
        gpu_check_timers.check_timers(Path(folder), CAMPAIGNS, check, fixtures_of(gpus[0], fixtures))
        gpu_check_bench.check_bench(Path(folder), check)
        gpu_check_triton.check_triton(Path(folder), gpus[0], check)
        gpu_check_answers.check_answers(Path(folder), check)  # last, since a missing sanitizer ends it all
    return f"{len(failures)} checks failed." if failures else None


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except sweeper.SweeperError as error:
        sys.exit(f"gpu-check: {error}")
