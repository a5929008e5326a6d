"""A value of `env` that comes from the environment, or whose name marks a secret, reaches only the program."""

from pathlib import Path

import pandas as pd
import pytest

from tests.process.test_processes import is_alive
from tests.slurm import wait_until

SECRET = "hf_kT93xQ7mLp2w"


def files_with_secret(store):
    def content(path):
        return pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else path.read_bytes()

    return [path for path in Path(store).rglob("*") if path.is_file() and SECRET.encode() in content(path)]


@pytest.mark.parametrize(
    ("name", "written"),
    [("HF_TOKEN", "${oc.env:X}"), ("ENDPOINT", "${oc.env:X}"), ("DB_PASSWORD", SECRET), ("URL", "a:${oc.env:X}@{n}")],
)
def test_it_is_in_no_file_or_output_even_if_the_program_prints_it(cli, program, machine, monkeypatch, name, written):
    machine()
    monkeypatch.setenv("X", SECRET)
    app = program(f'echo "${name}" >> got; echo "KERNEL k 5"; echo "bad ${name}"; [ $1 = 1 ]')
    Path("c.yaml").write_text(f"command: {app} {{n}}\nparams: {{n: [1, 2]}}\nenv: {{{name}: '{written}'}}")
    commands = [cli("plan", "c.yaml"), cli("run", "c.yaml", "capture.word=bad (.*)", "--out", "o", code=1)]
    commands += [cli(*words.split()) for words in ("report o", "status o", "output o n=2", "plan c.yaml --format json")]
    assert all(SECRET in line for line in Path("got").read_text().splitlines())
    assert files_with_secret("o") == []
    assert not any(SECRET in command.out + command.err for command in commands)


def test_a_changed_value_is_measured_afresh_and_the_stored_campaign_reads_it_again(cli, program, launches, monkeypatch):
    Path("c.yaml").write_text(f"command: {program()}\nenv: {{THREADS: '${{oc.env:X}}'}}")
    for value, file, launched in (("4", "c.yaml", 1), ("8", "c.yaml", 1), ("4", "o/campaign.yaml", 0)):
        monkeypatch.setenv("X", value)
        cli("run", file, "--out", "o")
        assert len(launches()) == launched


def test_a_kill_during_an_nsys_launch_ends_the_program_and_leaves_no_environment(
    real, spawn, program, monkeypatch, tmp_path
):
    real("nsys")
    monkeypatch.setenv("MY_VARIABLE", SECRET)
    store = tmp_path / "o"
    run = spawn("run", "profiler=nsys", "--out", store, "--", program("echo $$ > pid; exec sleep 600"))
    wait_until(lambda: Path("pid").exists() and Path("pid").read_text(), "the launch")
    run.kill()
    wait_until(lambda: not is_alive("pid"), "the end of the program")
    wait_until(lambda: not list(store.glob("logs/*")), "the removal of its logs")
    assert files_with_secret(store) == []


def test_it_is_hidden_with_a_line_end_and_in_a_path_that_is_still_followed(cli, program, launches, monkeypatch):
    monkeypatch.setenv("X", f"{SECRET}\n")
    Path("c.yaml").write_text(f"command: {program('cat $HF_TOKEN; echo $HF_TOKEN; exit 1')}\n")
    words = ("run", "c.yaml", "env.HF_TOKEN=${oc.env:X}", "--out", "o")
    for content, launched in (("a", 1), ("a", 0), ("b", 1)):
        Path(SECRET).write_text(content)
        command = cli(*words, code=1)
        assert len(launches()) == launched
        assert SECRET not in command.out + command.err
    assert files_with_secret("o") == []


@pytest.mark.parametrize("written", ["['HF_TOKEN=${oc.env:X}']", f"{{HF_TOKEN: [{SECRET}]}}"])
def test_a_mistake_under_env_is_told_without_the_value(cli, monkeypatch, written):
    monkeypatch.setenv("X", SECRET)
    Path("c.yaml").write_text(f"command: 'true'\nenv: {written}")
    messages = cli("plan", "c.yaml", code=2).err
    assert "env: " in messages
    assert SECRET not in messages


def test_the_real_nsys_keeps_no_copy_of_what_the_program_printed(cli, real, program, tmp_path):
    real("nsys")
    store = tmp_path / "o"
    cli("run", "profiler=nsys", f"env.HF_TOKEN={SECRET}", "--out", store, "--", program("echo $HF_TOKEN"), code=1)
    assert list(store.rglob("*.sqlite"))
    assert files_with_secret(store) == []


def test_a_secret_that_a_message_cuts_short_is_hidden_too(cli, program):
    app = program('echo "error: bad token $MY_TOKEN"; exit 1')
    command = cli("run", f"env.MY_TOKEN={SECRET}{'x' * 400}", "--out", "o", "--", app, code=1)
    assert "bad token" in command.err
    assert SECRET not in command.out + command.err
    assert files_with_secret("o") == []
