"""These are single cases of the rule, each with the answer that it must give."""

import json
from pathlib import Path

import pytest

import sweeper
from tests.rule.walk import LOG, without_stale

COST = ("capture.c=c=(\\d+)", "objective=c")


@pytest.fixture
def run(cli, program):
    """Give a function that sweeps a program whose cost is 10 times n, or the number in the file `cost<n>` times n."""
    app = program('echo "c=$((${2:-0} + $1 * $(cat "cost$1" 2>/dev/null || echo 10))) d=$((9 - $1))"')

    def run_campaign(*words, out="o", code=0, arguments=("{n}",)):
        return cli("run", *COST, *words, "--out", out, "--", app, *arguments, code=code)

    return run_campaign


def column_by_n(column, store="o"):
    """Return a column of the store's table for the points that are not stale, by their parameter n."""
    table = without_stale(sweeper.table(store))
    return dict(zip(table["n"], table[column], strict=True))


def costs(store="o"):
    return column_by_n("c", store)


@pytest.mark.parametrize("change", ["derive.extra=5", "cwd=sub", "label=new", "where=n > 1", "cost1"])
def test_a_point_whose_result_no_longer_holds_is_stale_in_every_output(cli, run, change):
    Path("sub").mkdir()
    run("params.n=1,2", "derive.extra=0", arguments=("{n}", "{extra}"))
    overrides = []
    if change == "cost1":
        Path("cost1").write_text("99")
    else:
        overrides.append(change)
    second_run = run("params.n=2,3", "derive.extra=0", *overrides, arguments=("{n}", "{extra}"))
    assert "Left out 1 point as stale" in second_run.err
    assert "Best on cpu: n=2" in second_run.out

    best = cli("best", "o", "--format", "json")
    assert [winner["n"] for winner in best.json()] == [2]
    assert "1 point is stale" in best.err
    assert "1 point is stale" in cli("show", "o").out
    cli("report", "o")
    assert "1 point is stale" in Path("o/report.html").read_text()
    rows = sweeper.load("o")
    assert set(rows.loc[rows["flags"] == "stale", "n"]) == {1}
    assert sweeper.table("o")["extra"].tolist()[0] == 0  # the value that it ran with


def test_a_new_capture_or_check_reads_a_carried_point_again_and_launches_nothing(run, launches):
    run("params.n=1,2,3")
    launches()
    run("params.n=2,3", "capture.c=d=(\\d+)")
    assert costs() == {1: 8, 2: 7, 3: 6}
    run("params.n=2,3", "check=c > 15")
    assert column_by_n("status") == {1: "wrong", 2: "ok", 3: "ok"}
    assert launches() == []


def test_a_check_and_a_geometry_follow_the_derived_values_in_them(run, launches):
    for limit, status in ((5, "wrong"), (50, "ok")):
        run("params.n=1", f"derive.limit={limit}", "check=c < limit", code=int(status == "wrong"))
        assert column_by_n("status") == {1: status}
    assert len(launches()) == 1
    for threads, status in ((4096, "invalid"), (64, "ok"), (4096, "invalid")):
        run("params.n=1,2", f"derive.threads=64 if n == 2 else {threads}", "geometry.block=threads", out="g")
        assert column_by_n("status", "g") == {1: status, 2: "ok"}


def test_a_changed_timeout_measures_again_what_it_would_have_ended_otherwise(cli, program, launches):
    words = ("params.n=0,1", "--out", "o", "--", program("sleep $1"), "{n}")
    for timeout, status, launched in ((0.5, "timeout", 2), (30, "ok", 1), (60, "ok", 0), (0.6, "timeout", 1)):
        cli("run", f"timeout={timeout}", *words, code=int(status != "ok"))
        assert column_by_n("status") == {0: "ok", 1: status}
        assert len(launches()) == launched


def test_a_search_under_a_new_label_has_its_own_winner_and_nothing_pending(cli, run):
    run("params.n=range(1,9)", "label=a")
    messages = run("params.n=range(1,9)", "label=b", "search={budget:4,strategy:random,seed:2}").err
    assert "4 points: 4 done, 0 failed, 0 pending" in messages
    assert len(costs()) == 4
    assert sweeper.best("o")[0]["n"] == min(costs())


def test_a_later_store_replaces_an_earlier_ones_repeats_whole(run):
    for out, cost, repeats in (("a", "100", 5), ("b", "10", 2)):
        Path("cost1").write_text(cost)
        run("params.n=1", f"repeats={repeats}", "ignore=cost1", out=out)
    sweeper.merge("b", "a", out="o")
    assert costs() == {1: 10}
    assert column_by_n("repeats") == {1: 2}
    run("params.n=1", "repeats=5", "ignore=cost1")
    assert costs() == {1: 10}
    assert column_by_n("repeats") == {1: 5}


def test_shards_whose_programs_differ_merge_whole_and_every_output_names_it(cli, program):
    for shard in (0, 1):
        app = program(f"echo c=$1 # built on machine {shard}")
        cli("run", *COST, "params.n=range(10)", f"shard={shard}/2", "--out", f"s{shard}", "--", app, "{n}")
    caveat = "differ in more than their points: app"
    merged = cli("merge", "s0", "s1", "--out", "o")
    assert caveat in merged.out + merged.err
    assert list(costs()) == list(range(10))
    for command in ("show", "best", "status", "history", "report"):
        printed = cli(command, "o")
        output = printed.out + printed.err
        if command == "report":
            output += Path("o/report.html").read_text()
        assert caveat in output
    assert cli("status", "o", "--format", "json").json()["pending"] == 0


def test_merging_a_store_again_takes_it_as_it_is_now(run):
    run("params.n=1,2", out="a")
    run("params.n=5", out="b")
    sweeper.merge("a", "b", out="o")
    run("params.n=1,2,3", "where=n > 1", out="a")
    sweeper.merge("a", out="o")
    assert costs() == {2: 20, 3: 30, 5: 50}


def import_time(cli, time, *words, name="n"):
    """Import a log with this time in ms, and return the time and the repeats that the store then shows."""
    Path(f"{time}.csv").write_text(LOG.format(n=1, time=time))
    cli("import", f"{time}.csv", "--command", f"app {{{name}}}", "--out", "o", *words)
    (row,) = sweeper.table("o").itertuples()
    return round(row.duration * 1e3), row.repeats


def test_logs_add_up_under_one_label_and_never_across_two(cli):
    assert import_time(cli, 10, "--label", "a") == (10, 1)
    assert import_time(cli, 100, "--label", "b") == (100, 1)
    assert import_time(cli, 20, "--label", "a") == (15, 2)
    assert import_time(cli, 100, "--label", "b") == (100, 1)


def test_a_log_is_recognised_after_its_parameters_were_edited(cli):
    import_time(cli, 10)
    sweeper.edit("o", rename={"n": "size"})
    assert import_time(cli, 10, name="size") == (10, 1)
    sweeper.edit("o", add={"tile": 1})
    assert import_time(cli, 10, "--set", "tile=1", name="size") == (10, 1)


def tuner_cache(kernel, times):
    """Write a file of Kernel Tuner's with a time in ms for each tile, and return its name."""
    cache = {str(tile): {"tile": tile, "time": time} for tile, time in times.items()}
    document = {"device_name": "Card", "kernel_name": kernel, "tune_params_keys": ["tile"], "cache": cache}
    Path(f"{kernel}.json").write_text(json.dumps(document))
    return f"{kernel}.json"


@pytest.mark.parametrize("together", [True, False])
def test_each_tuned_kernel_has_its_own_winner_and_is_imported_once(cli, together):
    files = [tuner_cache("add", {1: 1.0, 2: 2.0}), tuner_cache("mul", {1: 40.0, 2: 30.0})]
    if together:
        cli("import", *files, "--out", "o")
    else:
        for file in files:
            cli("import", file, "--out", "o")
    sweeper.edit("o", rename={"tile": "width"})
    assert "2 already imported" in cli("import", *reversed(files), "--out", "o").out
    winners = [(best["benchmark"], best["width"], best["duration"]) for best in sweeper.best("o")]
    assert winners == [("add", 1, 0.001), ("mul", 2, 0.03)]


def test_dropping_a_suites_latest_file_brings_back_the_one_before(cli):
    for name, time in (("monday", 1.0), ("tuesday", 5.0)):
        Path(tuner_cache("add", {1: time})).rename(f"{name}.json")
    cli("import", "monday.json", "tuesday.json", "--out", "o")
    assert sweeper.table("o")["duration"].tolist() == [0.005]
    sweeper.edit("o", drop_run="tuesday")
    assert sweeper.table("o")["duration"].tolist() == [0.001]
    sweeper.edit("o", restore="last")
    assert sweeper.table("o")["duration"].tolist() == [0.005]


def test_history_and_compare_read_every_run_by_todays_capture(cli, run):
    for label in "abc":
        run("params.n=1", f"label={label}")
    run("params.n=1", "label=d", "capture.c=d=(\\d+)")
    assert [night["value"] for night in sweeper.history("o")[0]["runs"]] == [8, 8, 8, 8]
    assert [row["ratio"] for row in cli("compare", "o@a", "o@d", "--format", "json").json()] == [1]


def test_a_stale_import_does_not_lend_its_spelling_to_a_measured_kernel(cli, program, machine):
    machine()
    import_time(cli, 10)
    cli("run", "params.n=2", "--out", "o", "--", program("echo KERNEL first 5"), "{n}")
    assert sweeper.table("o")["name"].tolist() == ["first(int)", "first"]


def test_what_a_fresh_search_has_set_aside_stays_so(run):
    run("params.n=range(1,9)")
    search = ("params.n=range(1,9)", "search={budget:2,strategy:random}")
    run(*search, "--fresh")
    chosen = costs()
    run(*search)
    assert len(chosen) == 2
    assert costs() == chosen


def test_merging_again_follows_a_drop_and_goes_through_another_merge(run):
    run("params.n=1,2,3", out="a")
    sweeper.merge("a", out="between")
    sweeper.merge("between", out="o")
    sweeper.edit("a", drop="n == 1")
    sweeper.merge("a", out="between")
    assert list(costs("between")) == [2, 3]
    run("params.n=2,3", "where=n > 2", out="a")
    sweeper.merge("a", out="between")
    sweeper.merge("between", out="o")
    assert list(costs()) == [3]


def test_best_says_that_points_have_failed(cli, run):
    run("params.n=1,2", "check=c > 15", code=1)
    assert "1 point failed, and cannot win" in cli("best", "o").err
