"""These tests explain made-up details pages, whose right causes follow from the figures that they are given."""

import re
from pathlib import Path

import pytest

import sweeper

RULE = "    " + "-" * 44 + " " + "-" * 11 + " " + "-" * 12
UNITS = {"Duration": "us", "Elapsed Cycles": "cycle", "SM Active Cycles": "cycle", "Executed Instructions": "inst"}
PLAIN_NUMBERS = ("Waves Per SM", "Avg. Active Threads Per Warp", "Avg. Not Predicated Off Threads Per Warp")
SOUND = {
    "Duration": 100,
    "Memory Throughput": 30,
    "DRAM Throughput": 20,
    "Compute (SM) Throughput": 25,
    "Elapsed Cycles": 1000,
    "SM Active Cycles": 1000,
    "Waves Per SM": 40,
    "Achieved Occupancy": 90,
    "Theoretical Occupancy": 100,
}
AT_DRAM_PEAK = {"Memory Throughput": 90, "DRAM Throughput": 90, "L1/TEX Cache Throughput": 30}
AT_L1_PEAK = {"Memory Throughput": 90, "L1/TEX Cache Throughput": 90}


def uncoalesced(percent):
    return f"This kernel has uncoalesced global accesses resulting in a total of 9 excessive sectors ({percent}% of 9)."


def conflicts(percent):
    return f"This kernel has uncoalesced shared accesses resulting in a total of 9 excessive wavefronts ({percent}% )."


def stalled(waiting, percent):
    return f"Each warp spends 9 cycles being stalled {waiting}. This stall type represents about {percent}% of all."


def call(figures=None, *advice, name="k", grid="999, 1, 1", block="256, 1, 1"):
    """Return one call of a kernel as ncu prints it. It is sound but for these figures."""
    lines = [f"  {name}(int) ({grid})x({block}), Context 1, Stream 7, Device 0, CC 8.6", "    Section: All", RULE]
    for label, value in (SOUND | (figures or {})).items():
        unit = UNITS.get(label, "" if label in PLAIN_NUMBERS else "%")
        lines.append(f"    {label:<44} {unit:>11} {value:>12}")
    lines.append(RULE)
    for text in advice:
        lines += ["", f"    OPT   Est. Speedup: 20% {text}"]
    return "\n".join([*lines, "", ""])


@pytest.fixture
def store(cli):
    """Give a function that imports a page for each value of the parameter `file`."""

    def make(**pages):
        for name, page in pages.items():
            Path(f"{name}.txt").write_text(f"[1] app@127.0.0.1\n{page}")
        cli("import", *(f"{name}.txt" for name in pages), "--out", "o")
        return "o"

    return make


def causes(record):
    return [cause["cause"] for cause in record["causes"]]


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        # Only the load/store pipe is counted both as memory and as compute, so the two figures are then equal.
        (call({"Memory Throughput": 82, "Compute (SM) Throughput": 82}), ["load_store_pipe"]),
        (call({"Memory Throughput": 82, "Compute (SM) Throughput": 70}), ["cache_bandwidth"]),
        (call({"Memory Throughput": 70, "Compute (SM) Throughput": 82}), ["compute"]),
        (call({"Compute (SM) Throughput": 80}, "Tensor is the highest-utilized pipeline (80.0%) by far."), ["tensor"]),
        (
            call(
                {"Compute (SM) Throughput": 80},
                "Shared is the highest-utilized pipeline (80.0%). It's dominated by its FP64 sub-pipeline.",
            ),
            ["fp64"],
        ),
        (
            call(
                {"Compute (SM) Throughput": 48},
                "Tensor is the highest-utilized pipeline (48.0%) by far.",
                stalled("waiting for the execution pipe to be available", 70),
            ),
            ["tensor"],
        ),
        (call({}, stalled("waiting to be selected to fetch an instruction", 50)), ["issue_stalls"]),
        (
            call(AT_L1_PEAK, "This workload accesses local memory, accounting for 95.00% of all sectors."),
            ["local_memory"],
        ),
        # Sectors that are not needed cost DRAM nothing if L1 keeps them for the next access.
        (call(AT_DRAM_PEAK | {"L1/TEX Hit Rate": 75, "DRAM Throughput": 92}, uncoalesced(75)), ["dram_bandwidth"]),
        (call(AT_DRAM_PEAK | {"L1/TEX Hit Rate": 0}, uncoalesced(75)), ["uncoalesced", "dram_bandwidth"]),
    ],
)
def test_a_page_gets_just_the_causes_that_its_figures_show(store, page, expected):
    (record,) = sweeper.explain(store(a=page))
    assert causes(record) == expected


def test_the_busiest_unit_and_the_top_stall_are_told_where_no_cause_is(cli, store):
    page = call({"Memory Throughput": 58, "DRAM Throughput": 58}, stalled("waiting for the micro scheduler", 55))
    text = " ".join(cli("explain", store(a=page)).out.split())
    assert "Its busiest unit is DRAM, at 58% of its peak" in text
    assert "Its top stall is not_selected" in text
    assert " 1. " not in text


@pytest.mark.parametrize("short_grid", ["1, 1, 1", "999, 1, 1"])
@pytest.mark.parametrize("long_is_first", [True, False])
def test_a_long_launch_does_not_get_the_advice_of_a_short_one(store, short_grid, long_is_first):
    counted = {"Branch Efficiency": 100}
    short = call(counted | {"Duration": 5}, uncoalesced(87), conflicts(30), grid=short_grid)
    long = call(counted | AT_L1_PEAK | {"Duration": 52000}, conflicts(90))
    (record,) = sweeper.explain(store(a=long + short * 3 if long_is_first else short * 3 + long))
    assert causes(record) == ["bank_conflicts"]
    assert "90% of its transactions" in record["causes"][0]["says"]
    assert [rule["text"] for rule in record["profilers_advice"]] == [conflicts(90)]


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (
            call({"Waves Per SM": 1}, grid="160, 1, 1") + call({"Waves Per SM": 2, "Duration": 110}, grid="320, 1, 1"),
            [],
        ),
        (call({"Waves Per SM": 0.01, "Duration": 900}, grid="1, 1, 1") + call(), ["small_grid"]),
        (call() + call(block="128, 1, 1"), []),
    ],
    ids=["whole waves", "a long small grid", "whole warps"],
)
def test_a_kernel_with_several_shapes_gets_the_causes_of_one_and_not_of_their_average(store, page, expected):
    (record,) = sweeper.explain(store(a=page))
    assert causes(record) == expected
    assert record["remarks"] == []
    assert record["main_shape"]["share"] >= 0.5


def test_the_sms_are_not_called_compute_bound_where_it_could_be_their_load_store_pipe(store):
    page = call({"Compute (SM) Throughput": 82, "DRAM Throughput": 2})
    (record,) = sweeper.explain(store(a=re.sub(".*Memory Throughput.*\n", "", page)))
    assert causes(record) == []
    assert "compute" in record["not_shown"]


def test_the_counters_of_a_slow_launch_do_not_bear_out_its_own_time(cli, store):
    steady = call({"Executed Instructions": 500})
    slow = call({"Executed Instructions": 500, "Duration": 128, "Elapsed Cycles": 1280})
    assert "times slower" not in cli("explain", store(a=steady, b=slow), "--parameters").out


def test_an_older_wording_of_waste_is_not_taken_for_none(store):
    page = call({"Branch Efficiency": 100}, "Uncoalesced global access, expected 8 sectors, got 64 (8.00x) at PC 0x1")
    (record,) = sweeper.explain(store(a=page))
    assert "uncoalesced" in record["not_shown"]
    assert "bank_conflicts" not in record["not_shown"]


@pytest.mark.parametrize(("block", "is_told_to_pad"), [("256, 1, 1", False), ("32, 8, 1", True)])
def test_only_a_kernel_with_rows_is_told_to_pad_them(store, block, is_told_to_pad):
    (record,) = sweeper.explain(store(a=call(AT_L1_PEAK, conflicts(90), block=block)))
    assert ("Pad" in record["causes"][0]["advice"]) == is_told_to_pad


@pytest.mark.parametrize(
    ("figures", "advice", "shared"),
    [
        (AT_L1_PEAK, [uncoalesced(75)], "uncoalesced"),
        ({"Waves Per SM": 1.1, "SM Active Cycles": 600}, [], "tail"),
        (AT_DRAM_PEAK, [], "dram_bandwidth"),
    ],
)
def test_a_pair_does_not_blame_what_both_kernels_have(cli, store, figures, advice, shared):
    store(fast=call(figures, *advice), slow=call(figures | {"Duration": 300}, *advice))
    (pair,) = sweeper.explain("o", "best", "worst")
    assert shared in pair["shared_causes"]
    assert set(causes(pair)) <= {"more_work"}
    assert not re.search(r"\((\S+) against \1\)", " ".join(cli("explain", "o", "best", "worst").out.split()))


def test_a_pair_blames_a_cause_that_both_have_if_the_slower_has_more_of_it(store):
    store(fast=call(AT_L1_PEAK, conflicts(50)), slow=call(AT_L1_PEAK | {"Duration": 800}, conflicts(94)))
    (pair,) = sweeper.explain("o", "best", "worst")
    assert causes(pair)[0] == "bank_conflicts"


def test_every_figure_of_a_pair_is_the_worse_points_against_the_better(cli, store):
    store(
        good=call({"Duration": 100}, name="main") + call(AT_L1_PEAK | {"Duration": 200}, conflicts(90), name="side"),
        bad=call(AT_L1_PEAK | {"Duration": 900}, uncoalesced(80), name="main") + call({"Duration": 100}, name="side"),
    )
    text = cli("explain", "o", "best", "worst").out
    assert text == cli("explain", "o", "worst", "best").out
    assert "uncoalesced:" in text
    assert "bank_conflicts" not in text
    assert "It is the faster at file=bad" in text
