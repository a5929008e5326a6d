"""`verify` catches a point that is fast because it skips work, however the campaign is run."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import sweeper

# It writes the numbers below n, but only in whole tiles. Its cost falls as the tile grows.
COUNTER = 'seq $(($1 / $2 * $2)) > "$3"; echo "cost=$((100 / $2))"; echo "KERNEL k $((100 / $2))000"'


@pytest.fixture
def study(program):
    """Return a function that runs the counter with some changes to its campaign, and gives each point's status."""

    def run(*words, body=COUNTER, out="o", file="out.txt", **keys):
        campaign = {
            "command": f"{program(body)} {{n}} {{tile}} {file}",
            "params": {"n": [8], "tile": [5, 4, 2, 1]},
            "capture": {"cost": r"cost=(\d+)"},
            "objective": "cost",
            "verify": {"file": file, "against": {"tile": 1}},
            **keys,
        }
        return sweeper.run(campaign, words, out=out).set_index(["n", "tile"])["status"].to_dict()

    return run


ONLY_5_IS_WRONG = {(8, 1): "ok", (8, 2): "ok", (8, 4): "ok", (8, 5): "wrong"}


def tiles_of(lines):
    return [int(line.split()[1]) for line in lines]


def winners(store="o"):
    return [(winner["n"], winner["tile"], winner["passed"]) for winner in sweeper.best(store)]


def test_the_reference_goes_first_and_takes_no_launch_of_its_own(study, launches):
    assert study() == ONLY_5_IS_WRONG
    first, *others = tiles_of(launches())
    assert (first, sorted(others)) == (1, [2, 4, 5])
    assert winners() == [(8, 4, "verify")]
    assert "against the reference (tile=1), its shape is 5 values" in sweeper.table("o")["message"].iloc[-1]
    assert [path.read_text().split() for path in Path("o/references").iterdir()] == [list("12345678")]
    assert not Path("out.txt").exists()

    assert study("params.tile=1,8") == {**ONLY_5_IS_WRONG, (8, 8): "ok"}
    assert tiles_of(launches()) == [8]


def test_each_problem_has_its_own_reference(study):
    study("params.n=8,10", per=["n"])
    assert winners() == [(8, 4, "verify"), (10, 5, "verify")]


@pytest.mark.parametrize("profiler", ["nsys_ncu", "ncu", "nvprof"])
def test_it_works_under_a_profiler_on_two_gpus_that_share_the_file(study, machine, profiler):
    machine(gpus=2, cc=(7, 0))
    slow_to_end = COUNTER + "; sleep 0.1"
    assert study(body=slow_to_end, profiler=profiler, objective="duration", repeats=2) == ONLY_5_IS_WRONG
    assert not Path("o/displaced").exists()


@pytest.mark.parametrize("file", ["out.txt", "{scratch}/out.txt"])
def test_a_file_from_an_earlier_launch_never_passes(study, file):
    statuses = study(body=f'echo cost=1; [ "$2" = 4 ] && exit; {COUNTER}', file=file, warmup=1)
    assert statuses[8, 4] == "wrong"
    assert "the launch did not write out.txt" in set(
        sweeper.table("o")["message"].dropna().str.removeprefix("verify: ")
    )


def test_a_file_of_the_users_in_that_place_is_kept(study, caplog):
    Path("out.txt").write_text("mine")
    assert study() == ONLY_5_IS_WRONG
    assert [path.read_text() for path in Path("o/displaced").glob("*/out.txt")] == ["mine"]
    assert "was moved to" in caplog.text


def test_the_file_is_looked_for_in_the_launchs_folder(study):
    Path("sub").mkdir()
    assert study(cwd="sub") == ONLY_5_IS_WRONG


def test_a_later_repeat_is_verified_too(study):
    flaky = f'{COUNTER}; [ "$2" = 4 ] && [ $(grep -c " 4 " launches.txt) = 3 ] && echo 9 >> "$3"; true'
    assert study(body=flaky, repeats=3, ignore="launches.txt")[8, 4] == "wrong"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("exit 3", "exited with 3"), ('echo nan > "$3"; exit', "NaN"), (': > "$3"; exit', "is empty")],
)
def test_a_problem_whose_reference_fails_is_neither_launched_nor_ranked(study, launches, fault, cause):
    body = f'echo cost=100; if [ "$1 $2" = "8 1" ]; then {fault}; fi; {COUNTER}'
    for expected_launches in (["8 1 out.txt"], []):
        statuses = study("params.n=8,10", body=body, per=["n"])
        assert [line for line in launches() if line.startswith("8")] == expected_launches
        assert statuses[8, 4] == "failed"
        assert winners() == [(10, 5, "verify")]
    assert cause in sweeper.table("o").query("n == 8 and tile == 4")["message"].item()


@pytest.mark.parametrize("where", ["unroll > 0", "(tile == 1) == (unroll == 1)"])
def test_a_reference_that_fails_later_takes_its_points_out_of_the_ranking(study, cli, where):
    """It leads a race, and fails in its third launch. With the second `where`, it stands in for others."""
    body = f'{COUNTER}; [ "$2" != 1 ] || [ $(grep -c "^8 1 " launches.txt) -lt 3 ]'
    params = {"n": [8], "tile": [1, 2, 4], "unroll": [1, 2] if "tile" in where else [1]}
    study(body=body, params=params, where=where, maximize=True, repeats="race", ignore="launches.txt")
    assert "those that worked are flagged failed_reference" in cli("best", "o", code=2).err


@pytest.mark.usefixtures("sanitizer")
def test_a_reference_that_fails_the_sanitizer_gives_way_to_the_next_best(study):
    body = f'{COUNTER}; if [ "$2" = 1 ] && [ "$STANDIN_SANITIZER" ]; then echo FAULT; fi'
    assert study(body=body, maximize=True, sanitize="memcheck") == {**ONLY_5_IS_WRONG, (8, 1): "wrong"}
    assert winners() == [(8, 2, "verify,memcheck")]


def test_the_points_of_an_invalid_reference_are_invalid_for_as_long_as_it_is(study, launches):
    body = "echo out of memory; exit 1"
    assert set(study(body=body, invalid_if="out of memory").values()) == {"invalid"}
    assert set(study(body=body).values()) == {"failed"}
    assert tiles_of(launches()) == [1]


def test_a_message_quotes_no_part_of_a_secret(study):
    body = 'echo cost=1; if [ "$2" = 1 ]; then echo none; else echo "$API_TOKEN"; fi > "$3"'
    study(body=body, env={"API_TOKEN": "Zq9xw8SecretPart=="})
    messages = " ".join(sweeper.load("o")["message"].dropna())
    assert "and not none" in messages
    assert "SecretPart" not in messages


def test_it_warns_if_every_point_is_its_own_reference(study, caplog):
    study("params.tile=1")
    assert "compared only with itself" in caplog.text


def test_a_check_on_the_reference_decides_anew_whether_the_others_count(study, launches):
    assert set(study(check="cost < 100").values()) == {"wrong", "failed"}
    assert study() == ONLY_5_IS_WRONG
    launches()
    assert set(study(check="cost < 100").values()) == {"wrong", "failed"}
    assert study() == ONLY_5_IS_WRONG
    assert launches() == []


def test_a_new_reading_does_not_forget_a_mismatch(study, launches):
    study(check="cost > 20")
    launches()
    assert study() == ONLY_5_IS_WRONG
    assert launches() == []


def test_a_change_to_what_only_the_reference_reads_verifies_all_again(study):
    body = f'{COUNTER}; if [ "$2" = 1 ]; then cat extra >> "$3"; fi'
    Path("extra").write_text("")
    assert study(body=body) == ONLY_5_IS_WRONG
    Path("extra").write_text("9\n")
    assert set(study(body=body).values()) == {"ok", "wrong"}
    assert winners() == [(8, 1, "verify")]
    assert len(list(Path("o/references").iterdir())) == 1


def test_a_looser_tolerance_launches_only_what_was_wrong_and_a_stricter_one_all(study, launches):
    body = 'echo "1.00$2" > "$3"; echo cost=1'
    assert list(study("verify.atol=0.0015", body=body).values()) == ["ok", "ok", "wrong", "wrong"]
    launches()
    assert list(study("verify.atol=0.0035", body=body).values()) == ["ok", "ok", "ok", "wrong"]
    assert sorted(tiles_of(launches())) == [4, 5]
    assert list(study(body=body).values()) == ["ok", "wrong", "wrong", "wrong"]


def test_a_reference_whose_answer_is_gone_is_launched_again(study, launches):
    study(repeats=2)
    shutil.rmtree("o/references")
    launches()
    study(repeats=2)
    assert launches() == []
    assert study("params.tile=1,3", repeats=2)[8, 3] == "wrong"
    assert tiles_of(launches()) == [1, 3]
    assert sweeper.table("o").query("tile == 1")["repeats"].item() == 2


def test_an_expected_file_is_an_input(study, launches):
    verify = {"file": "out.txt", "expected": "right{n}.csv"}
    Path("right8.csv").write_text("\r\n".join("12345678"))
    assert study(verify=verify) == ONLY_5_IS_WRONG
    Path("right8.csv").write_text("\r\n".join("12345"))
    assert list(study(verify=verify).values()) == ["wrong", "wrong", "wrong", "ok"]
    assert not Path("o/references").exists()


def test_where_a_counterpart_is_lacking_the_first_of_the_problem_stands_in(study):
    params = {"n": [8], "tile": [1, 4, 5], "unroll": [1, 2]}
    campaign = {"params": params, "where": "tile > 1 or unroll == 1", "out": "p"}
    study(**campaign)
    assert sweeper.table("p")["status"].tolist() == ["ok", "ok", "ok", "wrong", "wrong"]


@pytest.mark.parametrize("strategy", ["model", "random"])
def test_a_search_begins_with_the_reference_and_keeps_to_its_budget(study, launches, strategy):
    statuses = study("params.tile=range(1,9)", search={"budget": 5, "strategy": strategy})
    tiles = tiles_of(launches())
    assert (tiles[0], len(tiles)) == (1, 5)
    assert statuses == {(8, tile): "wrong" if 8 % tile else "ok" for tile in tiles}


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_shards_each_get_the_reference_and_merge_to_a_whole_sweep(study, launches, cli, order):
    for shard in order:
        study(f"shard={shard}/3", repeats=2, out=f"part{shard}")
        assert tiles_of(launches())[:1] in ([1], [])
    sweeper.merge("part0", "part1", "part2", out="o")
    assert "3 done, 1 failed, 0 pending" in cli("status", "o").out
    assert sweeper.table("o").query("status == 'ok'")["repeats"].tolist() == [2, 2, 2]
    assert winners() == [(8, 4, "verify")]


@pytest.mark.slow
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
@pytest.mark.parametrize("layout", ["one store", "merged", "side by side"])
def test_a_reference_has_one_value_in_history_for_each_sweep_of_shards(study, cli, order, layout):
    """Its other launches would show a slowdown several times over, and so pass it off as the new level."""
    stores = []
    for night, cost in enumerate([100, 101, 99, 100, 200]):
        body = f'seq "$1" > "$3"; echo "cost=$(($2 == 1 ? {cost} : 50))"'
        for shard in order:
            stores.append("o" if layout == "one store" else f"night{night}-{shard}")
            study("params.tile=1,2,4", f"shard={shard}/3", f"label=night{night}", body=body, out=stores[-1])
    if layout == "merged":
        assert "more than once" not in cli("merge", *stores[-3:], "--out", "last").out
        sweeper.merge(*stores[:-3], "last", out="o")
    stores = stores if layout == "side by side" else ["o"]

    assert [len(series["runs"]) for series in cli("history", *stores, "--format", "json").json()] == [5, 5, 5]
    assert "worse: tile=1: it is 2 times" in cli("history", *stores, "--check", code=1).out


@pytest.mark.usefixtures("toy_scheduler")
def test_a_clusters_tasks_get_the_reference_first(study, launches):
    assert study("executor=toy", "executor.chunk=1") == ONLY_5_IS_WRONG
    first, *others = tiles_of(launches())
    assert (first, sorted(others)) == (1, [2, 4, 5])


def test_renaming_a_parameter_reaches_against(study, launches, cli):
    study()
    launches()
    sweeper.edit("o", rename={"tile": "step"})
    cli("run", "o", "--out", "o", code=1)
    assert launches() == []
    assert sweeper.best("o")[0]["step"] == 4


@pytest.mark.parametrize(
    ("verify", "words"),
    [
        ({"file": "out.txt"}, "it needs against"),
        ({"against": {"tile": 1}}, "file is missing"),
        ({"file": "out.txt", "against": {"tile": 7}}, "7 is not among the values of tile"),
        ({"file": "out.txt", "against": {"tiles": 1}}, "Did you mean tile"),
        ({"file": "out.txt", "against": {"tile": 1}, "expected": "app"}, "both against and expected"),
        ({"file": "out.txt", "expected": "absent"}, "'absent' is not a file"),
        ({"file": "./app", "against": {"tile": 1}}, "the campaign also reads it"),
        ({"file": "out{m}", "against": {"tile": 1}}, "uses {m}"),
        ({"file": "out.txt", "against": {"tile": 1}, "rtol": -1}, "at least 0"),
    ],
)
def test_a_mistake_is_named_before_any_launch(study, launches, verify, words):
    with pytest.raises(sweeper.SweeperError) as error:
        study(verify=verify)
    assert words in str(error.value)
    assert launches() == []


FUNCTIONS = """
import numpy as np
REUSED = np.zeros(8)

def fills(tile):
    REUSED[: 8 // tile * tile] = 1
    return {"out": REUSED, "seconds": 1 / tile}

class Tensor:
    shape = (8,)
    def __init__(self, values): self.values = values
    def copy_to_host(self): return self.values

def on_device(tile):
    return Tensor(np.arange(8) < 8 // tile * tile), [tile > 0]

def sums(tile):
    return sum(range(8 // tile * tile))

def writes(tile):
    np.save("out.npy", np.arange(8 // tile * tile))

def times(tile):
    return {"seconds": 1}
"""


@pytest.mark.parametrize(
    ("name", "file", "words"),
    [
        ("fills", None, "3 of 8 values differ, first at [5]"),
        ("on_device", None, "in result_0, 3 of 8 values differ"),
        ("sums", None, "which is 10 and not 28"),
        ("writes", "out.npy", "its shape is (5,) and not (8,)"),
    ],
)
def test_a_functions_answer_is_verified_where_no_other_point_has_been(name, file, words):
    Path("bench.py").write_text(FUNCTIONS)
    verify = {"against": {"tile": 1}, "file": file}
    campaign = {"function": f"bench.py:{name}", "params": {"tile": [1, 4, 5]}, "verify": verify, "repeats": 2}
    table = sweeper.run(campaign, out="o")
    assert table["status"].tolist() == ["ok", "ok", "wrong"]
    assert words in table["message"].iloc[-1]
    assert list(Path("o/.tmp").glob("*.tmp")) == []


def test_a_function_is_verified_against_a_file_under_a_profiler(machine):
    machine()
    Path("bench.py").write_text(FUNCTIONS + "\ndef kernel(tile):\n    print('KERNEL k 5000')\n    return fills(tile)\n")
    np.save("right.npy", np.ones(8))
    campaign = {"function": "bench.py:kernel", "params": {"tile": [4, 5]}, "verify": {"expected": "right.npy"}}
    assert sweeper.run(campaign, out="o")["status"].tolist() == ["ok", "wrong"]


def test_a_function_that_returns_only_metrics_does_not_pass():
    Path("bench.py").write_text(FUNCTIONS)
    table = sweeper.run({"function": "bench.py:times", "params": {"tile": [1]}, "verify": {"against": {"tile": 1}}})
    assert table["message"].tolist() == ["verify: the function returned no array"]


def test_the_samples_tile_that_skips_work_is_caught(real):
    real("c++")
    table = sweeper.run("convolution", ["params.n=1000", "~build", "passes=[plain]", "geometry=null"])
    assert table.set_index("tile")["status"].to_dict() == {50: "ok", 125: "ok", 250: "ok", 512: "wrong"}
    first_value = sum((tap % 5) * (tap % 7) for tap in range(1000))
    assert f"and not {first_value}.0" in table["message"].iloc[-1]


@pytest.mark.usefixtures("sanitizer")
def test_explain_adds_counters_to_a_checked_campaign_with_one_launch(study, machine, launches, cli):
    machine()
    keys = {"objective": "duration", "passes": ["summary"], "geometry": {"block": 32}, "cutoff": 1000}
    study(sanitize="memcheck", repeats={"mode": "race", "max": 2, "final": 2}, **keys)
    launches()
    cli("explain", "o", "--measure")
    assert launches() == ["8 4 out.txt"]
    assert winners() == [(8, 4, "verify,memcheck")]
    assert not Path("out.txt").exists()
