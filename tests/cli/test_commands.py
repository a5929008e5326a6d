"""Each command does what its help says, in each format."""

import argparse
import csv
import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import duckdb
import openpyxl
import pandas as pd
import polars
import pytest

import sweeper
from sweeper.cli.parsing import parse
from sweeper.cli.registry import COMMAND_NAMES, all_commands

AWKWARD = [
    "a b",
    "it's",
    'say "hi"',
    "$(touch hacked)",
    "%p",
    "a/b",
    "k=v",
    "..",
    "é漢",
    "=1+1",
    "-O3",
    "</script><b>",
    "{n}",
    "007",
    "a|b",
]


@pytest.fixture
def store(cli, program, machine):
    machine()
    app = program("echo KERNEL big $((1000 * $1)); echo KERNEL big $((3000 * $1)); echo KERNEL small 10; echo r=$1")
    cli("run", "params.n=3,20,100", "capture.r=r=(.*)", "profiler=nvprof", "--", app, "{n}")
    return "outputs/app"


def test_show_sorts_filters_and_chooses_metrics(cli, store):
    options = shlex.split("--sort duration --descending --where 'n < 50' --kernel big --metrics duration --minmax")
    rows = cli("show", store, *options, "--format", "json").json()
    assert [(row["n"], row["duration_min"], row["duration"], row["duration_max"]) for row in rows] == [
        (20, 2e-5, pytest.approx(4e-5), 6e-5),
        (3, 3e-6, pytest.approx(6e-6), 9e-6),
    ]
    assert "achieved_occupancy" not in rows[0]

    api_rows = cli("show", store, "--kind", "api", "--where", "n=3", "--format", "json").json()
    assert [row["name"] for row in api_rows] == ["cudaMalloc"]
    for option in ("--sort", "--metrics", "--where"):
        assert "Did you mean duration?" in cli("show", store, option, "duraton", code=2).err


def test_every_format_holds_the_same_rows(cli, store):
    rows = cli("show", store, "--format", "json").json()
    assert [(row["n"], row["name"], row["r"]) for row in rows] == [
        (n, name, n) for n in (3, 20, 100) for name in ("big", "small")
    ]
    durations = [row["duration"] for row in rows]
    from_csv = pd.read_csv(io.StringIO(cli("show", store, "--format", "csv").out))
    assert from_csv["duration"].tolist() == pytest.approx(durations)
    assert sweeper.table(store)["duration"].tolist() == durations
    assert re.search(r"\| +100 \| big +\| +200\.0+ \|", cli("show", store, "--format", "markdown").out)
    assert "Best on Card: n=3, with total kernel time 12.01 us" in cli("show", store).out
    cli("show", store, "--output", "t.parquet")
    assert len(pd.read_parquet("t.parquet")) == 6


@pytest.mark.parametrize("partition_by", ["null", "[v]"])
def test_text_stays_text_in_commands_folders_and_files(cli, program, launches, machine, partition_by):
    machine()
    app = program("echo KERNEL k $#")
    Path("c.yaml").write_text(json.dumps({"command": f"{app} {{v}}", "params": {"v": AWKWARD}, "passes": ["summary"]}))
    cli("run", "c.yaml", f"partition_by={partition_by}", "profiler=nvprof")
    assert sorted(launches()) == sorted(AWKWARD)
    assert not Path("hacked").exists()
    assert set(sweeper.table("outputs/c")["duration"]) == {1e-9}

    assert set(pd.read_parquet("outputs/c/results")["v"]) == set(AWKWARD)
    assert set(polars.read_parquet("outputs/c/results")["v"]) == set(AWKWARD)
    from_duckdb = duckdb.sql("select v from 'outputs/c/results/**/*.parquet'").fetchall()
    assert {value for (value,) in from_duckdb} == set(AWKWARD)

    csv_rows = csv.DictReader(io.StringIO(cli("show", "outputs/c", "--format", "csv").out))
    assert [row["v"] for row in csv_rows] == sorted(AWKWARD)

    table = cli("show", "outputs/c", "--output", "t.xlsx").out
    assert all(value in table for value in AWKWARD)
    cells = openpyxl.load_workbook("t.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(value, "s") for value in sorted(AWKWARD)]

    cli("show", "outputs/c", "--output", "t.csv")
    assert Path("t.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert "\n'=1+1," in Path("t.csv").read_text()


def test_an_added_value_that_is_only_an_underscore_is_text(cli):
    cli("run", "--out", "o", "--", "true")
    cli("edit", "o", "--add", "separator=_", "--yes")
    assert sweeper.table("o")["separator"].tolist() == ["_"]


def test_plan_lists_exclusions_and_exact_commands_and_launches_nothing(cli, program, launches, machine):
    machine()
    words = ("params.a=range(1,5)", "params.b=1e6", "where=[a%2==0]", "--", program(), "{a}", "{b}")
    plan = cli("plan", "--format", "json", *words).json()
    assert (plan["points"], plan["excluded"]) == (2, 2)
    assert re.search(r"metrics: .*ncu .*--metrics sm__warps_active\S+ .* 4 1000000\n", cli("plan", *words).out)
    assert not launches()
    assert not Path("outputs").exists()


def test_plan_prints_the_batch_script(cli, program):
    words = (
        "executor.partition=big",
        "executor=slurm",
        "executor.setup=[module load cuda]",
        "executor.sbatch.mail-type=END",
        "executor.time=12:00:00",
    )
    script = cli("plan", *words, "params.n=range(120)", "executor.max_parallel=2", "--", program(), "{n}").out
    for line in (
        "--partition=big",
        "--array=0-2%2",
        "--gres=gpu:1",
        "--mail-type=END",
        "--time=12:00:00",
        "module load cuda",
    ):
        assert f"{line}\n" in script


def test_init_writes_a_campaign_that_runs_the_same_command(cli, program, launches):
    cli("init", "--", program(), "4096", "--block", "256", "--eps=0.5", "two words")
    assert list(sweeper.run("app.yaml"))[:3] == ["arg1", "block", "eps"]
    assert launches() == ["4096 --block 256 --eps=0.5 two words"]
    assert "exists already" in cli("init", "--", "./app", code=2).err

    written = Path("app.yaml").read_text()
    uncommented = re.sub(r"# (where|metrics|capture|check|timeout|repeats)", r"\1", written)
    Path("app.yaml").write_text(uncommented)
    assert cli("plan", "app.yaml", "params.arg1=8,4096", "--format", "json").json()["points"] == 1


def test_hydra_habits_work(cli, program, launches):
    cli("run", "-m", "+params.x=1,2", "++repeats=1", "--", program(), "${params.x}")
    assert sorted(launches()) == ["1", "2"]
    assert "profiler: ncu" in cli("run", "campaign=saxpy", "profiler=ncu", "--cfg", "job").out


def test_occupancy_names_the_limiter_and_the_next_step(cli):
    answer = cli("occupancy", "--arch", "8.6", "--threads", 256, "--registers", 48, "--format", "json").json()
    assert (answer["blocks_per_sm"], answer["occupancy"], answer["limiter"]) == (5, 40 / 48, "registers")
    assert answer["next_step"] == "at most 40 registers gives 100%"
    assert "The best block sizes, at 100%: 64, 128, 256, 512, 1024." in cli("occupancy", "--arch", "sm_75").out


def test_metrics_lists_both_tools_names(cli):
    assert "dram__bytes_op_read.sum" in cli("metrics", "dram_read_bytes").out


def test_doctor_says_what_is_missing_and_how_to_fix_it(cli, machine):
    machine(gpus=0, tools=["nsys"])
    checks = {check["what"]: check for check in cli("doctor", "--format", "json").json()}
    assert (checks["GPU"]["ok"], checks["nsys"]["ok"], checks["ncu"]["ok"]) == (False, True, False)
    assert "Install Nsight Compute" in checks["ncu"]["remedy"]


@pytest.mark.slow
def test_doctor_tries_the_counters_and_says_why_they_are_denied(cli, machine, monkeypatch, real):
    machine(tools=["ncu"])
    monkeypatch.setenv("SWEEPER_TOOL_PATH", str(Path(real("nvcc")).parent))
    monkeypatch.setenv("STANDIN_SAYS_NCU", "==ERROR== ERR_NVGPUCTRPERM")
    assert re.search(r"counters by ncu: a trial failed\n.*NVreg_Restrict", cli("doctor").out)


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_every_commands_help_has_an_example(cli, capsys, name):
    with pytest.raises(SystemExit):
        cli(name, "--help")
    assert f"example:\n  sweeper {name}" in capsys.readouterr().out


@pytest.mark.parametrize("command", all_commands(), ids=COMMAND_NAMES)
def test_every_example_is_accepted_by_its_command(command):
    for example in command.examples:
        words = re.search(r"sweeper (.*?)( [>|] |\)\"|$)", example)[1]  # without the shell's own syntax round it
        parsed_command, _ = parse(shlex.split(words))
        assert parsed_command.name == command.name


@pytest.mark.parametrize("command", all_commands(), ids=COMMAND_NAMES)
def test_every_option_has_a_help_text(command):
    assert [action.dest for action in command.parser._actions if action.help in (None, "", argparse.SUPPRESS)] == []


def test_every_module_of_a_command_is_in_the_registry():
    modules = Path(sweeper.__file__).parent.glob("cli/commands/[!_]*.py")
    assert {module.stem.rstrip("_") for module in modules} == set(COMMAND_NAMES)


@pytest.mark.parametrize("words", [["--help"], ["run", "--help"]])
def test_help_imports_no_heavy_library(words):
    """The first of these loads every command, and makes its parser."""
    printed = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sweeper", *words], capture_output=True, text=True, check=True
    )
    assert "sweeper.cli.registry" in printed.stderr
    assert not re.search(r"\b(pandas|numpy|hydra|pyarrow|argcomplete)\b", printed.stderr)
