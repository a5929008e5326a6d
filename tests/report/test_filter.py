"""These tests check that the page's filter and --where select the same rows, and give the same hints."""

import json
import random
from pathlib import Path

import pytest

from sweeper.analysis.table.operands import operands_of
from sweeper.analysis.table.selection import select
from sweeper.errors import SweeperError
from sweeper.explainer import kernels_of
from sweeper.store.folder import Store

ROWS_THAT_PASS = """(source) => {
  try {
    return ROWS.filter(filterFor(source, COLUMNS).passes);
  } catch (error) {
    if (error instanceof SyntaxError) return "refused";
    throw error;
  }
}"""


@pytest.fixture
def store(cli, program, machine):
    """Give a store with every kind of column, of which some share a name. One of its points fails."""
    machine()
    app = program(
        "[ $1$2 != 32 ] || exit 1\n"
        "echo KERNEL main $(($1 * 1000003 / 7)) dram__throughput.avg.pct_of_peak_sustained_elapsed=${1}5\n"
        "echo KERNEL side $(($2 * 50000))\n"
        "echo memory=$((12345678901 - $1 + $2)) error=0.1234567$1$2"
    )
    campaign = {
        "command": f"{app} {{n}} {{s}} {{fast}} {{shape}} {{total}}",
        "params": {"n": [1, 2, 3], "s": [1, 2], "fast": [True, False], "shape": ["wide"], "total": [0.5]},
        "derive": {"is_odd": "n % 2 == 1", "rate": "n / duration", "never": "n / 0 + duration"},
        "capture": {"memory": r"memory=(\d+)", "error": r"error=(\S+)"},
        "objective": ["duration", "memory"],
        "baseline": {"n": 2},
        "metrics": ["dram_utilization"],
    }
    Path("c.yaml").write_text(json.dumps(campaign))
    cli("run", "c.yaml", code=1)
    return "outputs/c"


def rows_by_where(table, condition):
    try:
        return table.frame.index.get_indexer(select(table, [condition]).frame.index).tolist()
    except SweeperError:
        return "refused"


def comparisons_of(table):
    """Return conditions that set every column against its own values, against a value of another type, and alone."""
    conditions = []
    for name, operand in operands_of(table).items():
        if not name.isidentifier():
            continue
        values = operand.comparable_values.dropna().drop_duplicates().tolist()[:2]
        conditions += [f"{name} {sign} {value!r}" for value in values for sign in ("==", "!=", ">")]
        conditions += [f"{name} > 0", f"{name} == 'true'", f"{name}=true", f"{name} == False", f"not {name}"]
    return conditions


@pytest.mark.slow
def test_the_filter_and_where_agree_on_every_column_and_on_combinations(report, store):
    page = report(store)
    table = kernels_of(Store(Path(store))).table
    simple = comparisons_of(table)
    simple += ["pareto", "is_odd", "share > 60%", "dram_utilization > 20%", "status != ok", "name = side", "s=2"]
    simple += ["(n and s) + 1 == 2", "n & 1", "memory > 12_345_678_900", "n == 0x2", "min(n) > 1", "total < 1 ms"]
    choose = random.Random(0).choice
    combined = [choose(simple) + choose([" and ", " or ", " ", " and not "]) + choose(simple) for _ in range(300)]
    combined = [condition for condition in combined if "<" in condition or ">" in condition or "=" in condition]

    outcomes = set()
    for condition in [*simple, *combined]:
        rows = rows_by_where(table, condition)
        assert page.evaluate(ROWS_THAT_PASS, condition) == rows, condition
        outcomes.add(str(rows))
    assert len(outcomes) > 30


@pytest.mark.slow
def test_the_filter_and_where_agree_on_every_column_of_a_real_report(cli, report, ncu_home):
    cli("import", *ncu_home.glob("extras/samples/i*/*.ncu-rep"), "--out", "o")
    page = report("o")
    table = kernels_of(Store(Path("o"))).table
    for condition in random.Random(0).sample(comparisons_of(table), 150):
        assert page.evaluate(ROWS_THAT_PASS, condition) == rows_by_where(table, condition), condition


@pytest.mark.slow
def test_the_filter_and_where_agree_on_the_cause_and_the_limiter(cli, report, ncu_home):
    cli("import", *ncu_home.glob("extras/samples/*/*.ncu-rep"), "--out", "o")
    page = report("o")
    for condition in ("held_back_by == bank_conflicts", "limiter != warps"):
        count = len(selected(cli, "o", condition))
        page.fill("#filter", condition)
        assert 0 < count < 6
        assert page.inner_text("#count") == f"{count} of {count} rows"


def selected(cli, store, condition):
    return cli("show", store, "--where", condition, "--format", "json").json()


def test_where_takes_bare_words_conditions_side_by_side_and_each_percentage_in_its_own_sense(cli, store):
    assert {(row["n"], row["s"]) for row in selected(cli, store, "status != ok and n > 1")} == {(3, 2)}
    assert {(row["n"], row["s"], row["name"]) for row in selected(cli, store, "n=1 s=2 name=side")} == {(1, 2, "side")}
    rows = selected(cli, store, "share > 80% and dram_utilization > 30%")
    assert {(row["n"], row["s"], row["name"]) for row in rows} == {(3, 1, "main")}


HINTS = {
    "share > 80": "share is a fraction, so 80 means 8000%. Did you mean 80%?",
    "n > 1 and 80 > share": "share is a fraction, so 80 means 8000%. Did you mean 80%?",
    "duration > 60": "With no unit, duration is compared with 60 s. Did you mean 60 us?",
    "duration < 60": None,
    "share > 99%": None,
    "share > 0.99": None,
    "100 * share > 80": None,
    "dram_utilization > 80": None,
}


def test_where_says_when_a_number_seems_to_lack_its_unit(cli, store):
    for condition, hint in HINTS.items():
        warnings = cli("show", store, "--where", condition, "--format", "csv").err
        assert hint in warnings if hint else "Did you mean" not in warnings, condition


@pytest.mark.slow
def test_the_filter_says_when_a_number_seems_to_lack_its_unit(report, store):
    page = report(store)
    for condition, hint in HINTS.items():
        page.fill("#filter", condition)
        assert page.inner_text("#count").endswith(hint or " rows"), condition
