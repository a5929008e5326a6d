"""A suite's numbers count only if they are measurements, stay with their benchmark, and are ranked as tuned."""

import json
from pathlib import Path

import pytest

import sweeper

FILES = Path(__file__).parents[1] / "fixtures/imports"
NO_TIMES = [0, 0.0, "0", -1.5, None, float("nan"), float("inf"), "error", "", True, [], 10**400]


def write(document, name="r.json"):
    Path(name).write_text(json.dumps(document))
    return name


def tuned(objective, entries, **more):
    """Return a cache of Kernel Tuner's, from its entries by their value of the parameter bx."""
    cache = {str(bx): {"bx": bx, **entry} for bx, entry in entries.items()}
    head = {"device_name": "One", "kernel_name": "fold", "problem_size": 8, "tune_params_keys": ["bx"]}
    return {**head, "objective": objective, **more, "cache": cache}


def winners(cli, store="o"):
    return [row["bx"] for row in cli("best", store, "--format", "json").json()]


def test_nvbenchs_benchmarks_of_one_name_are_kept_apart(cli):
    cli("import", FILES / "nvbench-pooled.json", "--out", "o")
    assert sweeper.table("o")[["benchmark", "duration"]].to_numpy().tolist() == [["fold", 0.001], ["fold#2", 0.009]]


@pytest.mark.parametrize("has_families", [True, False])
def test_google_benchmarks_of_one_name_are_kept_apart_and_their_repetitions_are_not(has_families):
    families = [("f/8", [1, 2]), ("f/8", [9, 10]), ("g/8", [3]), ("g/16", [4])]
    entries = []
    for family_index, (name, times) in enumerate(families):
        for repetition, time in enumerate(times):
            entry = {"name": name, "repetition_index": repetition, "real_time": time, "time_unit": "s"}
            if has_families:
                entry["family_index"] = family_index
            entries.append(entry)
    rows = sweeper.read_log(write({"benchmarks": entries}))
    assert rows.groupby("benchmark")["mean"].agg(list).to_dict() == {"f": [1, 2], "f#2": [9, 10], "g": [3, 4]}


def test_a_time_of_zero_does_not_win(cli):
    cli("import", FILES / "zero-time.json", "--out", "o")
    assert winners(cli) == [32]


def with_time(tool, time):
    """Return a file's content, with one result whose time is in milliseconds."""
    if tool == "kernel_tuner":
        return tuned("time", {32: {"time": time}})
    if tool == "google_benchmark":
        return {"benchmarks": [{"name": "f", "real_time": time, "time_unit": "ms", "error_occurred": "false"}]}
    document = json.loads((FILES / "nvbench-pooled.json").read_text())
    del document["benchmarks"][1]
    summaries = document["benchmarks"][0]["states"][0]["summaries"]
    summaries[0]["data"][0]["value"] = "0.0025" if time == "2.5" else time
    summaries.append({"tag": "nv/cold/sample_size", "data": [{"name": "value", "type": "int64", "value": "9"}]})
    return document


@pytest.mark.parametrize("tool", ["kernel_tuner", "google_benchmark", "nvbench"])
def test_a_quoted_time_is_read_and_what_is_no_time_makes_no_ok_row(tool):
    rows = sweeper.read_log(write(with_time(tool, "2.5")))
    assert rows.query("metric == 'duration'")[["mean", "status"]].to_numpy().tolist() == [[0.0025, "ok"]]
    for time in NO_TIMES:
        (row,) = sweeper.read_log(write(with_time(tool, time))).itertuples()
        assert row.status == "failed"
        assert "no measurement" in row.message


@pytest.mark.parametrize("word", ["NaN", "Infinity", "-Infinity", "nan", "-nan", "inf", "-inf"])
def test_a_counter_that_is_not_finite_does_not_spoil_the_file(word):
    entry = f'"name": "f", "real_time": 4, "rate": {word}, "time_unit": "s"'
    Path("r.json").write_text('{"benchmarks": [{' + entry + "}]}")
    assert sweeper.read_log("r.json")["mean"].tolist() == [4]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"time_unit": None}, 'the time_unit of "f/8" is null, so its times cannot be read'),
        ({"time_unit": "weeks"}, "It must be one of ns, us, ms, s."),
        ({"run_name": None}, "one benchmark's run_name is null, which is not a name"),
    ],
)
def test_a_google_benchmark_with_no_unit_or_no_name_is_refused_in_plain_words(cli, fault, message):
    entry = {"name": "f/8", "run_name": "f/8", "real_time": 4, "time_unit": "s"}
    error = cli("import", write({"benchmarks": [entry | fault]}), "--out", "o", code=1).err
    assert error.startswith("r.json: ")
    assert message in error


def test_the_tuners_objective_ranks_the_store_in_every_output_and_after_a_merge(cli):
    cli("import", FILES / "kt-objective.json", "--out", "o")
    assert "bx=64, with energy 0.5" in cli("show", "o").out
    assert winners(cli) == [64]
    assert "energy" in cli("history", "o").out
    cli("report", "o")

    more = json.loads((FILES / "kt-objective.json").read_text())
    more["cache"] = {"128": {"bx": 128, "time": 3.0, "energy": 0.25}}
    cli("import", write(more), "--out", "p")
    cli("merge", "o", "p", "--out", "both")
    assert winners(cli, "both") == [128]
    cli("edit", "o", "--rename", "problem_size=size", "--yes")
    assert "Best for size=4096 on Card X: bx=64" in cli("show", "o").out


@pytest.mark.parametrize(
    ("objective", "stated", "winner"),
    [
        ("GFLOP/s", {}, 64),
        (["GFLOPS/W"], {}, 64),
        ("fitness", {}, 64),
        ("loss", {}, 96),
        ("nvml_energy", {}, 96),
        ("pJ/flop", {}, 96),
        ("energy_per_flop", {}, 96),
        ("power/W", {}, 96),
        ("images/s", {}, 64),
        ("score", {"objective_higher_is_better": True}, 64),
        (["fitness"], {"objective_higher_is_better": [False]}, 96),
    ],
)
def test_an_objectives_direction_is_the_files_or_else_its_names(cli, objective, stated, winner):
    name = objective if isinstance(objective, str) else objective[0]
    entries = {32: {"time": 1, name: 5}, 64: {"time": 2, name: 9}, 96: {"time": 3, name: 1}}
    entries[128] = {"time": 0.5, name: "RuntimeFailedConfig"}
    cli("import", write(tuned(objective, entries, **stated)), "--out", "o")
    assert winners(cli) == [winner]


def test_a_rate_is_known_by_following_from_the_time(cli):
    entries = {32 * time: {"time": time, "speed": 12 / time} for time in (1, 2, 3)}
    cli("import", write(tuned("speed", entries)), "--out", "o")
    assert "bx=32, with speed 12" in cli("show", "o").out


def test_an_unknown_direction_is_asked_for_and_can_be_corrected(cli):
    write(tuned("score", {32: {"time": 1, "score": 5}, 64: {"time": 2, "score": 9}}))
    assert "--better higher" in cli("import", "r.json", "--out", "o", code=1).err
    for better, winner in (("higher", 64), ("lower", 32)):
        cli("import", "r.json", "--out", "o", "--better", better)
        assert winners(cli) == [winner]


def test_a_cache_that_lacks_its_objective_is_ranked_by_time_and_says_so(cli):
    write(tuned("GFLOP/s", {32: {"time": 2}, 64: {"time": 1}}))
    assert "ranked by time" in cli("import", "r.json", "--out", "o").err
    assert winners(cli) == [64]


def test_files_that_were_not_tuned_alike_are_all_ranked_by_time(cli):
    cli("import", FILES / "kt-objective.json", "--out", "o")
    other = write(tuned("time", {8: {"time": 1}}))
    assert "not tuned alike" in cli("import", other, "--out", "o").err
    assert sorted(winners(cli)) == [8, 32]
