"""cupti gives every kernel, copy and memset as the program asked for it."""

from pathlib import Path

import pytest

import sweeper
from tests.profilers.cupti.results import nanoseconds, ranked_nanoseconds, totals

RESOURCES = ("registers", "static_shared_memory", "dynamic_shared_memory")


def test_each_call_has_its_start_stream_shape_registers_and_shared_memory(cli, run):
    run("""
        together
            kernel _Z4fillPf 1000 grid=2,3,4 block=8,4,2 registers=21 static=512 dynamic=2048
            kernel scan 3000 grid=70000 block=1024 registers=255
            kernel _Z4fillPf 500 grid=5 block=32 registers=21 static=512
            kernel aside 700 stream=21
        end
    """)
    calls = cli("calls", "o", "--format", "json").json()
    columns = ("name", "call", "stream", "shape")
    first_start = calls[0]["start"]
    seen = {
        (nanoseconds(call["start"] - first_start), nanoseconds(call["duration"])): [call[name] for name in columns]
        for call in calls
    }
    assert seen == {
        (0, 1000): ["fill(float*)", 0, 7, "(2,3,4)x(8,4,2)"],
        (0, 700): ["aside", 0, 21, "(8,1,1)x(64,1,1)"],
        (1000, 3000): ["scan", 0, 7, "(70000,1,1)x(1024,1,1)"],
        (4000, 500): ["fill(float*)", 1, 7, "(5,1,1)x(32,1,1)"],
    }
    rows = cli("show", "o", "--by-shape", "--format", "json").json()
    assert {nanoseconds(row["duration"]): [row[name] for name in RESOURCES] for row in rows} == {
        1000: [21, 512, 2048],
        700: [32, 0, 0],
        3000: [255, 0, 0],
        500: [21, 512, 0],
    }
    assert ranked_nanoseconds() == 5200
    assert set(sweeper.table("o")["profiler"]) == {"cupti"}


def test_starts_keep_the_pauses_of_the_host_and_calls_name_their_gpu(run):
    run("kernel first 100 sync sleep 0.05 kernel second 100 device=1")
    calls = sweeper.calls("o")
    assert calls[["name", "gpu"]].to_numpy().tolist() == [["first", 0], ["second", 1]]
    assert calls["start"].diff().iloc[-1] >= 0.05


def test_copies_and_memsets_are_timed_but_not_ranked(run):
    run("""
        together
            copy in 4096 100  memset 64 200 api=driver  kernel k 1000
            copy out 4096 300 api=driver  copy within 8 400  copy peer 8 500  copy in 0 600
        end
    """)
    calls = sweeper.calls("o")
    assert [(call.kind, call.name, nanoseconds(call.duration)) for call in calls.itertuples()] == [
        ("memcpy", "[CUDA memcpy HtoD]", 100),
        ("memset", "[CUDA memset]", 200),
        ("kernel", "k", 1000),
        ("memcpy", "[CUDA memcpy DtoH]", 300),
        ("memcpy", "[CUDA memcpy DtoD]", 400),
        ("memcpy", "[CUDA memcpy PtoP]", 500),
    ]
    assert ranked_nanoseconds() == 1000
    assert nanoseconds(sweeper.table("o")["gpu_span"].item()) == 2500


@pytest.mark.parametrize("api", ["runtime", "driver"])
def test_a_graphs_kernels_count_at_each_launch_and_not_at_their_capture(run, api):
    run(f"""
        kernel before 10
        capture step api={api}
            kernel left 100 api={api}  copy in 8 50  join stream=14  kernel right 200 stream=14
            kernel beside 20 stream=15
        end
        graph step calls=3 api={api}
        kernel after 30
    """)
    assert totals() == {"before": (1, 10), "left": (3, 300), "right": (3, 600), "beside": (1, 20), "after": (1, 30)}
    assert (sweeper.calls("o")["kind"] == "memcpy").sum() == 3


def test_a_launch_that_cuda_refuses_is_no_lost_kernel(run):
    run("kernel fits 100 kernel too_wide 5 block=2048")
    assert totals() == {"fits": (1, 100)}


def test_a_point_whose_only_launch_is_refused_is_told_so(run):
    (row,) = run("kernel too_wide 5 block=2048", "--format", "json", code=1).json()
    assert row["status"] == "failed"
    assert "refused the program's launch" in row["message"]


def test_calls_on_both_sides_of_a_reset_are_kept(run):
    run("kernel k 100 sync reset kernel k 5000000 reset kernel k 300")
    assert totals() == {"k": (3, 5_000_400)}


@pytest.mark.parametrize("work", ["kernel k 200000000", "capture g kernel k 200000000 end graph g"])
def test_work_that_is_still_running_at_the_exit_is_waited_for(run, work):
    run(f"{work} exit 0")
    assert totals() == {"k": (1, 200_000_000)}


def test_no_call_is_lost_between_buffers_or_threads(run):
    run("threads 4 kernel k 7 calls=15000 end")  # the records take 13 MB, and CUPTI's manual suggests buffers up to 10
    assert totals() == {"k": (60_000, 420_000)}


def test_long_and_many_names_stay_apart(run):
    long_name = "k" * 100_000
    names = [*(f"k{number}" for number in range(300)), long_name]
    run(" ".join(f"kernel {name} {place + 1}" for place, name in enumerate(names)))
    assert totals() == {name: (1, place + 1) for place, name in enumerate(names)}


def test_no_trace_is_left_once_its_calls_are_stored(run):
    run("kernel k 7 calls=2000")
    assert len(sweeper.calls("o")) == 2000
    assert not list(Path("o").rglob("*.cupti"))


@pytest.mark.slow
def test_the_table_is_the_one_that_nsys_gives_for_the_same_work(cli, machine, use_cupti, standin, program, player):
    machine(tools=["nsys"])
    use_cupti(standin)
    app = program(f"""
        echo KERNEL copy 400
        echo KERNEL _Z4stepi $((1000 * $1)) grid=$1 registers=40
        echo KERNEL _Z4stepi 700 grid=$1 registers=40
        echo KERNEL sum 90 block=256
        {player} together copy in 64 400 kernel _Z4stepi $((1000 * $1)) grid=$1 registers=40 \\
            kernel _Z4stepi 700 grid=$1 registers=40 kernel sum 90 block=256 end
    """)
    differing = {"profiler", "wall_time", "run_id", "launch_id"}

    def rows_of(*words):
        rows = cli(*words, "--format", "json").json()
        return [{name: value for name, value in row.items() if name not in differing} for row in rows]

    for profiler in ("nsys", "cupti"):
        cli("run", f"profiler={profiler}", "passes=summary", "params.n=1,2", "--out", profiler, "--", app, "{n}")
    for options in ((), ("--kind", "memcpy"), ("--by-shape",), ("--minmax", "--percentiles")):
        expected = rows_of("show", "nsys", *options)
        assert expected
        assert rows_of("show", "cupti", *options) == [pytest.approx(row) for row in expected]


def test_a_full_name_chooses_one_instance_of_a_template(run):
    play = "kernel _Z6reduceIfLj128EEvPT_ 100 kernel _Z6reduceIfLj256EEvPT_ 200"
    run(play, "params.n=256", "kernels.full=reduce<float, {n}u>")
    assert totals() == {"void reduce<float, 256u>(float*)": (1, 200)}
