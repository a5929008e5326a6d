"""These test the module of `best --format triton` with no Triton. tests/jit/ gives it to the real autotuner."""

import math
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import pytest

import sweeper

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

AWKWARD = 'a "b" \\ \u00e9 \'\'\' """\nraise SystemExit  # {{ 7 }}'


class Config(SimpleNamespace):
    """This stands in for Triton's, and equals the pair of its kwargs and its options."""

    def __init__(self, kwargs=None, **options):
        super().__init__(kwargs=kwargs, options=options)

    def __getitem__(self, index):
        return (self.kwargs, self.options)[index]

    def __eq__(self, other):
        return tuple(self) == tuple(other)


def autotune(configs, key, prune_configs_by, do_bench):
    """Stand in for Triton's, with kernels that return the configs which are left for a call."""

    def decorate(kernel):
        def call(*positional, **keywords):
            if len(configs) == 1:
                return configs
            named = dict(zip(kernel.arg_names, positional, strict=False))
            return prune_configs_by["early_config_prune"](configs, named, **keywords)

        return call

    return decorate


def kernel_of(*names):
    return SimpleNamespace(arg_names=names)


@pytest.fixture
def export(cli, monkeypatch):
    """Return a function that exports the store `o`, and gives the module's names. Its Triton is a stand-in."""

    def no_driver():
        raise RuntimeError("0 active drivers")

    driver = SimpleNamespace(active=SimpleNamespace(get_current_target=no_driver))
    triton = SimpleNamespace(Config=Config, autotune=autotune, runtime=SimpleNamespace(driver=driver))
    monkeypatch.setitem(sys.modules, "triton", triton)

    def exported(*words):
        printed = cli("best", "o", "--format", "triton", *words)
        names = {"__name__": "tuned"}
        exec(printed.out.encode("ascii"), names)
        return SimpleNamespace(**names, err=printed.err)

    return exported


def sweep(cost, **campaign):
    """Run a campaign whose function returns this expression of its arguments `v` as the objective."""
    Path("bench.py").write_text(f"def bench(**v):\n    return {{'cost': {cost}}}\n")
    return sweeper.run({"function": "bench.py:bench", "objective": "cost", **campaign}, out="o")


def pretend_gpu(monkeypatch, name, major, minor):
    properties = SimpleNamespace(name=name, major=major, minor=minor)
    cuda = SimpleNamespace(is_available=lambda: 1, current_device=lambda: 0, get_device_properties=lambda _: properties)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))


def test_a_config_has_what_was_tuned_and_neither_the_problem_nor_a_size(export):
    params = {"n": [64, 65, 256], "BM": [16, 64], "BK": 32, "GROUP_M": 8, "K": 9, "rows": 7, "num_warps": [2, 4]}
    derive = {"tiles": "n // BM", "num_stages": "BM // 16"}
    sweep("abs(v['n'] / 4 - v['BM']) + v['num_warps']", params=params, derive=derive, per="n")
    tuned = export()
    small = ({"BM": 16, "BK": 32, "GROUP_M": 8}, {"num_warps": 2, "num_stages": 1})
    large = ({"BM": 64, "BK": 32, "GROUP_M": 8}, {"num_warps": 2, "num_stages": 4})
    assert tuned.configs == [small, large]
    assert tuned.key == ["n"]
    assert [tuned.lookup(64), tuned.lookup(n=65), tuned.lookup(256)] == [small, small, large]
    assert "in no config: K, rows, tiles." in tuned.err
    kernel = tuned.autotune(kernel_of("x", "n", "BM", "BK", "GROUP_M"))
    assert kernel(None, 256, grid=(1,)) == [large]
    assert kernel(None, n=64, positional=1) == [small]
    with pytest.raises(LookupError, match="The problem has n, so the call must give that"):
        kernel(None)
    with pytest.raises(LookupError, match="The problem has n, but the kernel has no such argument"):
        tuned.autotune(kernel_of("size"))

    assert export("--kwargs", "tiles,BM").lookup(256)[0] == {"BM": 64, "tiles": 4}
    assert export("--where", "BM = 16", "--where", "n > 64").configs == [small]
    assert export("--name", "my kernel").my_kernel_lookup(256) == large


def test_a_problem_that_was_not_measured_gets_no_config_unless_the_nearest_is_asked_for(export):
    sweep("abs(v['n'] - v['B'])", params={"n": [10, 40], "dtype": "float16", "B": [10, 40]}, per=["n", "dtype"])
    tuned = export()
    assert tuned.lookup(10, "torch.float16")[0] == {"B": 10}
    with pytest.raises(LookupError, match="n=21 dtype='float16' was not measured"):
        tuned.lookup(21, "float16")
    assert [tuned.lookup(n, "float16", nearest=True)[0]["B"] for n in (19, 21, 0)] == [10, 40, 10]
    with pytest.raises(LookupError, match="not measured"):
        tuned.lookup(10, "float32", nearest=True)
    with pytest.raises(LookupError, match="not measured"):
        tuned.autotune(kernel_of("n", "dtype", "B"))(21, "float16")


def test_a_sole_winner_is_not_launched_at_another_size(export):
    sweep("v['B']", params={"n": 8, "B": [8, 16]}, per="n")
    tuned = export()
    assert tuned.configs == [({"B": 8}, {})]
    kernel = tuned.autotune(kernel_of("n", "B"))
    assert kernel(8) == tuned.configs
    with pytest.raises(LookupError, match="n=9 was not measured"):
        kernel(9)


def test_the_autotuner_gives_the_kernel_each_constant_that_it_takes_and_the_call_leaves_out(export):
    params = {"n": [6, 8], "width": [4, 8], "unroll": 2, "rows": 7, "seed": 1}
    sweep("v['width']", params=params, derive={"even": "n % width == 0"}, per="n")
    tuned = export()
    kernel = tuned.autotune(kernel_of("n", "rows", "width", "unroll", "even"))
    assert kernel(6, 7) == [({"width": 4, "unroll": 2, "even": False}, {})]
    assert kernel(8, 7, unroll=3) == [({"width": 4, "even": True}, {})]
    assert tuned.configs == [({"width": 4}, {})]


def test_a_wrong_or_stale_point_is_never_exported_and_a_problem_without_a_winner_is_refused(export):
    sweep("0", params={"n": [3], "B": [1]}, per="n")
    sweep("v['B'] * v['n']", params={"n": [1, 2], "B": [2, 3, 4]}, per="n", check=["cost > 2", "n == 1"])
    tuned = export()
    assert tuned.configs == [({"B": 3}, {})]
    with pytest.raises(LookupError, match="n=2: none of its points worked"):
        tuned.lookup(2, nearest=True)
    with pytest.raises(LookupError, match="none of its points worked"):
        tuned.autotune(kernel_of("n", "B"))(2)
    with pytest.raises(LookupError, match="not measured"):
        tuned.lookup(3)
    with pytest.raises(LookupError, match="none of its points worked"):
        export("--where", "n = 1").lookup(2)


def test_values_come_back_as_the_function_got_them_whatever_their_names(export):
    winner = {"EVEN": True, "scale": 1, "eps": 2.0, "limit": math.inf, "depth": 64, "digits": "x64", "class": AWKWARD}
    winner |= {"tile.m": 3, "maxnreg": 128, "num_ctas": None, "device": "x"}
    loser = {"EVEN": False, "scale": 0.5, "eps": 0.1, "limit": 1.5, "depth": "auto", "digits": "y", "class": "b"}
    loser |= {"tile.m": 4, "maxnreg": None, "num_ctas": 2, "device": "y"}
    problem = {"lambda": AWKWARD, "arch": True, "gr\u00f6\u00dfe": 0.5}
    sweep("v['tile.m']", params=problem, points=[loser, winner], per=list(problem))
    kwargs, options = export().lookup(lambda_=AWKWARD, arch_=True, gruf6udfe=0.5)
    assert options == {"maxnreg": 128}
    expected = {name.replace(".", "_"): value for name, value in winner.items() if name not in ("maxnreg", "num_ctas")}
    assert repr(kwargs) == repr(expected)  # which tells 1 from 1.0 and from True


def test_a_whole_number_among_fractions_stays_whole_if_it_is_from_a_file_or_derived(export):
    Path("points.csv").write_text("scale\n1\n0.25\n")
    sweep("-v['scale']", points="points.csv", derive={"steps": "scale * 2"})
    assert repr(export("--kwargs", "scale,steps").lookup().kwargs) == "{'scale': 1, 'steps': 2}"


def test_each_gpu_gets_its_own_winner_and_any_other_is_told_whose_it_got(export, program, machine, monkeypatch):
    app = program("[ $1$ARCH = 28 ] && exit 1; echo KERNEL k $((1 + ($2 - ARCH) * ($2 - ARCH)))")
    for name, capability in (("Old", [7, 0]), ("New", [8, 6])):
        machine([{"name": name, "cc": capability}], tools=["nsys"])
        monkeypatch.setenv("ARCH", str(capability[0]))
        params = {"n": [1, 2], "B": [7, 8]}
        sweeper.run({"command": [app, "{n}", "{B}"], "params": params, "per": "n", "passes": "summary"}, out="o")
    tuned = export()
    with pytest.raises(LookupError, match=r"Give device or arch, for one of \['New', 'Old'\]"):
        tuned.lookup(1)
    assert [tuned.lookup(1, device="Old")[0], tuned.lookup(1, arch=86)[0]] == [{"B": 7}, {"B": 8}]
    for arch, measured_on in ((60, "Old"), (80, "Old"), (120, "New")):
        with pytest.warns(UserWarning, match=f"tuned on {measured_on}, and not on sm_{arch}"):
            tuned.lookup(1, arch=arch)

    pretend_gpu(monkeypatch, "New", 8, 6)
    assert tuned.lookup(1)[0] == {"B": 8}
    with pytest.raises(LookupError, match="none of its points worked"):
        tuned.lookup(2)
    pretend_gpu(monkeypatch, "Old", 7, 0)
    assert tuned.lookup(2)[0] == {"B": 7}


def test_a_winner_on_the_host_is_not_passed_off_as_a_gpus(export, monkeypatch):
    sweep("v['B']", params={"B": [1, 2]})
    pretend_gpu(monkeypatch, "Card", 8, 6)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert export().lookup()[0] == {"B": 1}
    assert "This config was tuned on cpu, and not on Card." in [str(warning.message) for warning in caught]


def test_the_keys_of_records_are_problems_or_arguments(cli, export, program):
    app = program("printf 'size,TILE,ms\\n1,8,2\\n1,16,1\\n2,8,1\\n2,16,3\\n'")
    cli("run", "records.keys=[size,TILE]", "per=size", "objective=ms", "--out", "o", "--", app)
    tuned = export()
    assert [tuned.lookup(size)[0] for size in (1, 2)] == [{"TILE": 16}, {"TILE": 8}]


def test_a_request_that_gives_no_config_is_refused_and_prints_nothing(cli):
    sweep("1", params={"BLOCK": [1, 2], "num_warps": "many"})
    for words, cause in (
        (("--format", "triton"), "num_warps='many', but triton.Config needs a whole number"),
        (("--format", "triton", "--kwargs", "BLOK"), "Did you mean"),
        (("--kwargs", "BLOCK"), "Add --format triton"),
    ):
        printed = cli("best", "o", *words, code=2)
        assert cause in printed.err
        assert printed.out == ""
