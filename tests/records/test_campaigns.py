"""What a campaign with `records` launches, keeps and answers."""

import json
from pathlib import Path

import pandas as pd
import pytest

import sweeper
from sweeper.measure.observers.kept_output import STORED_BYTES

# Each tile is the best for one size, and the sum over the sizes would name tile=16 for all.
BENCH = """echo "size,tile,gflops,err"
case $1 in
  8) echo 128,8,524,0; echo 1024,8,600,0; echo 4096,8,700,0;;
  16) echo 128,16,210,0; echo 1024,16,900,0; echo 4096,16,2000,0;;
  32) echo 128,32,100,0; echo 1024,32,950,0; echo 4096,32,1500,0;;
esac"""
WINNERS = [(128, 8, 524), (1024, 32, 950), (4096, 16, 2000)]
STORE = "outputs/app"


@pytest.fixture
def run(cli, program):
    """Return a function that runs the campaign on a program with some body, and with further words."""

    def run_with(*words, body=BENCH, tiles="8,16,32", keys="size", code=0):
        ranking = ("objective=gflops", "maximize=true", f"records.keys=[{keys}]")
        return cli("run", f"params.tile={tiles}", *ranking, *words, "--", program(body), "{tile}", code=code)

    return run_with


def rows(*columns, store=STORE):
    return list(sweeper.table(store)[list(columns)].itertuples(index=False, name=None))


def winners(cli, *words, store=STORE):
    records = cli("best", store, "--format", "json", *words).json()
    return [(record["size"], record["tile"], record["gflops"]) for record in records]


def test_each_size_gets_its_own_winner(run, cli):
    printed = run("per=size")
    assert "Best for size=128 on cpu: tile=8, with gflops 524" in printed.out
    assert "3 points: 3 done" in printed.err
    assert winners(cli) == WINNERS
    assert rows("tile", "size", "gflops")[:4] == [(8, 128, 524), (8, 1024, 600), (8, 4096, 700), (16, 128, 210)]
    assert sweeper.table(STORE)["size"].dtype == "int64"


def test_a_condition_on_a_key_ranks_only_those_records(run, cli):
    run()
    assert winners(cli) == [(4096, 16, 2000)]
    assert winners(cli, "--where", "size == 128") == [(128, 8, 524)]
    grid = cli("show", STORE, "--pivot", "size,tile", "--format", "csv").out.splitlines()
    assert [float(cell) for cell in grid[1].split(",")] == [128, 524, 210, 100]


def test_a_baseline_may_name_a_parameter_or_a_key(run):
    run("per=size", "baseline.tile=8")
    assert rows("tile", "size", "speedup")[5] == (16, 4096, pytest.approx(2000 / 700))
    run("baseline.size=128")
    assert rows("tile", "size", "speedup")[5] == (16, 4096, pytest.approx(2000 / 210))


def test_derived_values_and_checks_may_use_keys_and_fields(run):
    run("derive.per_element=gflops / size", "check=[size < 4096 or gflops < 1800]", code=1)
    assert rows("per_element")[0] == (524 / 128,)
    assert set(rows("tile", "status")) == {(8, "ok"), (16, "wrong"), (32, "ok")}
    assert "fails for size=4096: gflops = 2000" in rows("message")[3][0]


def test_a_record_that_lacks_a_checked_value_has_not_passed(run):
    run("check=[err < 1]", body="echo size,gflops,err; echo 1,5,0; echo 2,6,nan", tiles="8", code=1)
    assert rows("message")[0] == ("check 'err < 1' fails for size=2: it has no value of err",)


def test_with_no_objective_the_wall_time_names_no_size(cli, program):
    printed = cli("run", "params.tile=8,16", "records.keys=[size]", "--", program(BENCH), "{tile}")
    assert "The fields are err, gflops" in " ".join((printed.out + printed.err).split())
    assert len(rows("size")) == 6
    cli("best", STORE, code=2)


def test_an_objective_of_whole_launches_names_no_size(cli, program):
    app = program(f"{BENCH}\necho setup: $1 s")
    cli(
        "run",
        "params.tile=8,16",
        "records.keys=[size]",
        "capture.setup=setup: (.*)",
        "objective=setup",
        "--",
        app,
        "{tile}",
    )
    (record,) = cli("best", STORE, "--format", "json").json()
    assert (record["tile"], record["setup"]) == (8, 8)
    assert "size" not in record


def test_a_single_record_needs_no_keys(run, cli):
    run(body="""echo "{\\"gflops\\": $1, \\"duration\\": 7}" """, keys="")
    assert rows("tile", "gflops", "printed_duration") == [(8, 8, 7), (16, 16, 7), (32, 32, 7)]
    assert cli("best", STORE, "--format", "json").json()[0]["tile"] == 32


def test_a_field_that_differs_from_the_parameter_of_its_name_is_kept_apart(run):
    run()
    assert "printed_tile" not in sweeper.table(STORE)
    run(body="echo size,tile,gflops; echo 1,16,5")
    assert rows("tile", "printed_tile") == [(8, 16), (16, 16), (32, 16)]


@pytest.mark.parametrize("source", ["output", "long output", "file"])
def test_a_changed_section_launches_nothing(run, launches, source):
    table = "echo size,type,gflops; echo 1,half,9; echo 1,float,4"
    noise = f"yes log | head -c {2 * STORED_BYTES}"
    body = {"output": table, "long output": f"{noise}; {table}; {noise}", "file": f"({table}) > out.csv"}[source]
    file = ["records.file=out.csv"] if source == "file" else []

    printed = run(*file, body=body, tiles="8", code=1)
    assert "two records with size=1" in " ".join(printed.out.split())
    run(*file, body=body, tiles="8", keys="size,type")
    assert rows("size", "type", "gflops") == [(1, "float", 4), (1, "half", 9)]
    run(*file, r"records.pattern='(?P<type>half),(?P<gflops>\d+)'", body=body, tiles="8", keys="type")
    assert rows("type", "gflops") == [("half", 9)]
    assert len(launches()) == 1


def test_records_can_be_added_to_a_finished_campaign(run, cli, program, launches):
    cli("run", "params.tile=8,16,32", "--", program(BENCH), "{tile}")
    run("per=size")
    assert winners(cli) == WINNERS
    assert len(launches()) == 3


def test_a_missing_or_cut_off_file_fails_its_point_and_no_earlier_file_stands_in(run, here):
    (here / "out.json").write_text('[{"size": 1, "gflops": 99}]')
    body = """case $1 in
      8) echo '[{"size": 1, "gflops": 5}]' > out.json;;
      32) echo '[{"size": 1, "gflops": 7}, {"si' > out.json;;
    esac"""
    run("records.file=out.json", "per=size", body=body, code=1)
    table = sweeper.table(STORE)
    assert table["status"].tolist() == ["ok", "wrong", "wrong"]
    assert table["gflops"].dropna().tolist() == [5]
    assert table["message"][1] == "records: out.json was not written by the launch"
    assert table["message"][2].startswith("records: out.json has JSON that is cut off or damaged in line 1")
    (displaced,) = Path(STORE).rglob("out.json")
    assert "99" in displaced.read_text()


@pytest.mark.parametrize("path", ["out.csv", "{scratch}/out.csv"])
def test_workers_never_read_each_others_file(cli, program, launches, machine, path):
    machine(gpus=2)
    app = program('printf "size,gflops\\n1,$1\\n" > "$2"; sleep 0.05')
    words = (
        "params.tile=1,2,3,4",
        f"records.file='{path}'",
        "records.keys=[size]",
        "profiler=none",
        "--",
        app,
        "{tile}",
        path,
    )
    cli("run", *words)
    cli("run", *words)
    assert rows("tile", "gflops") == [(1, 1), (2, 2), (3, 3), (4, 4)]
    assert len(launches()) == 4


def test_a_function_may_print_or_write_its_records(cli, here):
    (here / "bench.py").write_text(
        "def run(tile):\n"
        "    table = f'size,gflops\\n1,{tile}\\n2,{10 * tile}\\n'\n"
        "    print(table)\n"
        "    with open('out.csv', 'w') as file:\n"
        "        file.write(table)\n"
        "    return {'size_of_cache': 5}\n"
    )
    for file in ([], ["records.file=out.csv"]):
        cli(
            "run",
            "function=bench.py:run",
            "name=app",
            "params.tile=3,4",
            "records.keys=[size]",
            "objective=gflops",
            *file,
        )
        assert rows("tile", "size", "gflops") == [(3, 1, 3), (3, 2, 30), (4, 1, 4), (4, 2, 40)]


def test_a_secret_in_a_table_is_not_stored(run, monkeypatch):
    secret = "hunter2hunter2"
    run(f"env.API_TOKEN={secret}", "records.file=out.csv", body="(echo size,gflops; echo $API_TOKEN,5) > out.csv")
    stored = [pd.read_parquet(path).to_csv() for path in Path(STORE).rglob("*.parquet")]
    assert any("gflops" in text for text in stored)
    assert not any(secret in text for text in stored)


def test_kernels_are_not_taken_for_those_of_any_one_record(run, cli, machine):
    machine()
    run("per=size", "profiler=nvprof", body=f"echo KERNEL gemm 5000\n{BENCH}")
    assert winners(cli) == WINNERS
    table = sweeper.table(STORE)
    assert table.loc[table["size"].notna(), "duration"].isna().all()
    assert table.loc[table["size"].isna(), "duration"].notna().all()


@pytest.mark.slow
def test_compare_pairs_records_and_notices_a_failure(run, cli):
    run("per=size", "label=before", "repeats=3")
    run("per=size", "label=after", "repeats=3", body=BENCH.replace("2000", "1000"))
    compared = pd.DataFrame(cli("compare", f"{STORE}@before", f"{STORE}@after", "--format", "json", code=1).json())
    assert compared.loc[compared["verdict"] == "worse", ["tile", "size"]].to_numpy().tolist() == [[16, 4096]]
    assert len(compared) == 9

    by_key = pd.DataFrame(cli("compare", f"{STORE}@size=128", f"{STORE}@size=1024", "--format", "json").json())
    assert by_key["verdict"].tolist() == ["better"] * 3

    run("per=size", "label=broken", "repeats=3", body=f"[ $1 = 8 ] && exit 1\n{BENCH}", code=1)
    assert "tile=8" in cli("compare", f"{STORE}@before", f"{STORE}@broken", code=1).out


@pytest.mark.parametrize(
    ("body", "where", "told"),
    [
        (BENCH, "size > 0", None),
        (BENCH.replace("524", "300"), "size > 0", "size=128"),
        (BENCH.replace("524", "300"), "size > 128", None),
        (BENCH.replace("echo 128,8,524,0;", ""), "size > 0", "1 record of the run before"),
        (f"[ $1 = 8 ] && exit 1\n{BENCH}", "size == 128", "tile=8"),
    ],
    ids=["same", "slower", "slower elsewhere", "lost", "failed"],
)
@pytest.mark.slow
def test_the_gate_judges_each_record(run, cli, body, where, told):
    for number in range(5):
        run(f"label=v{number}", tiles="8,16")
    run("label=new", body=body, tiles="8,16", code=int("exit" in body))
    printed = cli("history", STORE, "--check", "--where", where, code=1 if told else 0)
    assert not told or told in " ".join((printed.out + printed.err).split())


def test_earlier_runs_are_read_by_todays_section(run, cli):
    body = "echo size,gflops,peak; echo 1,5,50"
    run("label=before", r"records.pattern='(?P<size>\d),\d,(?P<gflops>\d+)'", body=body, tiles="8")
    run("label=after", body=body, tiles="8")
    compared = cli("compare", f"{STORE}@before", f"{STORE}@after", "--format", "json")
    assert compared.json()[0]["ratio"] == 1
    assert "records has changed" in compared.err
    history = cli("history", STORE, "--format", "json")
    assert "50" not in json.dumps(
        [{key: value for key, value in row.items() if "gflops" in key} for row in history.json()]
    )


def test_shards_merge_into_the_same_answer(run, cli):
    for shard in (0, 1):
        run(
            "per=size", f"shard={shard}/2", "--out", f"part{shard}", "records.file=out.csv", body=f"({BENCH}) > out.csv"
        )
    cli("merge", "part0", "part1", "--out", "whole")
    assert winners(cli, store="whole") == WINNERS


def test_a_race_is_run_for_each_size(run, cli):
    printed = " ".join(run("per=size", "repeats=race").out.split())
    assert printed.count("made after it had won the race") == 3
    assert winners(cli) == WINNERS


@pytest.mark.slow
def test_a_search_finds_the_best_of_each_size_with_shared_launches(run, cli, launches):
    body = "echo size,gflops; for best in 40 310; do echo $best,$((200000 - ($1 - best) * ($1 - best))); done"
    run("per=size", "search.budget=30", body=body, tiles="range(0,400)")
    assert [abs(tile - size) <= 5 for size, tile, _ in winners(cli)] == [True, True]
    assert len(launches()) == 30


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["per=sise"], "Did you mean size?"),
        (["baseline.sise=1"], "Did you mean size?"),
        (["records.keys=[tile]"], "'tile' is a parameter"),
        (["records.pattern='(\\d+)'"], "no named group"),
        (["records.pattern='(?P<n>\\d+)'"], "keys has 'size', which is no group"),
        (["where=[size > 128]"], "Choose records with --where"),
        (["per=size", "cutoff=3"], "Remove cutoff"),
    ],
)
def test_a_mistake_is_told_before_any_launch(run, launches, words, message):
    assert message in run(*words, code=2).err
    assert not launches()


def test_keys_are_the_same_problem_however_each_launch_spells_them(run, cli):
    body = "echo size,gflops; if [ $1 = 8 ]; then echo 4,1; else echo 4.0,2; echo auto,3; fi"
    run("per=size", body=body, tiles="8,16")
    assert winners(cli) == [("4", 16, 2), ("auto", 16, 3)]


def test_a_condition_names_a_key_that_has_a_space_with_an_underscore(run, cli):
    run(body=BENCH.replace("size", "problem size"), keys="'problem size'")
    (record,) = cli("best", STORE, "--format", "json", "--where", "problem_size == 128").json()
    assert (record["problem size"], record["tile"]) == (128, 8)


@pytest.mark.parametrize("heading", ["duration", "Duration (s)"])
def test_a_printed_duration_may_be_the_objective_of_a_single_record(cli, program, heading):
    app = program(f"""echo '{{"{heading}": '$((100 - $1))'}}'""")
    cli("run", "params.tile=8,16", "records={}", "objective=printed_duration", "--", app, "{tile}")
    assert cli("best", STORE, "--format", "json").json()[0]["printed_duration"] == 84


def test_a_launch_with_no_number_for_the_objective_fails_and_a_size_with_none_is_named(run):
    body = "echo size,err,gflops; echo 1,0,$([ $1 = 8 ] && echo 5 || echo OOM); echo 2,0,OOM"
    printed = run("per=size", body=body, tiles="8,16", code=1)
    assert rows("tile", "status") == [(8, "ok"), (8, "ok"), (16, "wrong"), (16, "wrong")]
    assert "has no number for gflops, only 'OOM'" in rows("message")[-1][0]
    assert "No best for size=2: no record there has a usable gflops." in printed.out


def test_an_objective_that_is_text_gives_no_winner(run):
    printed = run("profiler=none", body="echo size,err,gflops; echo 1,0,high", code=1)
    assert "none has a number for the objective, gflops" in printed.out


def test_a_result_in_a_unit_that_cannot_be_compared_is_named(run, cli):
    body = "echo size,gflops; [ $1 = 8 ] && echo 1,900 Mop/s || echo 1,1.5 Gop/s"
    sentence = "Not ranked: 1 result with gflops in Gop/s, as at tile=16, since others have gflops in Mop/s."
    assert sentence in run(body=body, tiles="8,16").out
    assert sentence in cli("best", STORE).err


def test_an_edit_drops_only_whole_launches_and_gives_no_parameter_the_name_of_a_key(run, cli):
    run("per=size")
    refusal = cli("edit", STORE, "--drop", "tile == 8 and size == 128", "--yes", code=2).err
    assert "does not hold for tile=8 size=1024" in refusal
    assert "called 'size' already" in cli("edit", STORE, "--rename", "tile=size", "--yes", code=2).err
    assert len(rows("size")) == 9

    printed = cli("edit", STORE, "--drop", "tile == 8", "--yes")
    assert "of 1 point: tile=8." in printed.out + printed.err
    assert len(rows("size")) == 6


def test_a_point_that_contends_at_several_sizes_gets_each_repeat_once(run, machine, launches):
    machine(gpus=2)
    body = "sleep 0.1; echo size,gflops; echo 1,$1; echo 2,$1; echo 3,$1"
    run("per=size", "profiler=none", "repeats.mode=race", "repeats.max=5", "repeats.final=2", body=body, tiles="8,16")
    assert sorted(launches()) == ["16"] * 7 + ["8"]
