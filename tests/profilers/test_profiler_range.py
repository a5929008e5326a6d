"""`profile_from_start: false` limits every profiler to the program's own cudaProfilerStart and cudaProfilerStop."""

import subprocess

import pytest

import sweeper
from sweeper.passes import METRICS, SUMMARY
from sweeper.profilers import PROFILERS
from sweeper.profilers.request import Request

OCCUPANCY = "achieved_occupancy={0} sm__warps_active.avg.pct_of_peak_sustained_active={1}"
# Twelve calls come before the range, which is more than the metrics pass reads.
TWO_RANGES = f"""
echo KERNEL setup 5000
for call in $(seq 12); do echo KERNEL work 900 {OCCUPANCY.format(0.1, 10)}; done
echo PROFILER start; echo KERNEL work 100 {OCCUPANCY.format(0.6, 60)}; echo PROFILER stop
echo KERNEL check 7000
echo PROFILER start; echo KERNEL work 300 {OCCUPANCY.format(0.8, 80)}; echo PROFILER stop
echo KERNEL work 900
"""


@pytest.fixture(autouse=True)
def gpu(machine):
    machine()


def measure(app, **keys):
    return sweeper.run({"command": app, "profile_from_start": False, **keys})


@pytest.mark.parametrize("profiler", ["nvprof", "ncu", "nsys_ncu"])
def test_times_and_counters_are_of_all_the_ranges_and_nothing_else(program, profiler):
    (row,) = measure(program(TWO_RANGES), profiler=profiler).to_dict("records")
    assert (row["name"], row["calls"]) == ("work", 2)
    assert row["duration"] == pytest.approx(200e-9)
    assert row["achieved_occupancy"] == pytest.approx(0.7)


def test_nsys_counts_calls_on_from_one_range_to_the_next(program):
    app = program("for n in $(seq 11); do echo PROFILER start; echo KERNEL work ${n}00; echo PROFILER stop; done")
    (row,) = measure(app, profiler="nsys", calls={"warmup": 2}).to_dict("records")
    assert (row["calls"], row["duration"]) == (9, pytest.approx(700e-9))
    calls = sweeper.calls("outputs/app").sort_values("start")
    assert list((calls["duration"] * 1e7).round()) == list(range(1, 12))


def test_launches_with_and_without_the_key_are_kept_apart(program, launches, caplog):
    caplog.set_level("INFO", "sweeper")
    app = program(TWO_RANGES)
    assert list(measure(app, profiler="nsys")["name"]) == ["work"]
    assert set(measure(app, profiler="nsys", profile_from_start=True)["name"]) == {"setup", "work", "check"}
    assert len(launches()) == 2
    assert "profile_from_start has changed" in caplog.text
    assert list(measure(app, profiler="nsys")["calls"]) == [2]
    assert not launches()


@pytest.mark.parametrize("profiler", ["auto", "nvprof", "ncu"])
def test_a_program_that_never_starts_the_profiler_fails_by_name(cli, program, profiler):
    app = program("echo KERNEL work 100")
    answer = cli("run", "profile_from_start=false", f"profiler={profiler}", "--", app, code=1)
    assert "the program must call cudaProfilerStart()" in answer.err
    assert set(sweeper.table("outputs/app")["status"]) == {"failed"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["profiler=none"], "that of the whole program"),
        (["passes=plain,metrics"], "that of the whole program"),
        (["profiler=nvprof", "calls.skip=1"], "cannot leave out the first"),
    ],
)
def test_what_cannot_keep_to_the_range_is_refused(cli, program, launches, words, message):
    assert message in cli("run", "profile_from_start=false", *words, "--", program(TWO_RANGES), code=2).err
    assert not launches()


def test_auto_does_not_fall_back_to_the_wall_time(cli, machine, program):
    machine(gpus=0)
    assert "that of the whole program" in cli("run", "profile_from_start=false", "--", program(), code=2).err


def test_a_function_is_pointed_to_its_own_regions(cli, here):
    (here / "f.py").write_text("def f():\n    pass\n")
    assert "sweeper.region" in cli("run", "profile_from_start=false", "function=f.py:f", code=2).err


@pytest.mark.slow
@pytest.mark.parametrize(("tool", "kind"), [("nsys", SUMMARY), ("ncu", METRICS), ("nvprof", SUMMARY)])
def test_the_real_tools_accept_the_options(real, tmp_path_factory, tool, kind):
    options = PROFILERS[tool].installation.help_of(real(tool))
    request = Request(kind, tmp_path_factory.mktemp("logs"), "log", only_in_range=True, help=options)
    argv = [real(tool), *PROFILERS[tool].command(request), "/bin/echo", "started"]
    printed = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    assert not PROFILERS[tool].refusal(request, 1, printed)
    assert "started" in printed or "driver" in printed + "".join(log.read_text() for log in request.folder.iterdir())
