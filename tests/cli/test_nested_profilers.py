"""A profiler in the command or the prefix is refused, with the line that asks sweeper for the same."""

import ast
import re
import shlex
import subprocess
from pathlib import Path

import pytest

import sweeper
from sweeper.planning.wrappers.detection import starts_in

NCU_METRIC = "dram__bytes_read.sum"


@pytest.fixture
def app(program):
    return program("echo PROFILER start; echo KERNEL k 5 inst_issued=3")


def suggestion(refusal):
    """Return the words of the corrected command that a refusal ends with."""
    return shlex.split(refusal.err.splitlines()[-1])


@pytest.mark.parametrize(
    ("typed", "corrected"),
    [
        ("-- nvprof --metrics ipc,sm_efficiency ./app {n}", "profiler=nvprof metrics=ipc,sm_efficiency -- ./app {n}"),
        (
            "-- /opt/cuda/bin/pgprof --csv --log-file x.csv -m ipc -e inst_issued ./app {n}",
            "profiler=nvprof metrics=ipc,event:inst_issued -- ./app {n}",
        ),
        (
            "-- nvprof --print-gpu-trace --profile-from-start off ./app {n}",
            "profiler=nvprof 'profiler_args.summary=--print-gpu-trace --profile-from-start off' "
            "'profiler_args.metrics=--profile-from-start off' -- ./app {n}",
        ),
        (
            f"metrics=ipc -- ncu.exe --metrics={NCU_METRIC} -f -o report{{n}} ./app {{n}}",
            f"profiler=ncu keep_reports=true metrics=ipc,{NCU_METRIC} -- ./app {{n}}",
        ),
        (
            "-- nv-nsight-cu-cli --set full --metrics ipc --cache-control none -c {n} ./app",
            "profiler=ncu metrics=full,ipc 'profiler_args.metrics=--cache-control none -c {n}' "
            "'profiler_args.summary=-c {n}' -- ./app",
        ),
        (
            "-- nsys profile --stats=true -t cuda -f true ./app {n}",
            "profiler=nsys 'profiler_args.summary=-t cuda' -- ./app {n}",
        ),
        ("-- nsys nvprof --print-gpu-trace ./app {n}", "profiler=nsys -- ./app {n}"),
        ("-- env A=1 timeout 9 ncu ./app {n}", "profiler=ncu 'prefix=env A=1 timeout 9' -- ./app {n}"),
        (
            "'prefix=nice -n 1 nvprof -m ipc' -- ./app {n}",
            "profiler=nvprof metrics=ipc 'prefix=nice -n 1' -- ./app {n}",
        ),
        ("prefix=ncu profiler=nsys --fresh -- ./app {n}", "--fresh profiler=ncu -- ./app {n}"),
        ("""-- sh -c 'echo "$(ncu ./app {n})"'""", """profiler=ncu -- sh -c 'echo "$(./app {n})"'"""),
        ("'command=ncu ./app {n}'", "profiler=ncu -- ./app {n}"),
        (
            """-- sh -ec 'cd . && X="a b" nvprof -m ipc ./app {n} "$HOME" 2>&1 | cat'""",
            """profiler=nvprof metrics=ipc -- sh -ec 'cd . && X="a b" ./app {n} "$HOME" 2>&1 | cat'""",
        ),
        (
            """-- sh -c "sh -c 'ncu ./app {n}'" """,
            """profiler=ncu -- sh -c "sh -c './app {n}'" """,
        ),
    ],
)
def test_the_refusal_rewrites_the_line_and_that_line_runs(cli, app, launches, machine, typed, corrected):
    calls = machine()
    refusal = cli("run", "params.n=2", *shlex.split(typed), code=2)
    assert suggestion(refusal) == ["sweeper", "run", "params.n=2", *shlex.split(corrected)]
    assert not launches()
    assert not calls()
    assert not Path("outputs").exists()

    cli(*suggestion(refusal)[1:])
    assert {call.tool for call in calls()} == {re.search(r"profiler=(\w+)", corrected)[1]}


@pytest.mark.parametrize(
    "wrapper",
    [
        "sudo -E -u root",
        "/usr/bin/time -v -o ncu",
        "mpirun --mca btl self -np 2 --oversubscribe -x A",
        "numactl --cpunodebind 0 -l",
        "taskset -c 0",
        "conda run -n base",
        "apptainer exec --nv -B /data a.sif",
    ],
)
def test_the_wrappers_before_a_profiler_become_the_prefix_even_with_no_gpu(cli, app, wrapper):
    refusal = cli("plan", "--", *wrapper.split(), "ncu", app, code=2)
    assert suggestion(refusal) == ["sweeper", "plan", "profiler=ncu", f"prefix={wrapper}", "--", app]


@pytest.mark.parametrize(
    "command",
    [
        "./app ncu ./app",
        "./app --tool nvprof x",
        "cat ./ncu app",
        "./ncu.sh ./app",
        "time -p ./app nsys profile x",
        "sudo -u ncu ./app",
        "mpirun --oversubscribe ./app ncu x",
        "sh app ncu x",
        "sh -c './app ncu x > ncu; echo \"; ncu x\" # ; ncu x'",
        "sh -c 'ncu --version > v; ./app; nsys stats a.nsys-rep; ncu --import a.ncu-rep'",
    ],
)
def test_an_argument_or_a_file_with_a_profilers_name_is_no_profiler(cli, app, program, monkeypatch, command):
    for name in ("ncu.sh", "time", "sudo", "mpirun"):
        program("", name)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=":")
    cli("plan", "profiler=ncu", "--", *shlex.split(command))


def test_with_profiler_none_the_users_own_profiler_is_launched(cli, app, program, launches):
    cli("run", "profiler=none", "--", program('shift 2; "$@"', "nvprof"), "-m", "ipc", app, "x")
    assert launches() == ["-m ipc ./app x", "x"]


def test_a_profiler_in_the_value_of_one_point_is_found(cli, app, launches):
    words = ("params.n=1,2", "params.tool=['nice','ncu --set full']", "--", "{*tool}", app, "{n}")
    assert "at n=1 tool=ncu --set full, command starts ncu" in cli("run", *words, code=2).err
    assert not launches()


def test_a_file_a_dictionary_and_init_are_each_told_in_their_own_terms(cli, app, machine):
    machine()
    Path("c.yaml").write_text("command: ./app\nprefix: nvprof -m ipc")
    corrected = suggestion(cli("run", "c.yaml", "--out", "o", code=2))
    assert " ".join(corrected) == "sweeper run c.yaml --out o profiler=nvprof metrics=ipc prefix=null -- ./app"
    cli(*corrected[1:])

    campaign = {"command": "nvprof -m ipc ./app 'a b'"}
    with pytest.raises(sweeper.SweeperError, match="command starts nvprof") as refusal:
        sweeper.run(campaign)
    overrides = ast.literal_eval(re.search(r"sweeper.run\(campaign, (.*)\)", str(refusal.value))[1])
    assert sweeper.run(campaign, overrides)["ipc"].tolist() == [1.25]

    lines = cli("init", "--", "nvprof", "-m", "ipc", app, "4096", code=2).err.splitlines()
    assert [lines[-3], lines[-1]] == ["  sweeper init -- ./app 4096", "  profiler=nvprof metrics=ipc"]
    assert not Path("nvprof.yaml").exists()


def test_the_corrected_line_holds_no_secret(cli, app):
    refusal = cli("run", "env.HF_TOKEN=hunter22", "env.N=1", "--", "ncu", app, code=2)
    assert "hunter22" not in refusal.err
    assert suggestion(refusal)[2:4] == ["env.HF_TOKEN=${oc.env:HF_TOKEN}", "env.N=1"]


@pytest.mark.parametrize(
    ("tool", "option_line"),
    [
        ("ncu", r"^  (?:(-\w) \[ )?(--[\w-]+)(?: \])?( arg)?"),
        ("nvprof", r"^ +(?:(-\w), +)?(--[\w-]+)( <)?"),
    ],
)
def test_the_program_is_found_after_every_option_of_the_real_tool(real, tool, option_line):
    help_text = subprocess.run([real(tool), "--help"], capture_output=True, text=True).stdout
    options = re.findall(option_line, help_text, re.MULTILINE)
    assert len(options) > 50
    for short, long, takes_value in options:
        for name in filter(None, (short, long)):
            words = [tool, name, "value", "./app"] if takes_value else [tool, name, "./app"]
            assert next(starts_in(words, Path())).after == ("./app",), name
