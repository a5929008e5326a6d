"""Builds are cached and kept apart from timing, and the static pass describes what they make."""

import subprocess
from pathlib import Path

import pytest

import sweeper
from sweeper import bundled

KERNELS = """
template <int N> __global__ void tiled(float* x) {
    __shared__ float s[N]; s[threadIdx.x] = x[0]; __syncthreads(); x[1] = s[1];
}
__global__ void other(float* x) { x[0] = 1; }
int main() { tiled<WORDS><<<1, 1>>>(nullptr); other<<<1, 1>>>(nullptr); }
"""


def count_builds():
    return len([path for path in Path("outputs/c/builds").iterdir() if path.is_dir()])


def test_builds_are_cached_by_their_command_sources_and_headers(cli, real):
    real("c++")
    Path("inc").mkdir()
    Path("inc/outer.h").write_text('#include "inner.h"\n')
    Path("inc/inner.h").write_text("#define BASE 100\n")
    Path("m.cc").write_text('#include <stdio.h>\n#include <outer.h>\nint main() { printf("v=%d", BASE + T); }')
    Path("c.yaml").write_text(
        "build: c++ -Iinc -DT={t} m.cc -o {binary}\ncommand: '{binary} {n}'\nparams: {t: [1, 2], n: [1, 2]}\n"
        "capture: {v: 'v=(.*)'}"
    )
    assert sweeper.run("c.yaml")["v"].tolist() == [101, 101, 102, 102]
    assert count_builds() == 2
    cli("run", "c.yaml", "params.n=3")
    assert count_builds() == 2
    Path("inc/inner.h").write_text("#define BASE 200\n")
    assert sweeper.run("c.yaml").query("n < 3")["v"].tolist() == [201, 201, 202, 202]
    assert count_builds() == 4


def test_make_works_in_a_private_copy_and_is_not_fooled_by_stale_files(real):
    real("make")
    Path("src").mkdir()
    Path("src/m.c").write_text('#include <stdio.h>\nint main() { printf("v=%d", B); }')
    Path("src/Makefile").write_text("app: made\n\tcp made app\nmade: m.c\n\tcc -DB=$(B) m.c -o made\n")
    subprocess.run(["make", "-sC", "src", "B=9"], check=True)
    before = Path("src/app").read_bytes()
    Path("c.yaml").write_text(
        "build: {copy: src, run: 'make B={b}', output: app}\ncommand: '{binary}'\nparams: {b: [1, 2]}\ncapture: "
        "{v: 'v=(.*)'}"
    )
    assert sweeper.run("c.yaml")["v"].tolist() == [1, 2]
    assert Path("src/app").read_bytes() == before


def test_a_failed_build_fails_its_own_points_and_a_new_compiler_is_a_new_revision(
    cli, program, launches, monkeypatch, here
):
    monkeypatch.setenv("PATH", f"{here}:/usr/bin:/bin")
    Path("c.yaml").write_text("build: mycc {t} {binary}\ncommand: '{binary}'\nparams: {t: [good, bad]}")
    for version in (1, 2):
        program(f'[ $1 = good ] && cp /bin/true "$2" || {{ echo "x.cu(3): error: no {version}"; exit 1; }}', "mycc")
        assert f"x.cu(3): error: no {version}" in cli("run", "c.yaml", code=1).err
        assert sweeper.table("outputs/c")["status"].tolist() == ["failed", "ok"]
        assert len(launches()) == 2


def test_nothing_is_built_while_the_host_is_timed(cli, program, machine):
    machine(gpus=2)
    program("ls building* 2>/dev/null && exit 1; sleep 0.05; ! ls building* 2>/dev/null", "timed")
    program('touch building$1; sleep 0.05; cp timed "$2"; rm building$1', "cc")
    Path("c.yaml").write_text("build: ./cc {t} {binary}\ncommand: '{binary}'\nparams: {t: 'range(40)'}\nprofiler: none")
    cli("run", "c.yaml")
    assert count_builds() == 40


def test_a_compiler_too_new_for_the_gpu_says_to_use_cuda_12(cli, real):
    if "sm_52" in subprocess.run([real("nvcc"), "--list-gpu-code"], capture_output=True, text=True).stdout:
        pytest.skip("this nvcc still has sm_52")
    assert "Use CUDA 12" in cli("run", "arch=sm_52", "passes=[static]", code=2).err
    assert not Path("outputs").exists()


@pytest.fixture(scope="module")
def prebuilt(tmp_path_factory, real):
    real("cuobjdump")
    folder = tmp_path_factory.mktemp("prebuilt")
    (folder / "k.cu").write_text(KERNELS)
    libraries = Path(real("nvcc")).parents[1] / "lib"
    subprocess.run(
        [real("nvcc"), "-arch=sm_90", "-DWORDS=10240", f"-L{libraries}", "k.cu", "-o", "k"], cwd=folder, check=True
    )
    return folder / "k"


def registers_by_kernel(rows):
    return {row["name"]: row["registers"] for row in rows}


def test_ptxas_and_cuobjdump_agree_and_the_static_pass_launches_nothing(cli, prebuilt):
    Path("k.cu").write_text(KERNELS)
    words = ("passes=[static]", "arch=sm_90", "geometry={tiled:{block:128,grid:1320}}", "sms=132", "--format", "json")
    from_ptxas = cli("run", "build=nvcc -arch={arch} -DWORDS=10240 k.cu -o {binary}", *words, "--", "{binary}").json()
    from_cuobjdump = cli("run", *words, "--", prebuilt).json()
    for rows in (from_ptxas, from_cuobjdump):
        tiled = next(row for row in rows if "tiled<10240>" in row["name"])
        # 228 KiB hold five blocks of 40 KiB and their reserve; five blocks of four warps are 20 of 64.
        assert tiled["static_shared_memory"] == 40960
        assert tiled["theoretical_occupancy"] == 20 / 64
        assert tiled["limiter"] == "shared_memory"
        assert tiled["waves"] == 2
    assert registers_by_kernel(from_ptxas) == registers_by_kernel(from_cuobjdump)
    assert set(sweeper.load("outputs/k")["pass_name"]) == {"static"}


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["geometry={block:32,shared:200000}"], "ok"),
        (["geometry={block:32,shared:200000}", "kernels=tiled"], "invalid"),
        (["geometry={tiled:{block:32,shared:200000}}"], "invalid"),
        (["geometry={other:{block:32,shared:200000}}"], "ok"),
    ],
)
def test_a_kernel_rules_a_point_out_only_if_the_geometry_is_clearly_its_own(cli, prebuilt, words, status):
    rows = cli("run", "arch=sm_90", *words, "--format", "json", "--", prebuilt).json()
    assert {row["status"] for row in rows} == {status}
    assert ("plain" in set(sweeper.load("outputs/k")["pass_name"])) == (status == "ok")


def test_a_point_past_the_launch_limits_is_invalid_and_never_run(cli, program, launches):
    words = (
        "run",
        "params.t=64,2048",
        "params.g=1,70000",
        "geometry={block:t,grid:[1,g]}",
        "--",
        program(),
        "{t}",
        "{g}",
    )
    messages = cli(*words).err
    assert launches() == ["64 1"]
    assert "2048 threads per block" in messages
    assert "grid.y is 70000" in messages
    assert "1 done, 0 failed, 3 invalid, 0 pending" in cli(*words).err


def test_compiled_and_profiled_registers_are_both_shown_when_they_differ(cli, prebuilt, machine, monkeypatch, real):
    machine(cc=(10, 0))
    monkeypatch.setenv("SWEEPER_TOOL_PATH", str(Path(real("cuobjdump")).parent))
    Path("log").write_text(
        '"ID","Kernel Name","gpu__time_duration.sum","launch__registers_per_thread"\n"","","ns",""\n'
        '"0","_Z5otherPf","5","77"\n'
    )
    monkeypatch.setenv("STANDIN_REPLAY_NCU", str(Path("log").absolute()))
    shown = cli("run", "passes=[static,summary]", "--", prebuilt).out
    assert "the profiler saw 77: it was built for sm_90" in shown
    assert "compiled_registers" in shown
    assert "tiled" not in shown


def test_the_default_campaign_estimates_the_same_pi_at_every_point_on_the_host(cli, real):
    real("nvcc")
    printed = cli("run", "params.samples=100000")
    table = sweeper.table("outputs/monte_carlo_pi")
    assert len(table) == 36
    assert table["pi"].nunique() == 1
    assert set(table["device"]) == {"cpu"}
    assert set(table["arch"]) == {"sm_80"}
    assert table["pi"][0] == pytest.approx(3.1416, abs=0.02)
    assert table["registers"].notna().all()
    assert "No GPU was found" in printed.err
    assert "Best on cpu" in printed.out


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("saxpy", ["params.n=100003"]),
        ("streams", ["params.n=10007"]),
        ("reduction", ["params.n=100003"]),
        ("transpose", ["params.n=77"]),
        ("matmul", ["params.n=77", "params.block=8", "params.work=3"]),
    ],
)
def test_each_sample_passes_its_own_check_on_the_host(cli, real, name, words):
    real("c++")
    rows = cli("run", name, "passes=[summary]", "geometry=null", "~build", *words, "--format", "json").json()
    assert {(row["status"], row["errors"]) for row in rows} == {("ok", 0)}


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in bundled.choices("campaign") if name != "triton_matmul"])
def test_each_sample_in_cuda_compiles_with_warnings_as_errors(real, name):
    source = str(bundled.KERNELS / name / f"{name}.cu")
    for argv in (
        [real("nvcc"), "-Werror", "all-warnings", "-Xcompiler", "-Wall,-Wextra,-Werror"],
        [real("c++"), "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-x", "c++"],
    ):
        done = subprocess.run([*argv, "-std=c++17", "-O2", "-c", source], capture_output=True, text=True)
        assert done.returncode == 0
        assert done.stderr == ""


def test_without_triton_its_sample_says_what_to_install(cli):
    Path("hidden").mkdir()
    Path("hidden/triton.py").write_text("raise ModuleNotFoundError(name='triton')")
    without_triton = f"env.PYTHONPATH=hidden:{Path(sweeper.__file__).parents[1]}"
    for passes in ("[static]", "[static,summary]"):
        printed = cli("run", "triton_matmul", f"passes={passes}", without_triton, code=2)
        assert "pip install 'cuda-sweeper[triton]'" in printed.err


def test_code_for_another_architecture_is_said_to_be_so(cli, prebuilt):
    assert "built for sm_90, but occupancy is worked out for sm_80" in cli("run", "passes=[static]", "--", prebuilt).out
