"""Tab completes commands, options and campaign keys in a real shell, once one line has switched that on."""

import os
import pty
import select
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import sweeper
from sweeper.cli.campaign_completion import campaign_words

ANSWER_SECONDS = 60


@pytest.fixture(autouse=True)
def only_sweeper_on_path(tmp_path, monkeypatch):
    """Put `sweeper` on the path without the scripts of its libraries, as pipx does."""
    folder = tmp_path / "bin"
    folder.mkdir()
    script = folder / "sweeper"
    script.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m sweeper "$@"\n')
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:/usr/bin:/bin")
    monkeypatch.setenv("PYTHONPATH", str(Path(sweeper.__file__).parents[1]))


@pytest.fixture
def after_typing(tmp_path):
    """Give a function that types into an interactive bash, and returns the line as it then stands."""
    startup = tmp_path / "bashrc"
    startup.write_text(
        'eval "$(sweeper completion bash)"\n'
        # Ctrl-T prints the line between markers, and clears it.
        """bind -x '"\\C-t": printf "<<%s>>" "$READLINE_LINE"; READLINE_LINE='\n"""
    )
    keyboard, terminal = pty.openpty()
    bash = subprocess.Popen(
        ["bash", "--noprofile", "--rcfile", startup, "-i"],
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        env={**os.environ, "INPUTRC": os.devnull, "HISTFILE": os.devnull, "TERM": "dumb"},
        start_new_session=True,
    )

    def type_keys(keys):
        os.write(keyboard, f"{keys}\x14".encode())
        screen = b""
        while b">>" not in screen:
            is_ready, _, _ = select.select([keyboard], [], [], ANSWER_SECONDS)
            assert is_ready, screen
            screen += os.read(keyboard, 4096)
        return screen.decode().partition("<<")[2].partition(">>")[0]

    yield type_keys
    bash.kill()
    bash.wait()
    os.close(keyboard)
    os.close(terminal)


def test_bash_completes_commands_options_and_their_values(after_typing):
    Path("stored").mkdir()
    assert after_typing("sweeper hist\t") == "sweeper history "
    assert after_typing("sweeper show sto\t") == "sweeper show stored/"
    assert after_typing("sweeper show stored --desc\t") == "sweeper show stored --descending "
    assert after_typing("sweeper run --format mark\t") == "sweeper run --format markdown "


def test_bash_completes_campaigns_keys_and_their_values(after_typing):
    Path("study.yaml").touch()
    Path("study.log").touch()
    assert after_typing("sweeper run redu\t") == "sweeper run reduction "
    assert after_typing("sweeper plan stu\t") == "sweeper plan study.yaml "
    assert after_typing("sweeper run pro\t") == "sweeper run profile"
    assert after_typing("sweeper run saxpy --fresh time\t") == "sweeper run saxpy --fresh timeout="
    assert after_typing("sweeper run profiler=nc\t") == "sweeper run profiler=ncu "


def test_bash_completes_the_names_of_columns(after_typing, cli):
    cli("run", "params.tile=1", "params.depth=1", "--out", "o", "--", "true", "{tile}", "{depth}")
    assert after_typing("sweeper show o --columns tile,dur\t") == "sweeper show o --columns tile,duration "
    assert after_typing("sweeper show o --pivot tile,dep\t") == "sweeper show o --pivot tile,depth "
    assert after_typing("sweeper run params.tile=1 --columns ti\t") == "sweeper run params.tile=1 --columns tile "


def test_bash_completes_files_and_no_keys_for_the_program(after_typing):
    Path("timer").touch()
    assert after_typing("sweeper run -- time\t") == "sweeper run -- timer "


@pytest.mark.parametrize(
    ("prefix", "words"),
    [
        ("profiler", ["profiler=", "profiler_args=", "profiler_args."]),
        ("campaign=sa", ["campaign=saxpy"]),
        ("search.b", ["search.budget="]),
        ("repeats=r", ["repeats=race"]),
        ("search.strategy=r", ["search.strategy=random"]),
        ("executor.part", ["executor.partition="]),
        ("executor=sl", ["executor=slurm"]),
        ("retry=", ["retry=true", "retry=false"]),
        ("passes=static,su", ["passes=static,summary"]),
        ("metrics=memory,achieved_o", ["metrics=memory,achieved_occupancy"]),
        ("arch=sm_86", ["arch=sm_86"]),
        ("points=ro", ["points=rows.csv"]),
        ("timeout=", []),
        ("params.", []),
        ("nothing.x=", []),
    ],
)
def test_a_word_of_a_campaign_is_finished_in_every_way_that_fits(prefix, words):
    Path("rows.csv").touch()
    assert campaign_words(prefix) == words


@pytest.mark.parametrize(("shell", "registration"), [("zsh", "compdef"), ("fish", "complete --command sweeper")])
def test_zsh_and_fish_get_code_of_their_own(cli, shell, registration):
    assert registration in cli("completion", shell).out
