"""Campaigns run in containers. Every runtime here is the stand-in, tests/standins/runtime.py."""

import itertools
import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import sweeper
from sweeper.dependencies.container_view import Mount
from sweeper.process.container.mounts import mounted_by_user
from sweeper.process.launcher import Launcher
from sweeper.user_cache import cache_folder
from tests.runtimes import FIRST_ID, SECOND_ID, Runtimes
from tests.slurm import wait_until

VALUE = "capture.v=v=(\\d+)"
EACH_RUNTIME = {
    "docker": ["container=img:1"],
    "podman": ["container={image: 'img:1', runtime: podman}"],
    "apptainer": ["container=img.sif"],
}


@pytest.fixture(autouse=True)
def runtimes(tmp_path, here, monkeypatch):
    standins = Runtimes(tmp_path / "runtimes")
    monkeypatch.setenv("PATH", str(standins.state / "bin"), prepend=":")
    return standins


@pytest.fixture
def rows(cli):
    return lambda *words, code=0: cli("run", "--out", "o", "--format", "json", *words, code=code).json()


def values_after(option, words):
    return [value for word, value in itertools.pairwise(words) if word == option]


@pytest.mark.parametrize("runtime", ["docker", pytest.param("podman", marks=pytest.mark.slow), "apptainer"])
def test_another_image_measures_again_and_going_back_launches_nothing(rows, runtimes, program, launches, runtime):
    words = (*EACH_RUNTIME[runtime], "capture.v=image=(.)", "--", program("echo image=$IMAGE_ID"))
    for image_id, launch_count in [(FIRST_ID, 1), (SECOND_ID, 1), (FIRST_ID, 0)]:
        runtimes.tag(image_id)
        assert rows(*words)[0]["v"] == int(image_id[0])
        assert len(launches()) == launch_count
    assert {call[0] for call in runtimes.calls} == {runtime}


@pytest.mark.slow
def test_the_arguments_and_the_mounted_files_that_are_read_count(rows, program, launches):
    app = program("cat data")
    Path("data").write_text("v=1")
    rows("container=img:1", VALUE, "--", app)
    Path("unread").write_text("anything")
    rows("container=img:1", VALUE, "--", app)
    assert len(launches()) == 1
    Path("data").write_text("v=2")
    assert rows("container=img:1", VALUE, "--", app)[0]["v"] == 2
    rows("container=img:1", "container.args=--shm-size 1g", VALUE, "--", app)
    assert len(launches()) == 2


@pytest.mark.parametrize(
    ("args", "source"),
    [
        ("-v /a:/b", "/a"),
        ("-v/a:/b:ro", "/a"),
        ("-v=/a:/b", "/a"),
        ("--volume=./a:/b", "/root/a"),
        ("-v volume:/b", None),
        ("--mount type=bind,src=/a,dst=/b", "/a"),
        ("-B/a:/b", "/a"),
        ("--home a:/b", "/root/a"),
        ("--bind data.sqfs:/b:image-src=/", None),
    ],
)
def test_each_way_to_write_a_mount_is_known(args, source):
    is_engine = args.startswith(("-v", "--volume", "--mount"))
    assert mounted_by_user(args.split(), Path("/root"), is_engine=is_engine) == [Mount(source, "/b")]


def test_a_variable_that_apptainer_hands_on_counts(rows, program, monkeypatch):
    app = program("echo v=$SIZE")
    for size in (1, 2):
        monkeypatch.setenv("APPTAINERENV_SIZE", str(size))
        assert rows("container=img.sif", VALUE, "--", app)[0]["v"] == size


def test_an_overlay_counts(rows, program, launches):
    app = program()
    for content in ("first", "second"):
        Path("overlay.img").write_text(content)
        rows("container=img.sif", "container.args=--overlay overlay.img:ro", "--", app)
        assert len(launches()) == 1


def test_the_folders_of_inputs_are_mounted_and_the_rest_of_sweepers_cache_is_not(rows, runtimes, program, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "size1.bin").touch()
    rows("container=img:1", "params.n=1", "inputs=../data/size{n}.*", "--", program(), "{n}")
    sources = [mount.partition(":")[0] for mount in values_after("-v", runtimes.calls[-1])]
    assert str(tmp_path / "data") in sources
    assert str(cache_folder()) not in sources


def test_a_runtime_that_drops_the_variables_measures_nothing(cli, runtimes, program):
    docker = runtimes.state / "bin" / "docker"
    docker.write_text(docker.read_text().replace("exec ", "exec env -i ", 1))
    assert "sudo" in cli("run", "container=img:1", "--", program(), code=2).err


def test_a_profiler_that_does_not_start_in_the_image_is_quoted(cli, machine, program, tmp_path):
    machine(tools=("nsys",))
    (tmp_path / "bin" / "nsys").write_text("#!/bin/sh\necho libm.so.6: cannot open shared object file; exit 127\n")
    assert "libm.so.6: cannot open" in cli("run", "container=img:1", "profiler=nsys", "--", program(), code=2).err


def test_the_doctor_says_whether_the_container_runs(cli, runtimes, machine, monkeypatch):
    def checks(image):
        return {check["what"]: check for check in cli("doctor", f"container={image}", "--format", "json").json()}

    monkeypatch.setattr("sweeper.doctor.examine", list)
    machine(tools=("nsys",))
    runtimes.set(has_toolkit=False)
    runtimes.install("nvcc", "")
    assert "docker pull other:1" in checks("other:1")["container"]["remedy"]
    by_name = checks("img:1")
    assert FIRST_ID in by_name["container"]["found"]
    assert "could not select device driver" in by_name["GPU for the container"]["found"]
    assert by_name["nvcc in the container"]["found"] == str(runtimes.state / "image-bin" / "nvcc")
    assert "brought in" in by_name["nsys in the container"]["found"]


@pytest.mark.slow
def test_a_tag_that_moves_during_a_run_changes_nothing_and_the_digest_is_recorded(rows, runtimes, program):
    app = program(f"echo image=$IMAGE_ID; sed -i s/{FIRST_ID}/{SECOND_ID}/ '{runtimes.state}/images.json'")
    table = rows("container=img:1", "params.n=1,2", "capture.v=image=(.)", "--", app, "{n}")
    assert [row["v"] for row in table] == [1, 1]
    assert any(
        f"sha256:{FIRST_ID}" in path.read_text() for path in Path("o/runs").glob("*.*") if path.suffix != ".parquet"
    )


def test_a_sif_that_is_rewritten_during_a_run_stops_it(cli, program):
    assert (
        "has changed during the run" in cli("run", "container=img.sif", "--", program("echo 2 > img.sif"), code=2).err
    )


@pytest.mark.parametrize("runtime", ["docker", "apptainer"])
def test_the_program_gets_its_variables_and_stdin_and_none_of_the_hosts(rows, runtimes, monkeypatch, runtime):
    monkeypatch.setenv("OF_HOST", "1")
    monkeypatch.setenv("API_TOKEN", "it's $(a) secret\nvalue")
    runtimes.install("tool", 'printf %s "$API_TOKEN|$OF_HOST|$HOME" > seen; cat')
    Path("in").write_text("v=7")
    keys = ("env.API_TOKEN=${oc.env:API_TOKEN}", "env.HOME=/nowhere", "stdin=in", VALUE)
    assert rows(*EACH_RUNTIME[runtime], *keys, "--", "tool")[0]["v"] == 7
    assert Path("seen").read_text() == "it's $(a) secret\nvalue||/nowhere"
    assert "secret" not in json.dumps(runtimes.calls)


@pytest.mark.slow
def test_neither_the_banner_nor_the_start_of_the_container_is_the_programs(rows, runtimes, program):
    runtimes.set(start_seconds=1)
    (row,) = rows("container=img:1", "timeout=0.9", "fail_if=BANNER", "--", program("sleep 0.05"))
    assert row["status"] == "ok"
    assert 0.05 <= sweeper.table("o")["duration"].item() < 0.9


def test_a_crash_is_told_as_a_signal(rows, program):
    assert "SIGSEGV" in rows("container=img:1", "--", program("kill -SEGV $$"), code=1)[0]["message"]


def test_a_timeout_ends_the_container(rows, runtimes, program):
    assert rows("container=img:1", "timeout=0.2", "--", program("sleep 60"), code=1)[0]["status"] == "timeout"
    assert not runtimes.running
    assert runtimes.calls[-1][1:3] == ["rm", "-f"]


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_sweeper_ends_the_container(spawn, runtimes, program, stop):
    process = spawn("run", "container=img:1", "--", program("touch began; sleep 60"))
    wait_until(Path("began").exists, "the launch")
    assert runtimes.running
    process.send_signal(stop)
    wait_until(lambda: not runtimes.running, "the end of the container", seconds=30)


@pytest.mark.parametrize(
    ("settings", "words", "message"),
    [
        ({}, "container=other:1 -- true", "docker pull other:1"),
        ({}, "container=other.sif -- true", "there is no image at"),
        ({}, "container=docker://img -- true", "apptainer pull"),
        ({}, "container=img:1 container.runtime=dokcer -- true", "Did you mean docker?"),
        ({}, "container=img:1 container.args=-d -- true", "remove -d"),
        ({}, "container=img:1 container.args=--volumes-from=x -- true", "remove --volumes-from"),
        ({}, "container=img:1 'container.args=-e HF_TOKEN=sesame' -- true", "Set env.HF_TOKEN"),
        ({}, "container=img.sif container.args=--env=A=1,API_KEY=sesame -- true", "Set env.API_KEY"),
        ({}, "container=img:1 container.args=--unheard-of -- true", "cannot start 'img:1'"),
        ({"is_down": True}, "container=img:1 -- true", "Cannot connect"),
        ({"is_down": True}, "container=img:1 executor=toy -- true", "name it by its digest"),
        ({}, "container=img:1 -- podman", "'podman' is not in the container"),
        ({}, "container=img:1 'build=apptainer {binary}' -- {binary}", "'apptainer' is not in the image"),
        (
            {},
            "container=img:1 service.command=podman service.ready=up -- /bin/true",
            "'podman' is not in the container",
        ),
        ({}, "container=img:1 prefix=jsrun -- true", "cannot reach each other"),
        ({}, "container=img:1 observe=energy -- true", "would include its container's start"),
    ],
)
def test_a_wrong_set_up_fails_no_point(cli, runtimes, toy_scheduler, settings, words, message):
    runtimes.set(**settings)
    runtimes.set(variables={"PATH": "/nowhere"} if "is not in the" in message else {})
    assert message in cli("run", "--out", "o", *shlex.split(words), code=2).err
    assert not list(Path("o").glob("results/**/*.parquet"))


def test_a_container_that_cannot_have_its_gpu_fails_no_point(cli, runtimes, machine, program):
    machine(tools=())
    runtimes.set(has_toolkit=False)
    assert (
        "could not select device driver" in cli("run", "container=img:1", "profiler=none", "--", program(), code=2).err
    )


@pytest.mark.parametrize("runtime", EACH_RUNTIME)
def test_each_launch_gets_its_workers_gpus_and_no_others(rows, runtimes, machine, program, runtime):
    machine([{"name": "Card", "cc": (8, 0), "uuid": f"GPU-{letter}"} for letter in "abc"], tools=())
    rows(*EACH_RUNTIME[runtime], "gpus=2", "profiler=none", "--", program("echo $CUDA_VISIBLE_DEVICES > seen"))
    assert Path("seen").read_text() == "GPU-a,GPU-b\n"
    words = runtimes.calls[-1]
    assert values_after("--gpus", words) == (['"device=GPU-a,GPU-b"'] if runtime == "docker" else [])
    devices = ["nvidia.com/gpu=GPU-a", "nvidia.com/gpu=GPU-b"]
    assert values_after("--device", words) == (devices if runtime == "podman" else [])
    assert ("--nv" in words) == (runtime == "apptainer")
    assert values_after("--user", words) == ([] if runtime == "apptainer" else [f"{os.getuid()}:{os.getgid()}"])


@pytest.mark.slow
def test_a_build_uses_the_images_compiler_and_is_made_again_in_another_image(rows, runtimes):
    runtimes.install("compile", 'printf "#!/bin/sh\\necho image=$IMAGE_ID" > "$1"; chmod +x "$1"')
    words = ("container=img:1", "build=compile {binary}", "command={binary}", "capture.v=image=(.)")
    assert rows(*words)[0]["v"] == 1
    runtimes.tag(SECOND_ID)
    assert rows(*words)[0]["v"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("is_in_image", [True, False])
def test_the_profiler_is_the_images_or_else_the_hosts(rows, runtimes, machine, program, tmp_path, is_in_image):
    machine()
    runtimes.set(variables={name: os.environ[name] for name in ("STANDIN_CALLS", "STANDIN_GPUS", "PYTHONPATH")})
    hosts_folder = tmp_path / "bin"
    if is_in_image:
        runtimes.install("nsys", f'exec "{hosts_folder}/nsys" "$@"')
    rows("container=img:1", "profiler=nsys", "passes=summary", "--", program("echo KERNEL k 5"))
    assert sweeper.table("o")["duration"].tolist() == [5e-9]
    words = runtimes.calls[-1]
    assert (str(runtimes.state / "image-bin" / "nsys") in words) == is_in_image
    assert (f"{hosts_folder}:{hosts_folder}:ro" in words) != is_in_image


@pytest.mark.slow
def test_a_schedulers_launcher_starts_a_sif_for_each_rank(rows, runtimes, machine, program, monkeypatch):
    machine()
    runtimes.set(variables={name: os.environ[name] for name in ("STANDIN_CALLS", "PYTHONPATH")})
    program('PMI_RANK=0 "$@" && PMI_RANK=1 "$@"', "jsrun")
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=":")
    app = program('echo "$PMI_RANK $IMAGE_ID" >> ranks; echo KERNEL k 5')
    rows("container=img.sif", "prefix=jsrun", "profiler=nvprof", "passes=summary", "profile_ranks=[1]", "--", app)
    assert Path("ranks").read_text().splitlines() == [f"0 {FIRST_ID}", f"1 {FIRST_ID}"]
    assert sweeper.table("o")["duration"].tolist() == [5e-9]


@pytest.mark.slow
def test_a_function_runs_in_the_images_python(rows, runtimes):
    runtimes.install("python3", f'exec "{sys.executable}" -S "$@"')
    Path("bench.py").write_text("import os\ndef run(n):\n    return {'v': n * int(os.environ['IMAGE_ID'][0])}\n")
    runtimes.tag(SECOND_ID)
    assert [row["v"] for row in rows("container=img:1", "function=bench.py:run", "params.n=1,2")] == [2, 4]


@pytest.mark.slow
def test_a_schedulers_tasks_run_in_the_image_and_an_old_one_is_never_ranked(cli, runtimes, program, toy_scheduler):
    words = ("run", "container=img.sif", "executor=toy", "capture.v=image=(.)", "objective=v", "--out", "o")
    app = program("echo image=$IMAGE_ID")
    cli(*words, "params.n=1,2", "--", app, "{n}")
    runtimes.tag(SECOND_ID)
    cli(*words, "params.n=1", "--", app, "{n}")
    assert "1 point is stale" in cli("show", "o").out
    assert [row["n"] for row in cli("best", "o", "--format", "json").json()] == [
        1
    ]  # under the first image, n=2 had the lower value


@pytest.mark.slow
def test_a_node_that_has_another_image_under_the_tag_measures_nothing(cli, runtimes, program, launches, toy_scheduler):
    docker = runtimes.state / "bin" / "docker"
    on_node = f'if [ "$TOY_QUEUE" ] && [ "$1" = image ]; then exec echo {SECOND_ID}; fi'
    docker.write_text(docker.read_text().replace("\n", f"\n{on_node}\n", 1))
    with pytest.raises(subprocess.CalledProcessError):  # this scheduler passes on a task's exit status so
        cli("run", "container=img:1", "executor=toy", "--out", "o", "--", program())
    assert any(f"sha256:{SECOND_ID} on the node" in path.read_text() for path in Path("o/nodes").iterdir())
    assert not launches()


@pytest.mark.slow
def test_the_hosts_sanitizer_is_brought_in(cli, runtimes, machine, sanitizer, program):
    machine(tools=())
    runtimes.install("python3", f'exec "{sys.executable}" "$@"')
    cli("run", "container=img:1", "profiler=none", "sanitize=memcheck", "--", program())
    assert values_after("--tool", runtimes.calls[-1]) == ["memcheck"]
    assert f"{sanitizer.parent}:{sanitizer.parent}:ro" in runtimes.calls[-1]


def test_plan_shows_the_runtimes_command_and_starts_nothing_for_a_missing_image(cli, runtimes, program):
    assert " run --rm " in cli("plan", "container=other:1", "--", program()).out
    assert not any("run" in call for call in runtimes.calls)


def test_a_container_may_end_just_as_the_watching_thread_turns_to_it(rows, program, monkeypatch):
    look_at = Launcher._look_at

    def look_late(launcher, running, **options):
        Path("may-end").touch()
        wait_until(lambda: not Path(running.enclosure.wrapped.notes).exists(), "the end of the container")
        look_at(launcher, running, **options)

    monkeypatch.setattr(Launcher, "_look_at", look_late)
    app = program("until [ -e may-end ]; do sleep 0.01; done; echo v=7")
    assert rows("container=img:1", "ignore=may-end", VALUE, "--", app)[0]["v"] == 7
