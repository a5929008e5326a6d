"""A function whose kernel needs more than the GPU has is invalid, and no failure."""

from pathlib import Path

import pytest

import sweeper

# The class is named and worded as in triton/runtime/errors.py. tests/jit/ raises the real one.
BENCH = """
class OutOfResources(Exception):
    pass

WORDS = "out of resource: shared memory, Required: 147456, Hardware limit: 101376. Reducing block sizes may help."

def launch():
    raise OutOfResources(WORDS)

def fall_back():
    raise ValueError("a mistake of the user's own")

def bench(way):
    open("calls", "a").write("x")
    if way == "fits":
        print("KERNEL k 100")
        return
    if way == "quoted":
        raise RuntimeError(f"No valid triton configs. OutOfResources: {WORDS}")
    try:
        launch()
    except OutOfResources as error:
        if way == "cause":
            raise RuntimeError("no launch") from error
        if way == "context":
            raise RuntimeError("no launch")
        if way == "fallback":
            fall_back()
        if way == "slip":
            1 / 0
        raise
"""


@pytest.mark.parametrize("has_profiler", [False, True])
def test_a_kernel_that_does_not_fit_is_invalid_however_it_is_wrapped(cli, machine, has_profiler):
    if has_profiler:
        machine()
    Path("bench.py").write_text(BENCH)
    words = ("run", "function=bench.py:bench", "params.way=bare,cause,context,quoted,fits", "passes=[summary]")
    cli(*words, "--out", "o")
    table = sweeper.table("o").set_index("way")
    assert table.loc["fits", "status"] == "ok"
    unfit = table.drop("fits")
    assert unfit["status"].tolist() == ["invalid"] * 4
    assert unfit["message"].str.contains("Required: 147456, Hardware limit: 101376").all()

    calls = Path("calls").read_text()
    cli(*words, "retry=true", "invalid_if=never", "--out", "o")
    assert Path("calls").read_text() == calls
    assert sweeper.table("o")["status"].tolist().count("invalid") == 4


def test_a_mistake_in_the_handler_of_that_error_is_still_a_failure(cli):
    Path("bench.py").write_text(BENCH)
    cli("run", "function=bench.py:bench", "params.way=fallback,slip", "ignore=[calls]", "--out", "o", code=1)
    assert sweeper.table("o")["status"].tolist() == ["failed", "failed"]
