"""`kernels: {full: REGEX}` chooses among templates and lambdas, in the same way under every tool."""

import re
import subprocess
from pathlib import Path

import pytest

import sweeper
from sweeper.passes import METRICS
from sweeper.profilers import PROFILERS
from sweeper.profilers.request import Request
from sweeper.profilers.vocabulary.kernel_choice import words_in_mangled_names
from sweeper.profilers.vocabulary.kernel_names import demangle

KERNELS = {
    "_Z6reduceIfLj128EEvPT_": 100,  # void reduce<float, 128u>(float*)
    "_Z6reduceIfLj256EEvPT_": 200,
    "_Z6reduceIdLj256EEvPT_": 300,
    "_Z6forallIZ5triadvEUliE_EvT_": 400,  # void forall<triad()::'lambda'(int)>(...)
    "_Z6forallIZ5scalevEUliE_EvT_": 500,
    "_ZN12_GLOBAL__N_14fillESs": 600,  # (anonymous namespace)::fill(std::string)
}
SOURCE = """
template <class T, unsigned N> __global__ void reduce(T* x) { __shared__ T s[N]; s[threadIdx.x] = *x; *x = s[1]; }
template <class F> __global__ void forall(F f) { f(threadIdx.x); }
__global__ void other() {}
void triad() { forall<<<1, 1>>>([] __device__(int) {}); }
void scale() { forall<<<1, 1>>>([] __device__(int) {}); }
int main() { reduce<float, 128><<<1, 1>>>(0); reduce<float, 256><<<1, 1>>>(0); reduce<double, 4096><<<1, 1>>>(0); }
"""


@pytest.fixture
def app(program, machine):
    machine()
    return program("; ".join(f"echo KERNEL {name} {time}" for name, time in KERNELS.items()))


def nanoseconds(table):
    return sorted((table["duration"] * 1e9).round())


@pytest.mark.parametrize("profiler", ["nvprof", "ncu", "nsys_ncu"])
def test_each_point_gets_the_times_and_counters_of_its_own_instance(app, profiler):
    campaign = {"command": app, "params": {"n": [128, 256]}, "kernels": {"full": "reduce<float, {n}u>"}}
    table = sweeper.run({**campaign, "profiler": profiler})
    assert list(table["name"]) == ["void reduce<float, 128u>(float*)", "void reduce<float, 256u>(float*)"]
    assert nanoseconds(table) == [100, 200]
    assert list(table["achieved_occupancy"]) == [0.5, 0.5]


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("kernels.full=triad", [400]),
        ("kernels.full=[fd].*, 256u", [200, 300]),
        ("kernels={full: <double, {n}u>}", [300]),
        ("kernels={full:'scale|fill'}", [500, 600]),
        ("kernels.full=null", sorted(KERNELS.values())),
    ],
)
def test_an_override_replaces_the_bare_form(app, cli, override, expected):
    Path("c.yaml").write_text(f"command: {app}\nparams: {{n: 256}}\nkernels: reduce\npasses: summary")
    cli("run", "c.yaml", override, "--out", "o")
    assert nanoseconds(sweeper.table("o")) == expected


def test_the_two_forms_of_one_pattern_do_not_share_launches(app, launches):
    campaign = {"command": app, "params": {"way": ["l"]}, "passes": "summary"}
    assert nanoseconds(sweeper.run({**campaign, "kernels": "f.*{way}"})) == [400, 500, 600]
    assert nanoseconds(sweeper.run({**campaign, "kernels": {"full": "f.*{way}"}})) == [100, 200, 400, 500, 600]
    assert len(launches()) == 2
    sweeper.run({**campaign, "kernels": "f.*{way}"})
    assert not launches()


def test_a_pattern_in_another_tools_spelling_is_answered_with_sweepers(app, cli):
    answer = cli("run", r"kernels.full=\(unsigned int\)256", "passes=summary", "--", app, code=1)
    assert "void reduce<double, 256u>(double*)" in answer.out + answer.err


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("{ful: x}", "Did you mean full?"),
        ("{full: 'a('}", "not a regular expression"),
        ("{full: '{m}'}", "kernels uses {m}"),
    ],
)
def test_a_mistake_is_named(cli, written, message):
    Path("c.yaml").write_text(f"command: 'true'\nkernels: {written}")
    assert message in cli("run", "c.yaml", code=2).err


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("reduce<float, 256u>", "reduce"),
        (r"forall<triad\(\)|fill", "forall|fill"),
        ("(scale|triad)", None),
        ("reduce|double", None),
        ("reduces?<", "reduce"),
        ("reducex{0,2}<", "reduce"),
        (r"\breduce[x|<]", "reduce"),
        ("(?i)REDUCE", None),
        ("(?!other)float", None),
        (r"\x72educe", None),
        ("anonymous|std::string", None),
        ("'lambda'", None),
        ("256u", None),
    ],
)
def test_a_profilers_own_filter_never_loses_a_chosen_kernel(pattern, words):
    assert words_in_mangled_names(pattern) == words
    chosen = [name for name in KERNELS if re.search(pattern, demangle(name))]
    assert chosen
    assert all(re.search(words or "", name) for name in chosen)


@pytest.mark.slow
@pytest.mark.parametrize(("pattern", "is_kept"), [(r"Sobel<float>\(uchar4\*", True), ("Blur<float>", False)])
def test_the_real_ncu_applies_the_filter_to_one_of_its_reports(real, ncu_home, here, pattern, is_kept):
    words = PROFILERS["ncu"].command(Request(METRICS, here, "log", kernels=pattern, has_full_names=True))
    report = ncu_home / "extras/samples/instructionMix/sobelFloat.ncu-rep"
    argv = [real("ncu"), "--import", report, *words[words.index("--kernel-name-base") :]]
    assert ("Sobel" in subprocess.run(argv, capture_output=True, text=True, check=True).stdout) == is_kept


@pytest.fixture
def static(real):
    """Return a function that gives the table of the static pass."""
    real("nvcc")
    Path("k.cu").write_text(SOURCE)
    campaign = {"build": "nvcc --extended-lambda k.cu -o {binary}", "command": "{binary}", "passes": "static"}
    return lambda out="o", **keys: sweeper.run({**campaign, **keys}, out=out)


@pytest.mark.slow
def test_the_static_pass_judges_a_point_by_the_chosen_kernels_alone(static):
    table = static(
        out="by_size",
        params={"n": [128, 256, 4096]},
        kernels={"full": "reduce<.*, {n}u>"},
        where="static_shared_memory < 2000",
    )
    assert table[["static_shared_memory", "status"]].to_numpy().tolist() == [
        [512, "ok"],
        [1024, "ok"],
        [32768, "invalid"],
    ]

    geometry = {"other": {"block": 2048}, "forall": {"block": 64}}
    (name,) = static(kernels={"full": "triad"}, geometry=geometry).query("status == 'ok'")["name"]
    assert "triad" in name
    assert set(static(kernels="forall", geometry=geometry)["status"]) == {"ok"}
    assert set(static(kernels={"full": "other"}, geometry=geometry)["status"]) == {"invalid"}
    assert "The program has other(); void forall<" in static(kernels={"full": "absent"})["message"].iloc[0]
