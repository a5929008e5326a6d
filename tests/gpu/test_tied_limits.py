"""Where several limits hold occupancy down at once, all are named and the advice eases them all."""

from pathlib import Path

import pytest

import sweeper

TWO_LIMITS = Path(__file__).parents[1] / "fixtures" / "ncu-two-limits.csv"
# Two blocks of 256 threads share sm_90's 65,536 registers and 228 KiB, of which 1 KiB is reserved for each.
BOTH = f"at most {65536 // 512} registers together with at most {113 * 1024:,} bytes of shared memory gives 25%"


def explained(cli, changes):
    """Import the log with some of its text replaced, and return what `explain` says of it."""
    log = TWO_LIMITS.read_text()
    for old, new in changes.items():
        assert old in log
        log = log.replace(old, new)
    Path("log.csv").write_text(log)
    cli("import", "log.csv", "--out", "o")
    return cli("explain", "o").out


def test_the_calculator_names_both_limits_and_a_step_that_eases_both(cli):
    words = ("--arch", "sm_90", "--threads", 256, "--registers", 200, "--shared", 190000, "--format", "json")
    answer = cli("occupancy", *words).json()
    assert (answer["blocks_per_sm"], answer["limiter"], answer["next_step"]) == (1, "registers+shared_memory", BOTH)


@pytest.mark.parametrize(
    ("case", "limiter"),
    [(("sm_80", 64, 16), "warps+blocks"), (("sm_80", 256, 32), "warps+registers"), (("sm_80", 256, 16), "warps")],
)
def test_any_limits_may_tie(case, limiter):
    assert sweeper.theoretical_occupancy(*case).limiter == limiter


def test_a_profilers_tie_is_told_whole_and_no_advice_is_for_one_limit_alone(cli):
    for text in (explained(cli, {}), cli("show", "o").out):
        assert f"by registers and by shared memory, to 1 block each; {BOTH}" in text
        assert "registers or less shared memory" not in text


def test_a_tie_with_the_drivers_carve_out_is_not_eased_by_registers_alone(cli):
    text = explained(cli, {'"190000"': '"20000"', '"233472"': '"32768"'})
    assert "with a larger carve-out of shared memory as well, at most 128 registers" in text


def test_barriers_are_named_where_they_tie_and_no_step_ignores_them(cli):
    text = explained(cli, {'"Block Limit SM","block","32"': '"Block Limit Barriers","block","1"'})
    assert "by registers and by shared memory and by its barriers, to 1 block each." in text
