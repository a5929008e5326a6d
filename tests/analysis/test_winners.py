"""These test several objectives, energy, the exports of `best`, and a search that starts from another store."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sweeper
from benchmarks.guided import TILES, front_missed
from sweeper.space.pareto import on_front


def test_the_front_is_what_no_other_point_beats():
    costs = np.random.default_rng(0).integers(0, 12, (300, 3)).astype(float)
    costs[5] = [-1, -1, np.nan]
    sound = costs[np.isfinite(costs).all(axis=1)]

    def is_on_front(point):
        is_beaten = ((sound <= point).all(axis=1) & (sound < point).any(axis=1)).any()
        return not is_beaten and not np.isnan(point).any()

    assert on_front(costs).tolist() == [is_on_front(point) for point in costs]


def test_two_objectives_give_a_front_for_each_problem(cli, program):
    app = program("echo cost=$(($1 * $2)) gain=$(($2 == 3 ? 1 : $2))")
    words = ("params.n=1,2", "params.t=1,2,3,4", "per=n", r"capture.cost=cost=(\d+)", r"capture.gain=gain=(\d+)")
    printed = cli("run", *words, "objective=cost,gain", "maximize=[gain]", "--out", "o", "--", app, "{n}", "{t}").out
    assert "The Pareto front for n=2 on cpu" in printed
    assert "t=4: cost 8, gain 4" in printed
    assert sweeper.table("o")["pareto"].tolist() == [True, True, False, True] * 2
    front = [(best["n"], best["t"], best["cost"], best["gain"]) for best in sweeper.best("o")]
    assert front == [(n, t, n * t, t) for n in (1, 2) for t in (1, 2, 4)]
    assert "not an objective" in cli("plan", *words, "objective=cost", "maximize=[gain]", "--", app, code=2).err


def test_a_search_looks_for_the_whole_front(cli):
    def costs(x, y):
        return {"a": 1 + x + 3 * abs(y - 11), "b": 10 - x + 3 * abs(y - 11)}

    def points_of_the_front_tried(strategy):
        campaign = {"function": costs, "params": {"x": range(8), "y": range(30)}, "objective": ["a", "b"]}
        table = sweeper.run(campaign | {"search": {"budget": 40, "strategy": strategy}}, out=strategy)
        return (table["y"] == 11).sum()

    assert points_of_the_front_tried("model") >= 6
    assert points_of_the_front_tried("random") <= 3


def test_energy_is_read_without_a_profiler_and_a_short_launch_gets_none(cli, program, machine):
    calls = machine(watts=200)
    app = program("sleep $1; echo KERNEL k 5")
    printed = cli("run", "params.s=0,1.2", "observe=energy", "objective=duration,energy", "--", app, "{s}").out
    short, long = sweeper.table("outputs/app").to_dict("records")
    assert np.isnan(short["energy"])
    assert "too short" in short["message"]
    assert "no_energy" in printed
    assert (long["power"], long["energy"] / long["wall_time"]) == pytest.approx((200, 200), rel=0.1)
    assert (long["sm_clock"], long["temperature"], long["pareto"], short["pareto"]) == (1e9, 61, True, False)
    assert set(sweeper.load("outputs/app").query("metric == 'energy'")["pass_name"]) == {"plain"}
    assert calls()
    assert "Add that" in cli("plan", "objective=energy", "--", app, code=2).err


def test_a_functions_energy_is_that_of_its_region_and_an_old_gpu_has_none(machine):
    def work():
        import time

        time.sleep(1)
        with sweeper.region():
            time.sleep(1.2)

    campaign = {"function": work, "observe": ["energy"], "profiler": "none"}
    machine(watts=100)
    assert sweeper.run(campaign, out="new")["energy"][0] == pytest.approx(120, rel=0.2)
    machine()
    assert "no energy counter" in sweeper.run(campaign, out="old")["message"][0]


AWKWARD = 'a "b" \\ ??/ \u00e9 $(x) \'\n*/'


@pytest.fixture
def tuned(program, machine):
    """Make a store with winners on two GPUs, whose parameters have names and values that are awkward to export."""
    app = program("echo KERNEL k $((1 + ($1 / 100 + ARCH - $2) * ($1 / 100 + ARCH - $2)))")
    params = {
        "BLOCK_SIZE": [100, 400],
        "class": [1, 2, 4, 5],
        "arch": [AWKWARD],
        "gr\u00f6\u00dfe": 0.5,
        "default": True,
    }
    for name, cc in (("Old", [7, 0]), ("New", [8, 6])):
        machine([{"name": name, "cc": cc}], tools=["nsys"])
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("ARCH", str(cc[0] - 7))
            command = [app, "{BLOCK_SIZE}", "{class}"]
            per = ["BLOCK_SIZE", "arch"]
            sweeper.run({"command": command, "params": params, "per": per, "passes": "summary"}, out="o")


def test_the_header_compiles_and_finds_the_nearest_winner(cli, tuned, real):
    header = cli("best", "o", "--format", "header").out
    Path("best.h").write_text(header)
    assert all(best["run_id"] in header for best in sweeper.best("o"))
    Path("main.cpp").write_text("""
#include <cstdio>
#define BLOCK_SIZE 3
#include "best.h"
using namespace app_best;
static_assert(lookup(86, 90, configs[0].param_arch)->class_ == 2 && !lookup(86, 90, "other"), "at compile time");
int main(int, char** argv) {
    const int asked[][2] = {{70, 100}, {70, 190}, {70, 210}, {75, 9999}, {60, 1}, {86, 400}, {120, 400}};
    for (auto& pair : asked) std::printf("%lld ", lookup(pair[0], pair[1], argv[1])->class_);
    std::printf("%g %d", configs[0].gruf6udfe, configs[0].default_);
}""")
    subprocess.run([real("c++"), "-std=c++14", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "main.cpp"], check=True)
    assert subprocess.check_output(["./a.out", AWKWARD], text=True) == "1 1 4 4 1 5 5 0.5 1"


def test_the_variables_keep_text_as_text(cli, tuned):
    def sourced(*words, names):
        Path("best.env").write_text(cli("best", "o", "--format", "env", *words).out)
        return subprocess.check_output(["sh", "-c", f'. ./best.env; printf %s "{names}"'], text=True)

    one = ("--where", "BLOCK_SIZE=400", "--where", "device=New")
    assert sourced(*one, names="$BEST_CLASS $BEST_PARAM_ARCH $BEST_DEFAULT") == f"5 {AWKWARD} true"
    assert sourced("--name", "t", names="$T_COUNT $T_1_BLOCK_SIZE") == "4 100"


def test_a_store_with_no_sound_point_has_no_best(cli):
    cli("run", "--", "false", code=1)
    assert "has no sound point" in cli("best", "outputs/false", "--format", "header", code=2).err


def test_a_search_starts_from_what_another_store_found(cli, program, launches):
    cache = {f"{x},{y}": {"x": x, "y": y, "time": 1.0 + abs(x - 20) + abs(y - 5)} for x in range(30) for y in range(30)}
    head = {"device_name": "Sibling", "kernel_name": "k", "problem_size": 8, "tune_params_keys": ["x", "y"]}
    Path("cache.json").write_text(json.dumps(head | {"cache": cache}))
    cli("import", "cache.json", "--out", "2024")
    app = program("echo c=$((1 + ($1 - 21) * ($1 - 21) + ($2 - 5) * ($2 - 5)))")
    words = ("run", "params.x=range(30)", "params.y=range(30)", "capture.c=c=(.*)", "objective=c", "search.budget=16")
    assert "x=21 y=5, with c 1" in cli(*words, "search.from=2024", "--", app, "{x}", "{y}").out
    first, *next_best = launches()[:4]
    assert first == "20 5"
    assert set(next_best) < {"19 5", "21 5", "20 4", "20 6"}
    assert "absent does not exist" in cli(*words, "search.from=absent", "--", app, code=2).err


def test_on_a_recorded_space_the_search_finds_more_of_the_front_than_chance(corpus):
    frame = pd.read_csv(corpus / "spaces/pnpoly_rtx3060laptop.csv.gz")

    def missed_by(strategy):
        return np.median([front_missed(frame, TILES["pnpoly"], strategy, seed) for seed in range(3)])

    assert missed_by("model") < missed_by("random") / 3
