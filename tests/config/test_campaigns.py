"""A campaign reads the same from a file, a group or an override, and a program gets each value as it was typed."""

from pathlib import Path

import pytest

import sweeper
from sweeper import SweeperError
from sweeper.config.axes import axis_values
from sweeper.config.loading import load_campaign
from sweeper.config.points_file import read_points_file
from sweeper.config.template import Command


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("32,64", [32, 64]),
        ("[32,64]", [32, 64]),
        ("choice(1, 2)", [1, 2]),
        ("1,1,1.0", [1]),
        ("range(3)", [0, 1, 2]),
        ("range(9,0,-4)", [9, 5, 1]),
        ("range(0,0.4,0.1)", [0, 0.1, 0.2, 0.3]),
        ("32,range(64,128,32)", [32, 64, 96]),
        ("pow2(3, 16)", [4, 8, 16]),
        ("int(1e6,1e7)", [10**6, 10**7]),
        ("-O3,-O2", ["-O3", "-O2"]),
        ("--n=3,--n=4", ["--n=3", "--n=4"]),
        ("'a,b',c d", ["a,b", "c d"]),
        ("[16,16],[32,8]", ["16 16", "32 8"]),
        ("010,on", ["010", "on"]),
        ("$(date)", ["$(date)"]),
        (["range(1", "4)", "a,b", None], [1, 2, 3, "a,b", ""]),
    ],
)
def test_the_sweep_grammar_gives_a_parameters_distinct_values(written, values):
    assert axis_values(written) == values


def test_yaml_keeps_what_was_written():
    Path("c.yaml").write_text(
        "command: [echo, {a}, '{b}']\nparams: {a: [1e6, 2.5e3], b: [010, no, 12:00:00, 2024-01-01]}"
    )
    campaign = load_campaign("c.yaml")
    assert campaign.space.parameters == {"a": [1000000, 2500], "b": ["010", "no", "12:00:00", "2024-01-01"]}
    assert campaign.command.render({"a": campaign.space.parameters["a"][0], "b": "x"}) == ["echo", "1000000", "x"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_campaign_reads_the_same_however_it_was_saved(encoding):
    Path("c.yaml").write_bytes("command: echo {a}\r\n\r\nparams:\r\n  a: [café]\r\n".encode(encoding))
    assert load_campaign("c.yaml").space.parameters == {"a": ["café"]}


@pytest.mark.parametrize(
    ("written", "argv"),
    [
        ("x {v} --k={v}", ["x", "a 'b c'", "--k=a 'b c'"]),
        ("x {*v} {*none}", ["x", "a", "b c"]),
        ("x {n:04d} {{n}}", ["x", "0007", "{n}"]),
        ("""x '{"n": {n}}' '${HOME}' 'a|b'""", ["x", '{"n": 7}', "${HOME}", "a|b"]),
    ],
)
def test_a_value_never_changes_how_a_command_splits(written, argv):
    assert Command.parse(written).render({"v": "a 'b c'", "none": "", "n": 7}) == argv


def test_defaults_groups_and_overrides_compose_relative_to_the_file():
    Path("study/size").mkdir(parents=True)
    for name, n in (("small", 8), ("large", 4096)):
        Path(f"study/size/{name}.yaml").write_text(f"n: {n}")
    Path("study/base.yaml").write_text("timeout: 5\nrepeats: 2")
    Path("study/c.yaml").write_text(
        "defaults: [base, size: small, profiler: nvprof, metrics: memory, executor: slurm]\n"
        "command: ./app ${size.n} ${params.t}\nparams: {t: '1,2'}\nrepeats: 3"
    )
    campaign = load_campaign("study/c.yaml")
    assert campaign.timeout == 5
    assert campaign.repeats.max == 3
    assert campaign.profiler == "nvprof"
    assert campaign.executor == {"name": "slurm"}
    assert "gld_efficiency" in campaign.optional_metrics
    assert campaign.root == Path("study").resolve()

    campaign = load_campaign(
        "study/c.yaml", ["size=large", "profiler=none", "metrics=ipc", "executor=local", "params.u=1", "~timeout"]
    )
    assert campaign.command.render({"t": 1}) == ["./app", "4096", "1"]
    assert campaign.profiler == "none"
    assert campaign.metrics == ("ipc",)
    assert campaign.optional_metrics == ()
    assert campaign.executor["name"] == "local"
    assert campaign.timeout is None


def test_a_bundled_campaign_can_be_a_default():
    Path("c.yaml").write_text("defaults: [campaign: saxpy]\nparams: {threads: [64]}")
    assert len(load_campaign("c.yaml").space) == 5


def test_points_are_crossed_with_params():
    campaign = load_campaign(
        None, ["points=[{a:1,b:2},{a:3,b:4}]", "params.c=5,6", "where=[min(a,c)>1]"], ["x", "{a}{b}{c}"]
    )
    assert campaign.space.columns(range(2)) == {"a": [3, 3], "b": [4, 4], "c": [5, 6]}


@pytest.mark.parametrize(
    "saved",
    [
        "block_x,eps,label\n32,0.5,é\n1024,1.25,b\n",
        "\ufeffblock_x;eps;label\r\n32;0,5;é\r\n1.024;1,25;b\r\n",
        "My points,,\n\n Block X , EPS ,Label,\n32,0.5,é,\n,,,\n1024,1.25,b\n\n",
        "Block-X,Eps,label\n32,0.5,é\n1024,1.25,b\n",
        "Sizes\nblock_x\teps\tlabel\r32\t0.5\té\r1024\t1.25\tb",
        'sep=;\n"block_x";"eps";"label"\n"32";"0,5";"é"\n"1 024";"1,25";"b"\n',
    ],
)
def test_a_points_file_reads_the_same_however_it_was_saved(saved):
    Path("p.csv").write_bytes(saved.encode())
    assert read_points_file(Path("p.csv"), ["block_x", "eps"]) == [
        {"block_x": 32, "eps": 0.5, "label": "é"},
        {"block_x": 1024, "eps": 1.25, "label": "b"},
    ]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("n;m\n1.024;2\n", "ambiguous"),
        ("n,m\n1,\n2,3\n", "empty cell"),
        ("n,m\n1,2,3\n", "more cells"),
        ("n,N\n1,2\n", "two columns"),
        ("", "no header"),
    ],
)
def test_a_points_file_that_cannot_be_decided_is_refused(saved, message):
    Path("p.csv").write_text(saved)
    with pytest.raises(SweeperError, match=message):
        read_points_file(Path("p.csv"), ["n", "m"])


TYPED = ["100.0", "1.10", "1e-6", ".5", "+5", "1_2", "2.50"]


@pytest.mark.parametrize(
    "words",
    [
        ["params.a=" + ",".join(TYPED)],
        [f"params.a=[{','.join(TYPED)}]"],
        [f"params.a=choice({', '.join(TYPED)})"],
        [f"params={{a:[{','.join(TYPED)}]}}"],
        [f"points=[{','.join(f'{{a:{spelling}}}' for spelling in TYPED)}]"],
        ["list.yaml"],
        ["grouped.yaml"],
    ],
    ids=lambda words: words[0][:16],
)
def test_a_program_gets_what_was_typed_and_the_store_gets_the_number(cli, program, launches, words):
    Path("list.yaml").write_text(f"params: {{a: [{', '.join(TYPED)}]}}")
    Path("grouped.yaml").write_text("defaults: [list]")
    cli("run", *words, "--out", "o", "--", program(), "-DA={a}f", "{a:.1f}")
    expected = sorted(f"-DA={spelling}f {float(spelling):.1f}" for spelling in TYPED)
    assert sorted(launches()) == expected
    assert sweeper.table("o")["a"].tolist() == sorted(map(float, TYPED))
    cli("run", "o/campaign.yaml", "--out", "again")
    assert sorted(launches()) == expected


@pytest.mark.parametrize(
    ("words", "launched"),
    [
        (["params.a=1.1,1.10"], ["1.1", "1.10"]),
        (["params.a=True,False"], ["False", "True"]),
        (["params.a=range(100.0,102.0)"], ["100.0", "101.0"]),
        (["params.a=1e6,2_000,range(1e3,2e3,1e3)"], ["1000", "1000000", "2000"]),
        (["params.a=12:30,a:1.10"], ["12:30", "a:1.10"]),
        (["points=p.csv"], ["1.10", "100.0"]),
    ],
)
def test_spellings_that_are_easily_lost_reach_the_program(cli, program, launches, words, launched):
    Path("p.csv").write_text("a;b\n1,10;x\n100,0;y\n")
    cli("run", *words, "--", program(), "{a}")
    assert sorted(launches()) == launched


def test_numbers_in_a_command_its_environment_and_interpolations_stay_as_typed(cli, program, launches):
    Path("c.yaml").write_text(
        f"eps: 1.50\ncommand: [{program('echo $A >> launches.txt')}, 100.0, '${{eps}}', '${{eps}}f']\n"
        "env: {A: 1.10}\ntimeout: 10.0"
    )
    cli("run", "c.yaml")
    assert launches() == ["100.0 1.50 1.50f", "1.10"]
