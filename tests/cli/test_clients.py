"""No number is stored for a program that a client would start elsewhere. Every client here is a stand-in."""

import platform
import shlex
from pathlib import Path

import pytest

import sweeper

CLIENTS = ("ssh", "rsh", "docker", "podman", "kubectl", "sbatch", "qsub", "bsub", "srun", "mpirun", "apptainer", "sudo")


@pytest.fixture(autouse=True)
def standins(program, monkeypatch):
    program()
    for name in CLIENTS:
        program("echo v=5", name)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=":")
    for name in ("DOCKER_HOST", "CONTAINER_HOST", "SLURM_JOB_NODELIST", "SLURMD_NODENAME"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def refusal(cli, launches):
    """Give a function that returns the refusal of what is typed after `sweeper run`, which must leave no trace."""

    def refused(typed):
        message = cli("run", *shlex.split(typed), code=2).err
        assert not launches()
        assert not Path("outputs").exists()
        return message

    return refused


@pytest.mark.parametrize("profiler", ["auto", "none"])
@pytest.mark.parametrize(
    ("typed", "corrected"),
    [
        ("'prefix=ssh box' -- ./app {n}", "ssh box 'sweeper run KEYS -- ./app {n}'"),
        ("-- ssh -tt -p 22 me@box './app {n}'", "ssh -tt -p 22 me@box 'sweeper run KEYS -- ./app {n}'"),
        ("-- timeout 9 rsh box ./app {n}", "timeout 9 rsh box 'sweeper run KEYS -- ./app {n}'"),
        ("-- sh -c 'ssh box ./app'", "ssh box 'sweeper run KEYS -- sh -c ./app'"),
        ("-- kubectl -n ml exec -it pod -- ./app {n}", "kubectl -n ml exec -it pod -- sweeper run KEYS -- ./app {n}"),
        ("-- docker -H ssh://box run img ./app {n}", "docker -H ssh://box run img sweeper run KEYS -- ./app {n}"),
        (
            "-- sbatch -p gpu --wait --gres=gpu:1 job.sh {n}",
            "sweeper run KEYS executor=slurm executor.partition=gpu executor.gres=gpu:1 -- bash job.sh {n}",
        ),
        ("-- sbatch --wrap './app {n}'", "sweeper run KEYS executor=slurm -- sh -c './app {n}'"),
        (
            "'prefix=srun -n 2' -- ./app {n}",
            "sweeper run KEYS executor=slurm executor.sbatch.ntasks=2 'prefix=srun -n 2' -- ./app {n}",
        ),
        ("'prefix=bsub -K -q gpu' -- ./app {n}", "sweeper run KEYS -- ./app {n}"),
        ("-- sh -c 'echo ./app {n} | qsub'", "sweeper run KEYS -- PROGRAM ARGUMENTS"),
    ],
)
def test_a_program_on_another_machine_is_refused_with_what_to_type(refusal, profiler, typed, corrected):
    keys = f"params.n=1 profiler={profiler}"
    assert refusal(f"{keys} {typed}").splitlines()[-1] == "  " + corrected.replace("KEYS", keys)


@pytest.mark.parametrize(
    "command",
    [
        ["ssh", "box", './app "a b" {n}'],
        ["ssh", "box", "cd . && ./app a b {n}"],
        ["sh", "-c", "ssh box './app a b {n}' > log"],
    ],
)
def test_what_is_suggested_for_ssh_runs_through_a_remote_shell(refusal, cli, launches, command):
    line = refusal(f"params.n=1,2 -- {shlex.join(command)}").splitlines()[-1]
    _, _, remote_command = shlex.split(line)
    cli(*shlex.split(remote_command)[1:])
    assert sorted(launches()) == ["a b 1", "a b 2"]


def test_what_is_suggested_for_sbatch_gives_a_batch_script(refusal, cli):
    line = refusal("'prefix=sbatch -p gpu -t 30' -- ./app").splitlines()[-1]
    assert "#SBATCH --partition=gpu" in cli("plan", *shlex.split(line)[2:]).out


def test_plan_init_and_python_refuse_too(cli):
    refusal = cli("plan", "params.h=a,b", "prefix=ssh {h}", "--", "./app", code=2).err
    assert "another machine" in refusal
    assert "hosts=NAME" in refusal
    assert "ssh box 'sweeper init -- ./app 5'" in cli("init", "--", "ssh", "box", "./app", "5", code=2).err
    with pytest.raises(sweeper.SweeperError, match="another machine"):
        sweeper.run({"function": "bench.py:f", "prefix": "ssh box"})


def test_mpi_ranks_on_other_hosts_alone_are_refused(refusal, cli):
    Path("hosts").write_text("# ours\nfar1 slots=2\nfar2\n")
    assert "Run the same command on far1" in refusal("'prefix=mpirun --hostfile hosts' -- ./app")
    assert "Run the same command on far1" in refusal("-- mpirun -H far1:2 ./app")
    cli("run", f"prefix=mpirun -host far1,{platform.node()}", "--", "./app")


def test_srun_works_on_a_node_but_not_from_the_shell_that_salloc_gives(refusal, cli, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("SLURM_JOB_NODELIST", "node1")
    assert "executor=slurm" in refusal("prefix=srun -- ./app")
    monkeypatch.setenv("SLURMD_NODENAME", "node1")
    cli("run", "prefix=srun", "--", "./app")


@pytest.mark.parametrize("has_gpu", [False, True])
@pytest.mark.parametrize(
    "client", ["docker run --rm --gpus all img", "sudo podman exec -w /a box", "docker compose run bench"]
)
def test_the_client_of_a_container_is_not_measured_unasked(refusal, machine, has_gpu, client):
    if has_gpu:
        machine()
    message = refusal(f"-- {client} ./app")
    assert "add profiler=none" in message
    assert "under the key container" in message


def test_the_refusal_of_docker_run_gives_the_line_with_the_key_container(refusal):
    message = refusal("-- docker run --rm -it --gpus all -v /data:/data img:1 ./app")
    assert message.endswith("\n  sweeper run container=img:1 'container.args=-v /data:/data' -- ./app\n")


def test_a_profiler_is_never_put_round_a_client_even_for_a_printed_number(refusal, machine):
    machine()
    assert "only a client" in refusal("capture.v='v=(.)' -- sh -c 'docker run img ./app'")


@pytest.mark.parametrize("keys", [["profiler=none"], []])
def test_what_a_container_prints_is_measured_where_no_profiler_runs(cli, keys):
    done = cli("run", *keys, "capture.v=v=(.)", "--format", "json", "--", "docker", "run", "img", "-d")
    assert done.json()[0]["v"] == 5
    assert "wall time is that of docker as a whole" in done.err


def test_a_container_that_is_detached_or_on_a_remote_daemon_is_refused(refusal, monkeypatch):
    assert "Remove -d" in refusal("profiler=none -- docker run -itd img")
    assert "Add --attach" in refusal("profiler=none -- docker start box")
    assert "another machine" in refusal("profiler=none -- docker --context far run img")
    assert "another machine" in refusal("profiler=none env.DOCKER_HOST=ssh://box -- docker run img")
    monkeypatch.setenv("DOCKER_HOST", "tcp://box:2376")
    assert "another machine" in refusal("profiler=none -- docker run img")


def test_a_prefix_may_put_the_profiler_in_a_container_that_is_told_its_gpu(refusal, cli, program, machine):
    machine(gpus=2)
    program('[ "$1" = run ] || exit; while [ "$1" != img ]; do shift; done; shift; exec "$@"', "docker")
    program("echo KERNEL k 5")
    assert "-e CUDA_VISIBLE_DEVICES" in refusal("'prefix=docker run img' -- ./app")
    cli("run", "prefix=docker run -e CUDA_VISIBLE_DEVICES img", "profiler=nvprof", "passes=summary", "--", "./app")
    assert sweeper.table("outputs/app")["duration"].tolist() == [5e-9]


def test_init_writes_a_campaign_for_a_container_and_says_what_it_needs(cli):
    assert "add profiler=none" in cli("init", "--", "docker", "run", "img", "5").err
    cli("run", "docker.yaml", "profiler=none")


@pytest.mark.parametrize(
    "command",
    [
        "apptainer exec --nv a.sif ./app",
        "mpirun -n 2 ./app ssh box",
        "./app docker run sbatch",
        "sh -c 'docker pull img; ssh -V; sbatch --version; ./app'",
    ],
)
def test_local_launchers_and_mere_arguments_keep_working(cli, command):
    cli("run", "--", *shlex.split(command))


@pytest.mark.parametrize(
    "script", ["./app {n} && ssh box touch done", "if false; then srun ./app {n}; else ./app {n}; fi"]
)
def test_a_script_that_starts_its_program_here_may_use_a_client_too(cli, launches, script):
    cli("run", "params.n=7", "--", "sh", "-c", script)
    assert launches()[0] == "7"
