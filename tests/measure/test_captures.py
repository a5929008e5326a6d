"""What a program prints: how it is read, kept, and read again."""

import pytest

import sweeper
from sweeper.measure.observers.kept_output import STORED_BYTES


def column(name, store="outputs/app"):
    return sweeper.table(store)[name].tolist()


@pytest.mark.parametrize(
    ("printed", "values"),
    [
        ("1,234 0,987 12,5", [1.234, 0.987, 12.5]),
        ("1.234 0,987 1.234.567", [1234, 0.987, 1234567]),
        ("1,234 987 1,234,567", [1234, 987, 1234567]),
        ("1.234 987 2.5", [1.234, 987, 2.5]),
    ],
)
def test_a_separator_is_read_as_the_programs_other_numbers_show(cli, program, launches, printed, values):
    app = program(f"n=$1; set -- {printed}; shift $n; echo t=$1")
    words = ("run", "params.n=0,1,2", "capture.t=t=(.*)", "repeats=2", "--", app, "{n}")
    assert "To settle it" not in cli(*words).err
    cli(*words)
    assert column("t") == values
    assert len(launches()) == 6


def test_a_point_that_failed_a_check_by_a_misread_number_is_taken_up_again(cli, program):
    app = program("[ $1 = 0 ] && echo t=1,234 || echo t=2,5")
    printed = cli("run", "params.n=0,1", "capture.t=t=(.*)", "check=t<9", "objective=t", "repeats=3", "--", app, "{n}")
    assert "Best on cpu: n=0" in printed.out
    assert column("repeats") == [3, 3]


@pytest.mark.needs_no_kernel
def test_a_comma_that_nothing_settles_is_told_and_can_be_settled_with_no_launch(cli, program, launches):
    words = ("capture.t=t=(.*)", "--", program("echo t=1,234"))
    assert "capture.t.decimal=comma" in cli("run", *words).err
    assert column("t") == [1234]
    cli("run", "capture.t.decimal=comma", *words)
    assert column("t") == [1.234]
    assert len(launches()) == 1


@pytest.mark.parametrize(
    ("take", "value"),
    [
        ("last", 1e-3),
        ("first", 1.54e-3),
        ("min", 768e-6),
        ("max", 2),
        ("sum", 2.003308),
        ("mean", 0.500827),
        ("text", "1ms"),
    ],
)
@pytest.mark.needs_no_kernel
def test_a_capture_takes_one_of_its_matches_or_all_in_base_units(cli, program, take, value):
    app = program("for t in '1.54 ms' '768 us' '2 seconds' 1ms; do echo \"lat: $t\"; done")
    cli("run", f"capture.lat={{pattern: 'lat: (.*)', take: {take}}}", "--", app)
    assert column("lat") == [pytest.approx(value)]
    assert sweeper.load("outputs/app").query("metric == 'lat'")["unit"].item() == ("" if take == "text" else "s")


@pytest.mark.parametrize(
    ("printed", "value"), [("1.2 TFLOP/s", 1.2e12), ("3 GiB/s", 3 * 2**30), ("8 Gb/s", 1e9), ("1.D-6", 1e-6), ("5.", 5)]
)
def test_units_and_spellings(cli, program, printed, value):
    cli("run", "capture.v=v=(.*)", "--", program(f"echo v={printed}"))
    assert column("v") == [value]


@pytest.mark.needs_no_kernel
def test_an_unknown_unit_is_never_dropped(cli, program):
    assert "'3 Mpx', not a finite number" in cli("run", "capture.v=v=(.*)", "--", program("echo v=3 Mpx")).out


@pytest.mark.needs_no_kernel
def test_a_sum_counts_each_match_once_however_long_the_output(cli, program):
    cli("run", "capture.v={pattern: 'v=(.*)', take: sum}", "--", program("yes v=1 | head -700000"))
    assert column("v") == [700_000]


def test_a_capture_that_is_added_or_corrected_costs_no_launch(cli, program, launches, machine):
    machine()
    app = "--", program("echo KERNEL k $1; echo a=$1 b=$(($1 * 10)); [ $1 != 3 ]"), "{n}"
    cli("run", "params.n=1,2,3", "repeats=2", *app, code=1)
    before = sweeper.table("outputs/app")
    launches()
    for words, values, statuses in [
        (["capture.v=a=(.)"], [1, 2], ["ok", "ok", "failed"]),
        (["capture.v=b=(.*)", "check=v<15"], [10, 20], ["ok", "wrong", "failed"]),
        (["capture.v=b=(.*)"], [10, 20], ["ok", "ok", "failed"]),
    ]:
        cli("run", "params.n=1,2,3", "repeats=2", *words, *app, code=1)
        assert column("v")[:2] == values
        assert column("status") == statuses
        assert launches() == []
    assert sweeper.table("outputs/app").drop(columns="v").equals(before)


@pytest.mark.parametrize(("take", "value", "launched"), [("first", 1, 0), ("last", 99_999, 0), ("mean", 50_000, 1)])
@pytest.mark.needs_no_kernel
def test_an_output_past_the_cap_is_launched_again_only_if_its_middle_matters(
    cli, program, launches, take, value, launched
):
    app = program("seq 99999")
    cli("run", "--", app)
    launches()
    cli("run", f"capture.v={{pattern: '^[0-9]+$', take: {take}}}", "--", app)
    assert column("v") == [value]
    assert len(launches()) == launched
    printed = cli("output", "outputs/app").out
    assert len(printed) < 2.01 * STORED_BYTES
    assert "bytes left out" in printed
    assert printed.endswith("99999\n")
