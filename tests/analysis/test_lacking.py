"""A point that runs other kernels than its rivals is ranked, and one whose work did not run is not."""

import pytest

import sweeper


def outcome(store):
    """Return the winner, and the points that are flagged as lacking a kernel."""
    table = sweeper.table(store)
    lacking = table.loc[table["flags"].fillna("").str.contains("missing_kernel"), "v"]
    return sweeper.best(store)[0]["v"], sorted(set(lacking))


def test_a_library_baseline_is_ranked_and_gives_speedups(cli, program, machine):
    machine()
    app = program(
        "echo KERNEL fill 10; [ $1 = cublas ] && echo KERNEL sgemm_128x64 990 || echo KERNEL mm $(($2 * 1000))"
    )
    points = [{"impl": "cublas", "tile": 0}, *({"impl": "mine", "tile": tile} for tile in (2, 4, 8))]
    campaign = {"points": points, "command": f"{app} {{impl}} {{tile}}", "baseline": {"impl": "cublas", "tile": 0}}
    table = sweeper.run({**campaign, "passes": ["summary"]}, out="o").drop_duplicates("tile").set_index("tile")
    assert table["flags"].isna().all()
    assert table["speedup"].to_dict() == pytest.approx({0: 1, 2: 1000 / 2010, 4: 1000 / 4010, 8: 1000 / 8010})
    assert "Best on Card: impl=cublas" in cli("show", "o").out


# Each case has its points, as `imported` takes them, and then the winner and the points that lack a kernel.
CASES = {
    "two variants and an unrelated failure": (
        {"a1": {"naive": 900}, "a2": {"naive": 800}, "b1": {"tiled": 100}, "b2": None},
        ("b1", []),
    ),
    "one kernel in place of two": (
        {"fused": {"both": 50}, "a": {"first": 40, "second": 30}, "b": {"first": 60, "second": 30}},
        ("fused", []),
    ),
    "a small extra kernel at one point": (
        {"a": {"mm": 100}, "b": {"mm": 150}, "c": {"mm": 200}, "d": {"mm": 120, "pad": 5}},
        ("a", []),
    ),
    "a failure beside a library": (
        {"lib": {"fill": 5, "sgemm": 90}, "a": {"fill": 5, "mm": 200}, "bad": {"fill": 5}},
        ("lib", ["bad"]),
    ),
    "a failure at most points": (
        {"a": {"fill": 9, "mm": 200}, "bad1": {"fill": 5}, "bad2": {"fill": 7}, "bad3": {"fill": 3}},
        ("a", ["bad1", "bad2", "bad3"]),
    ),
    "a failure at most points, after a long set-up": (
        {"a": {"fill": 5000, "mm": 200}, "bad1": {"fill": 5010}, "bad2": {"fill": 4990}},
        ("a", ["bad1", "bad2"]),
    ),
    "a failure of a short second stage in the rarer variant": (
        {
            **{f"x{n}": {"single": 300 + n} for n in range(5)},
            "a": {"one": 200, "two": 20},
            "b": {"one": 150, "two": 20},
            "bad": {"one": 100},
        },
        ("b", ["bad"]),
    ),
    "a failure that only the API calls show": (
        {"lib": {"sgemm": 90, "cudaLaunchKernel": 4}, "bad": {"pack": 5, "cudaLaunchKernel": (4, 2)}},
        ("lib", ["bad"]),
    ),
    "a second stage that the API calls show was never launched": (
        {
            "whole": {"mm": 100, "cudaLaunchKernel": 4},
            "split2": {"mm": 95, "add": 20, "cudaLaunchKernel": (4, 2)},
            "split4": {"mm": 99, "add": 30, "cudaLaunchKernel": (4, 2)},
        },
        ("whole", []),
    ),
    "a failure in a program that launches through both APIs": (
        {
            "a": {"sgemm": 900, "bias": 50, "cudaLaunchKernel": 4, "cuLaunchKernel": 4},
            "bad": {"sgemm": 800, "cudaLaunchKernel": 4, "cuLaunchKernel": 4},
        },
        ("a", ["bad"]),
    ),
    "a library that the others check against once": (
        {"lib": {"sgemm": (500, 11)}, "a": {"sgemm": 500, "mm": (600, 10)}, "b": {"sgemm": 500, "mm": (700, 10)}},
        ("lib", []),
    ),
    "a failure of one of two like stages at one of two points": (
        {"a": {"blur": 700, "sharpen": 500}, "bad": {"blur": 800}},
        ("a", ["bad"]),
    ),
    "a failure of one instance of a template": (
        {"a": {"run<Init>": 50, "run<Step>": 200}, "bad": {"run<Init>": 50}},
        ("a", ["bad"]),
    ),
    "instances that follow the block size": (
        {"a": {"sum<32>": 900}, "b": {"sum<1024>": 1000, "sum<32>": 4}, "c": {"sum<512>": 1100, "sum<32>": 4}},
        ("a", []),
    ),
    "a time of 0 beside a set-up": ({"a": {"fill": 50, "mm": 300}, "bad": {"fill": 50, "mm": 0}}, ("a", ["bad"])),
    "a failure in one repeat": (
        {"a": [{"fill": 5, "mm": 300}] * 3, "b": [{"fill": 5, "mm": 320}, {"fill": 5}, {"fill": 5, "mm": 320}]},
        ("a", []),
    ),
    "logs that were all trimmed": (
        {"a": {"mm": 100, "cudaLaunchKernel": (4, 3)}, "b": {"mm": 90, "cudaLaunchKernel": (4, 3)}},
        ("b", []),
    ),
}


@pytest.mark.parametrize(("points", "expected"), CASES.values(), ids=CASES)
def test_the_winner_is_the_one_that_a_person_would_pick(imported, points, expected):
    assert outcome(imported(points)) == expected


def test_best_says_which_points_it_has_left_out(cli, imported):
    store = imported({"a": {"fill": 5, "mm": 200}, "bad": {"fill": 5}})
    assert "missing_kernel (1 point)" in cli("best", store).err


def test_a_winner_that_may_lack_a_small_kernel_is_ranked_with_a_warning(cli, imported):
    store = imported({"a": {"mm": 100}, "b": {"mm": 150}, "c": {"mm": 120, "pad": 5}})
    assert "fewer_kernels (2 points)" in cli("best", store).err


@pytest.mark.parametrize("broken", [{"fill": 5}, {"fill": 5, "mm": 0}])
def test_the_gates_fail_where_a_kernel_no_longer_runs(cli, imported, broken):
    sound = {"fill": 5, "mm": 300}
    for night in range(4):
        imported({1: sound, 2: sound if night < 3 else broken}, label=f"night{night}")
    assert "at v=2 part of the work was not timed" in cli("history", "o", "--check", code=1).out
    assert "Now incomplete in o@night3: v=2" in cli("compare", "o@night2", "o@night3", code=1).out
    cli("compare", "o@night1", "o@night2")


def test_a_warm_up_that_takes_a_points_main_kernel_does_not_make_it_win(cli, program, machine):
    machine()
    app = program(
        "echo KERNEL seed 90000; [ $1 = 1 ] && echo KERNEL whole 9000 || yes KERNEL part 100 | head -5; "
        "yes KERNEL end 1 | head -5"
    )
    shown = cli("run", "params.n=1,2", "passes=summary", "calls.warmup=1", "--out", "o", "--", app, "{n}").out
    assert "n=2, with total kernel time 505 ns" in shown
    assert sweeper.table("o").groupby("n")["flags"].first().dropna().to_dict() == {1: "only_warmup"}


def test_a_time_of_0_does_not_win_in_other_units(cli, program, machine):
    machine()
    words = ("params.n=0,5", "passes=summary", "derive.cost=duration * 1e9", "objective=cost", "--out", "o")
    cli("run", *words, "--", program("echo KERNEL k $1"), "{n}")
    assert sweeper.best("o")[0]["n"] == 5


def test_a_variant_that_prints_another_name_for_its_time_is_ranked(cli, program):
    app = program("[ $1 = 1 ] && echo cublas 1 ms || echo mine $1 ms")
    words = ("params.n=1,2,3", "capture.t=(?P<name>[a-z]+) (.*)", "objective=t", "--", app, "{n}")
    assert "Best on cpu: n=1" in cli("run", *words).out


def test_a_kernel_time_of_0_does_not_win(cli, imported):
    store = imported({"a": {"k": 5}, "zero": {"k": 0}, "once": [{"k": 0}, {"k": 6}]})
    table = sweeper.table(store).set_index("v")
    assert table["objective"].dropna().to_dict() == pytest.approx({"a": 5e-6, "once": 6e-6})
    assert table["flags"].dropna().to_dict() == {"once": "zero_time", "zero": "zero_time"}
    assert "flagged zero_time" in cli("best", store, "--where", "v == 'zero'", code=2).err


@pytest.mark.parametrize(("name", "unit", "winner"), [("t", " ms", 2), ("kernel_ms", "", 2), ("errors", "", 0)])
def test_a_printed_0_wins_only_if_it_is_no_time(cli, name, unit, winner):
    cli("run", "params.n=0,2,3", f"capture.{name}=(.+)", f"objective={name}", "--out", "o", "--", "echo", "{n}" + unit)
    assert cli("best", "o", "--format", "json").json()[0]["n"] == winner
