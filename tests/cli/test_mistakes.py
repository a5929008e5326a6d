"""A mistake gets a message that says what to do, and never a traceback or a half-made folder."""

import json
import resource
from pathlib import Path

import pytest

import sweeper
from sweeper.store.layout import FORMAT


def exploding_yaml():
    """Return twelve lines whose aliases would expand to billions of items."""
    lines = ["a0: &a0 [x, x]"]
    for level in range(1, 12):
        aliases = ", ".join([f"*a{level - 1}"] * 9)
        lines.append(f"a{level}: &a{level} [{aliases}]")
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("line", "fragments"),
    [
        ("repeat: 3", ["'repeat'", "Did you mean repeats?"]),
        ("command: ./app {thread}", ["command uses {thread}", "Did you mean {threads}?"]),
        ("metrics: [achieved_ocupancy]", ["metrics", "Did you mean achieved_occupancy?"]),
        ("metrics: memmory", ["Did you mean memory?"]),
        ("objective: durration", ["objective", "duration"]),
        ("profiler: nvporf", ["profiler", "Did you mean nvprof?"]),
        ("executor: slrum", ["executor", "Did you mean slurm?"]),
        ("executor: {name: slurm, partiton: a}", ["executor", "Did you mean partition?"]),
        ("command: ./ap {threads}", ["command", "'./ap' does not exist", "Did you mean app?"]),
        ("command: app {threads}", ["Did you mean ./app?"]),
        ("command: ./c.yaml {threads}", ["not executable", "chmod +x"]),
        ("command: sh gone.sh {threads}", ["gone.sh"]),
        ("params: {threads: 'range(5, 1)'}", ["params: threads", "'range(5, 1)' is empty"]),
        ("params: {threads: 'rnage(1, 5)'}", ["Did you mean range?"]),
        ("params: {threads: 'range(0, 1000000000000)'}", ["1,000,000,000,000 values"]),
        ("params: {threads: 'range(99999)', b: 'range(99999)'}", ["9,999,800,001 combinations"]),
        ("params: {threads: []}", ["empty"]),
        ("where: [threads > 999]", ["where", "'threads > 999'", "every point"]),
        ("where: [1 / (threads - 32) > 0]", ["where", "divides by zero", "threads=32"]),
        ('where: [\'__import__("os").system("touch x")\']', ["where", "not arithmetic"]),
        ("where: [9**9**9 > threads]", ["too large"]),
        ("where: [thread > 1]", ["Did you mean threads?"]),
        ("kernels: '('", ["kernels", "'(' is not a regular expression"]),
        ("capture: {a: '(a)(b)'}", ["capture: a", "2 groups"]),
        ("command: {binary} {threads}", ["line", "{binary}", "quotes"]),
        ("command: {binary}", ["there is no build"]),
        ("command: ./app {threads} | tee log", ["command", "'|'", "shell"]),
        ("command: ./app {threads} >out", ["'>'"]),
        ("command: N=3 ./app {threads}", ["under env"]),
        ("build: make", ["build", "{binary}", "copy"]),
        ("build: nocc -o {binary}", ["build", "'nocc' was not found"]),
        ("build: cc gone.c -o {binary}", ["build", "'gone.c' does not exist"]),
        ("params: {threads: 'range(1,4'}", ["not closed"]),
        ("hydra: {run: {dir: x}}", ["--out DIR"]),
        ("timeout: 5s", ["timeout", "'5s'"]),
        ("repeats: 0", ["repeats"]),
        ("shard: 8/8", ["shard", "'8/8'"]),
        ("arch: sm_42", ["arch", "sm_42"]),
        ("per: [thread]", ["per", "Did you mean threads?"]),
        ("stdin: gone.txt", ["stdin", "gone.txt"]),
        ("inputs: ['*.dat']", ["inputs", "matches no file"]),
        ("geometry: {block: threads / 5}", ["geometry", "ceil()"]),
        ("env: {A: '${HOME}'}", ["env.A", "oc.env"]),
        ("defaults: [size: small]", ["defaults", "size"]),
        ("points: gone.csv", ["points", "gone.csv"]),
        (exploding_yaml(), ["aliases"]),
        ("x: " + "[" * 500 + "]" * 500, ["nested"]),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_mistake_names_the_file_the_key_and_the_fix_and_leaves_no_folder(cli, program, launches, line, fragments):
    sound = {"command": f"{program()} {{threads}}", "params": "{threads: [32, 64]}"}
    sound_lines = [f"{key}: {value}" for key, value in sound.items() if not line.startswith(key)]
    Path("c.yaml").write_text("\n".join([*sound_lines, line]))
    error = cli("run", "c.yaml", code=2).err
    for fragment in ("c.yaml", *fragments):
        assert fragment in error
    assert not Path("outputs").exists()
    assert not launches()


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["rnu"], "Did you mean run?"),
        (["-m", "threads=1,2"], "Type: sweeper run"),
        (["run", "threads=1,2"], "Did you mean params.threads?"),
        (["run", "reducton"], "Did you mean reduction?"),
        (["run", "./app", "5"], "after --"),
        (["run", "hydra/launcher=joblib"], "executor=slurm"),
        (["run", "-m", "profiler=ncu,nsys"], "only params are swept"),
        (["init", "--", "mpirun", "-n", "4", "./app"], "prefix: mpirun"),
        (["run", "--bogus"], "sweeper run --help"),
        (["show", "."], "is not a store"),
        (["run", "--out", ".", "--", "true"], "is not a store"),
        (["occupancy", "--arch", "sm_86", "--threads", "0"], "at least 1"),
        (["import", "gone"], "does not exist"),
    ],
)
def test_a_wrong_request_gets_one_line_that_says_what_to_type(cli, program, words, advice):
    program()
    error = cli(*words, code=2).err
    assert advice in error
    assert error.count("\n") == 1


def test_a_parameter_that_nothing_uses_gets_a_warning(cli, program):
    warnings = cli("plan", "params.a=1,2", "params.b=1,2", "derive.c=2*a", "--", program(), "{c}").err
    assert "'b' is unused" in warnings
    assert "'a'" not in warnings


def test_a_store_from_a_newer_sweeper_is_refused_and_left_alone(cli):
    cli("run", "--", "true")
    (record,) = Path("outputs/true/runs").iterdir()
    record.write_text(json.dumps({"format": FORMAT + 1}))
    for words in (("show", "outputs/true"), ("run", "--", "true")):
        assert "newer sweeper" in cli(*words, code=2).err
    assert list(record.parent.iterdir()) == [record]


def test_a_damaged_file_is_named_and_only_its_points_are_measured_again(cli, program, launches):
    words = ("run", "params.n=1,2", "--", program(), "{n}")
    cli(*words)
    launches()
    (damaged,) = Path("outputs/app/results/n=2").absolute().iterdir()
    damaged.write_bytes(damaged.read_bytes()[:500])
    assert str(damaged) in cli(*words, code=2).err
    assert str(damaged) in cli("show", "outputs/app", code=2).err
    damaged.unlink()
    cli(*words)
    assert launches() == ["2"]


def test_a_disk_that_fills_gives_a_clear_message_and_loses_nothing(cli, spawn, program):
    app = program()
    cli("run", "params.n=1", "--", app, "{n}")
    full = spawn(
        "run",
        "params.n=1,2",
        "--",
        app,
        "{n}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
    )
    assert "Cannot write to outputs/app" in full.communicate()[1]
    assert full.returncode == 2
    assert sweeper.table("outputs/app")["n"].tolist() == [1]
    assert not list(Path("outputs/app/.tmp").iterdir())


def test_a_folder_that_cannot_be_written_gives_a_clear_message(cli):
    assert "Cannot write to /proc/version/x" in cli("run", "--out", "/proc/version/x", "--", "true", code=2).err


def test_the_python_functions_raise_sweeper_error():
    for call in (sweeper.run, sweeper.load, sweeper.table, sweeper.read_log):
        with pytest.raises(sweeper.SweeperError, match="gone"):
            call("gone")
    assert list(Path().iterdir()) == []
