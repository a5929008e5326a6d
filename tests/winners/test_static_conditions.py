"""A condition under `where` may name a static figure. A point that fails it is built, and never launched."""

import subprocess
from pathlib import Path

import pytest

import sweeper

# On sm_80, an SM holds 32 blocks and 2,048 threads, so blocks of up to 32 threads reach an occupancy of one half.
KERNEL = """__global__ void fill(float* out) {
    __shared__ float part[1024];
    part[threadIdx.x] = 1;
    *out = part[*(int*)out];
}
int main() {}
"""
# Two blocks of 1,024 threads leave each thread 32 registers, which cannot hold its 40 sums.
SPILLING = """__global__ void __launch_bounds__(1024, BLOCKS) add(float* out, int n) {
    float sums[40] = {};
    for (int i = 0; i < n; ++i)
#pragma unroll
        for (int k = 0; k < 40; ++k) sums[k] += out[i * 40 + k] * sums[(k + 1) % 40];
#pragma unroll
    for (int k = 0; k < 40; ++k) out[k] = sums[k];
}
int main() {}
"""


@pytest.fixture(scope="module")
def compiled(real, tmp_path_factory):
    """Return a program with one kernel, which has 4,096 bytes of shared memory."""
    folder = tmp_path_factory.mktemp("compiled")
    (folder / "fill.cu").write_text(KERNEL)
    real("cuobjdump")
    subprocess.run([real("nvcc"), "-arch=sm_80", "fill.cu", "-o", "fill"], cwd=folder, check=True)
    return folder / "fill"


@pytest.fixture
def run(program, compiled):
    """Return a function that runs that program behind a script which notes the launch, and gives the statuses."""

    def run_with(*words, threads=(32, 64, 128)):
        campaign = {
            "prefix": f"{program('echo cost=$1')} {{threads}}",
            "command": [str(compiled)],
            "params": {"threads": list(threads)},
            "geometry": {"block": "threads"},
            "capture": {"cost": r"cost=(\d+)"},
            "objective": "cost",
        }
        return sweeper.run(campaign, words, out="o").set_index("threads")["status"].to_dict()

    return run_with


def threads_of(lines):
    return sorted(int(line.split()[0]) for line in lines)


FULL = "where=theoretical_occupancy > 0.5"


def test_a_point_that_fails_it_is_never_launched(run, launches, cli):
    assert run(FULL) == {32: "invalid", 64: "ok", 128: "ok"}
    assert threads_of(launches()) == [64, 128]
    assert "'theoretical_occupancy > 0.5' is tested once a point is built" in cli("plan", "o").out
    assert "fails for fill: theoretical_occupancy = 0.5" in cli("run", "o", "--out", "o").err
    assert launches() == []


@pytest.mark.parametrize("executor", ["local", "toy"])
def test_a_change_to_it_reaches_stored_points_and_launches_none_again(run, launches, toy_scheduler, executor):
    run(f"executor={executor}")
    launches()
    for threads in ((32, 64, 128), (128,)):
        condition = FULL if len(threads) > 1 else "where=theoretical_occupancy >= 0.6"
        assert run(f"executor={executor}", condition, threads=threads) == {32: "invalid", 64: "ok", 128: "ok"}
        assert sweeper.best("o")[0]["threads"] == 64
    assert set(run(f"executor={executor}").values()) == {"ok"}
    assert launches() == []


def test_it_may_mix_figures_with_parameters_and_derived_values(run):
    words = ("derive.per_thread=static_shared_memory / threads", "where=[per_thread < 100, threads != 128]")
    assert run(*words) == {32: "invalid", 64: "ok"}


def test_such_a_point_costs_a_search_no_budget(run, launches, cli):
    threads = (*range(1, 33), 64, 96, 128, 256)
    for _ in range(2):
        statuses = run(FULL, "search.budget=3", threads=threads)
        assert list(statuses.values()).count("ok") == 3
        assert "0 pending" in cli("status", "o").out
    assert len(launches()) == 3
    run(FULL, "search.budget=9", threads=threads)
    assert len(launches()) == 1
    assert "4 done, 0 failed, 32 invalid, 0 pending" in cli("status", "o").out


def test_a_build_that_spills_is_ruled_out(real):
    real("nvcc")
    Path("add.cu").write_text(SPILLING)
    campaign = {
        "build": "nvcc -arch=sm_80 -DBLOCKS={blocks} add.cu -o {binary}",
        "command": "{binary}",
        "params": {"blocks": [1, 2]},
        "where": "spill_bytes == 0",
    }
    table = sweeper.run(campaign)
    assert table["status"].tolist() == ["ok", "invalid"]
    assert table["spill_bytes"].iloc[1] > 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["where=spill_bytes == 0"], "build with nvcc"),
        (["where=registers < 99", "kernels=other"], "no CUDA kernel was found"),
        ([FULL, "geometry=null"], "Add geometry"),
        (["where=regsters < 99"], "Did you mean registers"),
        (["where=duration < 1"], "not a parameter"),
    ],
)
def test_a_figure_that_is_not_known_is_an_error_and_no_pass(run, launches, words, cause):
    with pytest.raises(sweeper.SweeperError, match=cause):
        run(*words)
    assert launches() == []
