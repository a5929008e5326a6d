"""These tests give sweeper the lists of jobs that a scheduler may print, and those that it should not print."""

import shutil
from pathlib import Path

import pytest

from sweeper.executors.batch import following
from sweeper.hosts import store_files
from sweeper.hosts.workspace import Workspace

pytestmark = pytest.mark.usefixtures("commands")

SUBMITTING = {
    "slurm": ("sbatch", "echo Submitted batch job 7"),
    "pbs": ("qsub", "echo '7[].server'"),
    "lsf": ("bsub", "echo 'Job <7> is submitted to queue <q>.'"),
    "sge": ("qsub", "echo 7.1-2:1"),
}
LISTING = {"slurm": "squeue", "pbs": "qstat", "lsf": "bjobs", "sge": "qstat"}


@pytest.fixture
def submit(cli, commands, monkeypatch):
    """Return a function that submits two tasks from the store `o`, to a scheduler that never lists or starts them."""
    monkeypatch.setattr(following, "_MAX_UNLISTED_SECONDS", 0)
    commands("srun", "")

    def run(name, *, wait=False, code=0):
        commands(*SUBMITTING[name])
        keys = (f"executor={name}", f"executor.wait={wait}", "executor.chunk=1", "params.n=1,2")
        return cli("run", *keys, "--out", "o", "--", "true", "{n}", code=code)

    return run


@pytest.mark.parametrize(
    ("name", "listing"),
    [
        ("slurm", "echo '7_0 main true root R'"),
        ("pbs", "echo '7[].server  true  me  0  R  workq'"),
        ("pbs", "echo 'Job Id: 7[].server'; echo '    Job_Name = x'; echo '    job_state = B'"),
        ("pbs", "echo 'Job Id: 7[0].server'"),
        ("lsf", "echo 'LSF is down. Please wait ...' >&2"),
        ("lsf", "echo '7 RUN'"),
        ("sge", ""),
        ("sge", "echo '<comunication_error/>'"),
    ],
)
def test_a_queue_that_cannot_be_read_does_not_pass_for_an_empty_one(cli, commands, submit, name, listing):
    submit(name)
    commands(LISTING[name], listing)
    assert "The queue cannot be read" in cli("cancel", "o", code=2).err
    assert "The queue cannot be read" in submit(name, code=2).err
    assert len(list(Path("o/jobs").iterdir())) == 1


def test_a_follower_says_at_once_that_the_queue_is_silent_and_later_gives_up(commands, submit, monkeypatch):
    monkeypatch.setattr(following, "_MAX_SILENCE_SECONDS", 0.5)
    commands("bjobs", "echo 'LSF is down' >&2; exit 255")
    messages = submit("lsf", wait=True, code=2).err
    assert "LSF is down. sweeper asks again" in messages
    assert "LSF is down. The jobs may still be running" in messages
    assert list(Path("o/jobs").glob("*/environment"))


def test_a_job_that_is_never_listed_is_reported(submit):
    assert "bjobs lists no job named true-" in submit("lsf").err


def test_the_queue_is_that_of_the_real_user_whatever_the_variables_say(commands, submit, monkeypatch):
    monkeypatch.setenv("LOGNAME", "somebody")
    commands("squeue", """case "$*" in *"--user=$(id -un) "*) touch asked;; esac""")
    submit("slurm")
    assert Path("asked").exists()


def test_only_the_scheduler_that_has_a_stores_jobs_is_asked_and_a_machine_may_lack_it(cli, commands, submit):
    submit("pbs")
    for name in ("squeue", "bjobs", "qconf"):
        commands(name, "touch asked")
    commands("qstat", "echo 'cannot connect to server' >&2; exit 1")
    assert "cannot connect" in cli("status", "o", code=2).err
    commands("qstat", "echo 'SGE 8.1.9'; exit 1")
    status = cli("status", "o")
    assert "2 pending" in status.out
    assert "o may have tasks in the queue of PBS" in status.err
    assert "may have tasks" in cli("cancel", "o", code=2).err
    assert not Path("asked").exists()


def test_tasks_that_grid_engine_cannot_start_are_reported_and_not_waited_for(cli, commands):
    commands("qsub", """sed -n 's/^#$ -N //p' "$1" > name; echo 'Your job-array 7.1-2:1 ("x") has been submitted'""")
    job = "<JB_job_number>7</JB_job_number><JB_name>$(cat name)</JB_name><state>Eqw</state><tasks>1-2:1</tasks>"
    commands(
        "qstat",
        f'case $1 in -xml) echo "<job_info><job_list>{job}</job_list></job_info>";;\n'
        "-j) echo 'error reason    1:   no such folder';; esac",
    )
    messages = cli("run", "executor=sge", "executor.chunk=1", "params.n=1,2", "--", "true", "{n}", code=2).err
    assert "2 tasks could not be started. It says: no such folder." in messages
    assert "qmod -cj 7" in cli("status", "outputs/true").out


def test_a_job_that_is_not_listed_at_once_is_still_followed(cli, commands):
    commands("bsub", """sed -n 's/^#BSUB -J "\\(.*\\)\\[.*/\\1/p' > name; echo 'Job <7> is submitted to queue <q>.'""")
    commands(
        "bjobs",
        'echo >> looks; if [ $(wc -l < looks) = 2 ]; then echo "7 me PEND q login   $(cat name)[1] Jan 27 09:33"\n'
        "else echo 'No unfinished job found' >&2; exit 255; fi",
    )
    cli("run", "executor=lsf", "--", "true", code=1)
    assert len(Path("looks").read_text()) == 4  # not listed, listed, gone, and once more for the logs


def test_doctor_names_the_schedulers_whose_commands_are_here(cli, machine):
    machine(gpus=0, tools=[])
    checks = cli("doctor", "--format", "json").json()
    found = {check["what"]: check["found"] for check in checks}
    assert found["LSF"] == str(Path("bin/bsub").resolve())
    assert found["PBS or Grid Engine"] == str(Path("bin/qsub").resolve())


def test_a_hosts_masked_variables_are_not_offered_to_home(submit, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    submit("lsf")
    shutil.copytree("o", Workspace("guest").store)
    _, entries = store_files.listing("guest", "")
    on_host = {path.name for path in Path("o/jobs").glob("*/*")}
    assert on_host - {Path(name).name for name in entries} == {"environment"}
