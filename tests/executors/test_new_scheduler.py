"""A new way to run parts is one class with its settings, and one entry in the registry."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

import sweeper
from sweeper.config.fields import key, text, whole
from sweeper.executors import parts
from sweeper.executors.base import Executed, Executor


class Toy(Executor):
    """This scheduler runs its tasks at once, one after another, each with the queue's name in its environment."""

    @dataclass(frozen=True)
    class Settings:
        """These are the keys under `executor`."""

        queue: str = key(text, "short", description="The tasks wait in this queue.")
        chunk: int = key(whole(1), 2, description="Each task gets at most this many points.")

    def execute(self, assignment, reassign):
        run = assignment.run
        due = parts.points_to_submit(self.invocation, assignment)
        if not parts.needs_tasks(self.invocation, assignment, due, has_queued_tasks=False):
            return Executed(run, has_stored=False)
        count = parts.share_count(self.campaign, len(due), self.settings.chunk)
        shares = parts.split_into_shares(self.campaign, due, count)
        parts.write_parts(self.invocation, run, shares)
        env = {**os.environ, **parts.variables_for_parts(self.invocation), "TOY_QUEUE": self.settings.queue}
        for number in range(len(shares)):
            task = [sys.executable, "-m", "sweeper.executors.parts", self.store.path, run.run_id, str(number)]
            subprocess.run(task, env=env, check=True)
        return Executed(run)

    def wait(self, executed):
        parts.report_from_nodes(self.store, executed.run)

    def script(self):
        return f"#TOY --queue={self.settings.queue}"


pytestmark = pytest.mark.usefixtures("toy_scheduler")


def test_its_tasks_measure_each_point_once(cli, program, launches):
    app = program("echo $TOY_QUEUE >> queues")
    words = ("run", "executor=toy", "executor.queue=x", "params.n=1,2,3", "--out", "o", "--", app, "{n}")
    assert "3 done" in cli(*words).err
    assert sorted(launches()) == ["1", "2", "3"]
    assert Path("queues").read_text().split() == ["x", "x", "x"]
    assert len(list(Path("o/nodes").iterdir())) == 2
    assert sweeper.table("o")["n"].tolist() == [1, 2, 3]

    cli(*words)
    assert launches() == []


def test_a_search_spends_its_budget_in_one_task(cli, program, launches):
    words = ("run", "executor=toy", "params.n=range(9)", "search.budget=3", "--out", "o", "--", program(), "{n}")
    cli(*words)
    assert len(launches()) == 3
    assert len(list(Path("o/nodes").iterdir())) == 1

    cli(*words)
    assert launches() == []


@pytest.mark.parametrize(
    ("written", "queue"),
    [
        ("executor: toy", "short"),
        ("executor: {name: toy, queue: long}", "long"),
        ("defaults: [executor: toy]", "short"),
        ("defaults: [executor: toy]\nexecutor: {queue: long}", "long"),
    ],
)
def test_a_file_chooses_it_in_any_form_and_its_defaults_are_its_own(cli, written, queue):
    Path("c.yaml").write_text(f"{written}\ncommand: 'true'")
    assert cli("plan", "c.yaml", "--format", "json").json()["batch_script"] == f"#TOY --queue={queue}"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["executor=toy", "executor.qeueu=x"], "Did you mean queue?"),
        (["executor.chunk=3"], "'chunk' is a setting for slurm, pbs, lsf, sge and toy. Add executor=slurm, or name"),
        (["executor=tyo"], "Did you mean toy?"),
    ],
)
def test_a_mistake_in_its_name_or_its_keys_is_named(cli, words, message):
    assert message in cli("plan", *words, "--", "true", code=2).err
