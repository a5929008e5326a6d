"""The table shows the kernels that ran or were asked for, although the static pass stores all that were compiled."""

from pathlib import Path

import pytest

import sweeper

pytestmark = pytest.mark.slow

SOURCE = """
#include <cstdio>
#include <cstdlib>
template <int N> __global__ void sum(float* x) { __shared__ float s[N]; s[threadIdx.x] = *x; *x = s[1]; }
template <int N> __global__ void scan(float* x) { *x += N; }
template <int N> void all() { sum<N><<<1, 1>>>(0); scan<N><<<1, 1>>>(0); if constexpr (N > 2) all<N / 2>(); }
int main(int count, char** words) {
    if (count > 2) all<64>();
    int n = atoi(words[1]);
    printf("KERNEL _Z3sumILi%dEEvPf 100\\n", n);
    return n == 64;
}
"""
COMPILED = 12


@pytest.fixture
def run(real, cli):
    """Return a function that sweeps the program, and gives the names of each point's rows."""
    real("nvcc")
    Path("k.cu").write_text(SOURCE)
    Path("c.yaml").write_text('build: nvcc k.cu -o {binary}\ncommand: "{binary} {n}"\nparams: {n: [16, 64]}')

    def sweep(*words, code=1):
        sweep.messages = cli("run", "c.yaml", "--out", "o", *words, code=code).err
        return sweeper.table("o").groupby("n")["name"].agg(sorted).to_dict()

    return sweep


def test_a_failed_point_shows_the_kernels_that_ran_at_the_others(run, machine, cli):
    machine()
    assert run() == {16: ["void sum<16>(float*)"], 64: ["void sum<16>(float*)"]}
    assert len(cli("show", "o", "--kind", "kernel", "--format", "json").json()) == 2 * COMPILED


def test_with_no_profiler_a_point_shows_its_program_or_what_was_asked_for(run, cli):
    assert run() == {16: ["c"], 64: ["c"]}
    assert f"The program has {COMPILED} kernels" in run.messages
    assert list(sweeper.table("o")["status"]) == ["ok", "failed"]
    assert len(cli("show", "o", "--kind", "kernel", "--format", "json").json()) == 2 * COMPILED

    assert run("kernels.full=sum<{n}>") == {16: ["void sum<16>(float*)"], 64: ["void sum<64>(float*)"]}
    assert len(run("kernels=sum|scan")[16]) == COMPILED
    assert run("geometry.scan.block=n")[16] == sorted(f"void scan<{2**power}>(float*)" for power in range(1, 7))


def test_all_are_shown_where_the_compilers_figures_are_the_answer(run):
    assert len(run("passes=static", code=0)[16]) == COMPILED
    assert len(run("objective=registers")[16]) == COMPILED


def test_a_kernel_that_is_not_shown_can_be_asked_for_and_is_never_called_unmeasured(run, cli):
    run()
    rows = cli("show", "o", "--kernel", "sum<32>", "--format", "json").json()
    assert [(row["n"], row["static_shared_memory"]) for row in rows] == [(16, 128), (64, 128)]

    columns = cli("show", "o", "--columns", "n,registers").out
    assert "--kernel REGEX" in columns
    assert "not measured" not in columns
    assert "--kernel REGEX" in cli("show", "o", "--pivot", "n,device", "--metric", "registers", code=2).err
    assert "No profiler has told which of the program's kernels ran." in cli("explain", "o").out
