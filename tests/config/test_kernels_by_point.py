"""`kernels` and `profiler_args` take placeholders."""

from pathlib import Path

import pytest

import sweeper

KERNELS = {"k_a": 100, "k_b": 200, "k_aa": 300, "k_.": 400, "k_12": 500}


@pytest.fixture
def run(program, machine):
    """Return a function that gives each row's `way`, kernel and nanoseconds, and the calls of the profilers."""
    calls = machine()
    app = program("; ".join(f"echo KERNEL {name} {time}" for name, time in KERNELS.items()))

    def measure(ways, **keys):
        campaign = {"command": app, "params": {"way": ways}, "profiler": "nvprof", "passes": "summary", **keys}
        table = sweeper.run(campaign, out="o")
        rows = zip(table["way"], table["name"], (table["duration"] * 1e9).round(), strict=True)
        return sorted(rows), calls()

    return measure


@pytest.mark.parametrize("profiler", ["nvprof", "ncu", "nsys_ncu"])
def test_each_point_measures_its_own_kernel_in_every_pass(run, profiler, caplog):
    rows, _ = run(["a", "b"], kernels="k_{way}", profiler=profiler, passes=["summary", "trace", "metrics"])
    assert rows == [("a", "k_a", 100), ("b", "k_b", 200)]
    stored = sweeper.load("o").query("kind == 'kernel'")
    assert set(zip(stored["way"], stored["name"], strict=True)) == {("a", "k_a"), ("b", "k_b")}
    assert set(stored["pass_name"]) >= {"summary", "metrics"}
    assert "unused" not in caplog.text


def test_a_value_is_text_and_a_count_keeps_its_meaning(run):
    assert run(["."], kernels="k_{way}")[0] == [(".", "k_.", 400)]
    assert run([".", "a"], kernels=r"k_({way}{2}|\d{2,3})")[0] == [
        (".", "k_12", 500),
        ("a", "k_12", 500),
        ("a", "k_aa", 300),
    ]


def test_a_changed_value_or_pattern_measures_again_and_going_back_does_not(run):
    def rows_and_launches(letter, kernels="k_{letter}"):
        rows, calls = run([1], kernels=kernels, derive={"letter": f"'{letter}'"})
        return rows, len(calls)

    assert rows_and_launches("a") == ([(1, "k_a", 100)], 1)
    assert rows_and_launches("b") == ([(1, "k_b", 200)], 1)
    assert rows_and_launches("a", "k_a{letter}") == ([(1, "k_aa", 300)], 1)
    assert rows_and_launches("a", "k_b") == ([(1, "k_b", 200)], 1)
    assert rows_and_launches("a") == ([(1, "k_a", 100)], 0)


def test_a_renamed_parameter_keeps_its_launches(run, cli):
    run(["a", "b"], kernels="k_{way}")
    sweeper.edit("o", rename={"way": "variant"})
    assert "k_{variant}" in Path("o/campaign.yaml").read_text()
    assert "Nothing was left to launch" in cli("run", "o/campaign.yaml", "--out", "o").err


def test_a_function_need_not_take_the_name_that_picks_its_kernel(machine):
    machine()
    Path("bench.py").write_text("def work():\n    print('KERNEL k_a 100')\n    print('KERNEL k_b 200')")
    table = sweeper.run({"function": "bench.py:work", "params": {"way": ["a", "b"]}, "kernels": "k_{way}"})
    assert table[["way", "name", "achieved_occupancy"]].to_numpy().tolist() == [["a", "k_a", 0.5], ["b", "k_b", 0.5]]


@pytest.mark.slow
def test_the_static_pass_describes_each_points_own_kernel(real):
    real("nvcc")
    Path("k.cu").write_text("__global__ void k_a() {}\n__global__ void k_b() {}\nint main() {}")
    campaign = {"build": "nvcc k.cu -o {binary}", "command": "{binary}", "passes": "static", "kernels": "k_{way}"}
    table = sweeper.run({**campaign, "params": {"way": ["a", "b"]}})
    assert table[["way", "name"]].to_numpy().tolist() == [["a", "k_a()"], ["b", "k_b()"]]


def test_plan_shows_each_points_own_options(cli):
    options = "profiler_args.metrics=--cache-control {cache} --nvtx-include %q{RANK}"
    words = ("profiler=ncu", "params.way=a", "params.cache=all,none", "kernels=k_{way}", options, "--", "true")
    listed = cli("plan", "--format", "json", *words).json()["listed"]
    for point, cache in zip(listed, ("all", "none"), strict=True):
        assert "regex:^(?:k_a)$" in point["commands"]["summary"]
        assert f"--cache-control {cache} --nvtx-include '%q{{RANK}}'" in point["commands"]["metrics"]
        assert point["commands"]["metrics"].count("--cache-control") == 1


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("kernels=k_{wya}", "kernels uses {wya}, which is not a parameter. Did you mean {way}?"),
        ("kernels=({way}", "not a regular expression"),
        ("kernels={*way}", "Remove the *"),
        ("profiler_args.metrics=-c {wya}", "profiler_args.metrics uses {wya}"),
    ],
)
def test_a_mistake_in_a_placeholder_is_named(cli, override, message):
    assert message in cli("run", "params.way=a", override, "--", "true", code=2).err
    assert not Path("outputs").exists()
