"""A `static` function gives a function's points the static pass. tests/jit/ has the tests with Triton."""

import re
import signal
import threading
from pathlib import Path

import psutil
import pytest

import sweeper
from sweeper.dependencies import watcher
from sweeper.dependencies.tracer_library import NoTracer
from sweeper.measure import static_command
from tests.slurm import wait_until

# `kernel` stands in for compile_triton. Each call and each import leaves a line in a ledger.
COMMON = """
import os, time
from sweeper.gpu.resources import JitResources
from sweeper.process.compiling.session import current_call

def note(*words):
    with open(os.environ["LEDGER"], "a") as ledger:
        print(*words, file=ledger)

def kernel(name="k", registers=32, threads=128, code="a", spills=0, **more):
    call = current_call()
    instructions = {"code": code, "sass_instructions": 10}
    call.kernels.append(JitResources(name, call.arch, registers, 0, 0, spills, instructions, threads=threads, **more))
"""
TIMED = """
from common import note

def run(tile, n=0):
    note("timed", tile)
    print(f"KERNEL k {100 * tile}")
"""
STATIC = """
import os, subprocess, time
from common import kernel, note
from sizes import BYTES
note("import", 0)

def compile(tile):
    note("compiled", tile)
    kernel(dynamic_shared=BYTES * tile, spills=8 * (tile == 2), code=str(tile))
"""
CAMPAIGN = {"function": "timed.py:run", "static": "static.py:compile", "arch": "sm_86", "params": {"tile": [1, 2, 3]}}


@pytest.fixture(autouse=True)
def ledger(tmp_path, monkeypatch):
    """Write the project, and give a function that returns the numbers noted under each word since its last use."""
    file = tmp_path / "ledger"
    monkeypatch.setenv("LEDGER", str(file))
    monkeypatch.setattr(static_command, "usable_cores", lambda: 2)
    texts = {"common.py": COMMON, "timed.py": TIMED, "static.py": STATIC, "sizes.py": "BYTES = 49152\n"}
    for name, text in texts.items():
        Path(name).write_text(text)

    def take():
        numbers = {}
        for line in file.read_text().splitlines() if file.exists() else ():
            word, number = line.split()
            numbers.setdefault(word, []).append(float(number))
        file.unlink(missing_ok=True)
        return {word: sorted(noted) for word, noted in numbers.items()}

    return take


def run(body=None, **keys):
    """Run the campaign, with some more lines at the end of the static function, and return its table."""
    if body:
        Path("static.py").write_text(STATIC.partition("    kernel(")[0] + f"    {body}\n")
    return sweeper.run(CAMPAIGN | keys, out="o")


def test_a_point_that_cannot_fit_is_never_launched_and_the_others_have_their_occupancy(ledger):
    table = run(params={"tile": [1, 2, 3], "n": [5, 6]}, passes=["summary"]).query("n == 5")
    assert ledger() == {"import": [0], "compiled": [1, 2, 3], "timed": [1, 1, 2, 2]}
    assert table["status"].tolist() == ["ok", "ok", "invalid"]
    assert re.search(r"147456 .* 101376 on sm_86", table["message"].iloc[2])
    assert table["dynamic_shared_memory"].tolist() == [49152, 98304, 147456]
    # An SM of sm_86 has 100 KiB and 48 warps, and the driver adds 1 KiB to each block of 4 warps.
    assert table["theoretical_occupancy"].iloc[:2].tolist() == pytest.approx([8 / 48, 4 / 48])


def test_where_prunes_on_occupancy_with_no_geometry_and_a_grid_alone_gives_waves(ledger):
    table = run(where=["blocks_per_sm > 1"], geometry={"grid": 50}, sms=10)
    assert table["status"].tolist() == ["ok", "invalid", "invalid"]
    assert table["waves"].iloc[0] == 2.5
    assert ledger()["timed"] == [1]


def test_a_size_that_is_not_what_the_signature_stands_for_is_named_even_where_the_point_is_invalid(caplog):
    notes = "from common import current_call; current_call().guessed.append('N'); current_call().given.append(168)"
    params = {"tile": [1, 3], "n": [8, 4096], "size": [168, 1000]}
    Path("timed.py").write_text("def run(tile, n, size): pass")
    table = run(f"{notes}; kernel(dynamic_shared=BYTES * tile)", params=params, passes=["static"])
    messages = table.set_index(["tile", "n", "size"])["message"].fillna("")
    assert messages[1, 4096, 168] == ""
    assert messages[1, 8, 168].startswith("If a launch passes n, give its value")
    assert "past the limit of 101376 on sm_86. If a launch passes size, give" in messages[3, 4096, 1000]
    assert caplog.text.count("If a launch passes size") == 1


def test_a_study_of_points_that_were_timed_blames_no_profiler(cli):
    words = ("run", "function=timed.py:run", "params.tile=1", "--out", "o")
    cli(*words)
    assert "profiler has changed" not in cli(*words, "static=static.py:compile", "passes=[static]").err


def test_a_cluster_multiplies_the_grid_and_tensor_memory_has_a_limit():
    body = "kernel(blocks_per_program=2, tensor_columns=256 * tile, threads=1024)"
    table = run(body, geometry={"grid": 50}, sms=10, arch="sm_100", passes=["static"])
    assert table["waves"].iloc[0] == 5
    assert table["status"].tolist() == ["ok", "ok", "invalid"]
    assert "768 columns of tensor memory, past the limit of 512" in table["message"].iloc[2]


def test_a_point_that_cannot_fit_costs_a_search_nothing(ledger):
    run(params={"tile": list(range(1, 13))}, search={"budget": 2, "strategy": "random"})
    assert ledger()["timed"] == [1, 2]


def test_only_a_change_to_what_it_reads_compiles_again_and_none_times_again(ledger):
    fitting = {"params": {"tile": [1, 2]}}
    run(**fitting, static=None)
    assert ledger() == {"timed": [1, 2]}
    compiled_again = {"import": [0], "compiled": [1, 2]}
    run(**fitting)
    assert ledger() == compiled_again
    run(**fitting)
    assert ledger() == {}

    Path("static.py").write_text(STATIC + "# an edit\n")
    run(**fitting)
    assert ledger() == compiled_again
    Path("sizes.py").write_text("BYTES = 100_000\n")
    assert run(**fitting)["status"].tolist() == ["ok", "invalid"]
    assert ledger() == compiled_again
    assert run(**fitting, arch="sm_90")["status"].tolist() == ["ok", "ok"]
    assert ledger() == compiled_again

    Path("sizes.py").write_text("BYTES = 49152\n")
    assert run(**fitting)["status"].tolist() == ["ok", "ok"]
    assert "dynamic_shared_memory" not in run(**fitting, static=None)
    assert ledger() == {}
    run(**fitting, env={"MODE": 1}, passes=["static"])
    assert ledger() == compiled_again


def test_a_new_triton_compiles_again_even_where_nothing_can_be_observed(ledger, tmp_path, monkeypatch):
    def no_tracer():
        raise NoTracer("there is no C compiler")

    monkeypatch.setattr(watcher, "tracer_library", no_tracer)
    metadata = tmp_path / "packages/triton-3.dist-info/METADATA"
    metadata.parent.mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "packages")
    for release, expected in (("3.5.0", [1]), ("3.5.0", None), ("3.6.0", [1])):
        metadata.write_text(f"Name: triton\nVersion: {release}\n")
        run(params={"tile": [1]}, passes=["static"])
        assert ledger().get("compiled") == expected


def test_a_point_that_does_not_fit_one_architecture_is_still_timed_for_the_default_one(ledger):
    assert run()["status"].tolist() == ["ok", "ok", "invalid"]
    assert run(arch=None)["status"].tolist() == ["ok", "ok", "ok"]
    ledger()
    run(arch=None)
    assert ledger() == {}


@pytest.mark.parametrize("file", ["sizes.py", "timed.py"])
@pytest.mark.slow
def test_a_file_that_is_edited_while_points_compile_leaves_them_pending(spawn, ledger, tmp_path, file):
    Path("static.py").write_text(STATIC + "    while os.path.getsize('../go') == 0: time.sleep(0.01)\n")
    (tmp_path / "go").touch()
    words = ("function=timed.py:run", "static=static.py:compile", "params.tile=1", f"ignore=['{tmp_path}/go']")
    process = spawn("run", *words, "--out", "o")
    wait_until(lambda: "compiled" in ledger(), "the call")
    Path(file).write_text(Path(file).read_text() + "# an edit\n")
    (tmp_path / "go").write_text("now")
    assert f"{file} has changed since this run began" in process.communicate()[1]
    assert process.returncode == 1
    assert "timed" not in ledger()


def test_a_crash_quotes_what_the_compiler_said():
    table = run("os.write(2, b'LLVM ERROR: out of luck\\n'); os.abort()", params={"tile": [1]})
    assert table["message"].tolist() == ["the static function's process was killed by SIGABRT: out of luck"]


def test_a_campaign_that_verifies_can_be_studied_first_and_is_not_compiled_again(ledger):
    Path("timed.py").write_text(TIMED + "    import numpy; return numpy.ones(2)\n")
    keys = {"verify": {"against": {"tile": 1}}, "cutoff": 1000}
    assert run(**keys, params={"tile": [2, 3]}, passes=["static"])["status"].tolist() == ["ok", "invalid"]
    run(**keys, passes=["static"])
    ledger()
    assert run(**keys)["status"].tolist() == ["ok", "ok", "invalid"]
    assert ledger() == {"timed": [1, 2]}


def test_compare_decides_on_a_compilers_figure_with_no_repeats(cli):
    run("kernel(registers=32)", passes=["static"], label="before")
    run("kernel(registers=16 * tile)", passes=["static"], label="after")
    printed = cli("compare", "o@before", "o@after", "--metric", "registers", code=1).out
    assert "1 better, 1 worse, 1 same, 0 undecided" in printed


def test_explain_gives_advice_that_a_triton_kernel_can_follow(cli):
    run("kernel(spills=4000, registers=255)", passes=["static"])
    advice = cli("explain", "o", "tile=1").out
    assert "num_warps" in advice
    assert "__launch_bounds__" not in advice


@pytest.mark.slow
def test_an_error_a_crash_and_a_hang_each_cost_only_their_own_point(cli, ledger):
    hang = "lambda: subprocess.run(['sleep', '7171'])"
    body = f"print('at', tile); [kernel, lambda: 1 / 0, os.abort, {hang}, kernel][tile]()"
    table = run(body, params={"tile": [0, 1, 2, 3, 4]}, timeout=2)
    assert table["status"].tolist() == ["ok", "failed", "failed", "timeout", "ok"]
    assert "ZeroDivisionError" in table["message"].iloc[1]
    assert "killed by SIGABRT" in table["message"].iloc[2]
    assert ledger() == {"import": [0], "compiled": [0, 1, 2, 3, 4], "timed": [0, 4]}
    assert re.findall(r"^at \d", cli("output", "o", "tile=1").out, re.MULTILINE) == ["at 1"]
    assert not sleepers()


def sleepers():
    return [process for process in psutil.process_iter(["cmdline"]) if process.info["cmdline"] == ["sleep", "7171"]]


def test_every_kernel_must_fit_whichever_are_chosen_and_versions_of_one_are_told_apart():
    body = "kernel(); kernel(); kernel(code='b'); kernel('other', dynamic_shared=50_000 * tile)"
    table = run(body, kernels="^k$", passes=["static"])
    assert table.query("tile == 1")["name"].tolist() == ["k", "k#2"]
    assert table.query("tile == 3")["message"].str.startswith("other: 150000 bytes").all()


def test_a_point_with_no_kernel_is_timed_with_a_warning_and_is_not_compiled_twice(ledger, caplog):
    assert run("pass", where=["spill_bytes == 0"])["status"].tolist() == ["ok"] * 3
    assert caplog.text.count("compiled no kernel") == 1
    assert ledger()["timed"] == [1, 2, 3]
    run(where=["spill_bytes == 0"])
    assert ledger() == {}
    assert run(passes=["static"])["message"].str.contains("compiled no kernel").all()


def test_only_points_that_were_compiled_from_other_values_are_flagged_for_the_same_code():
    table = run("kernel(code=str(min(tile, 2)))", params={"tile": [1, 2, 3], "n": [5, 6]}, passes=["static"])
    assert table["flags"].fillna("").str.contains("same_code").tolist() == [False, False, True, True, True, True]


def test_a_kernel_has_one_row_for_the_compiler_and_the_profiler(machine):
    machine(cc=(8, 6))
    table = run(arch=None, passes=["summary"], params={"tile": [1, 2]})
    assert table[["name", "spill_bytes"]].to_numpy().tolist() == [["k", 0], ["k", 8]]
    assert table["duration"].tolist() == pytest.approx([100e-9, 200e-9])


def test_a_gpu_can_study_another_architecture_but_its_launches_are_not_judged_by_that(machine, ledger):
    machine(cc=(8, 0))
    assert run(passes=["static"])["status"].tolist() == ["ok", "ok", "invalid"]
    with pytest.raises(sweeper.SweeperError, match="arch sm_86, but the launches for this GPU, which is sm_80"):
        run()
    run(arch=None, profiler="none")
    assert ledger()["timed"] == [1, 2, 3]


def test_points_are_compiled_side_by_side():
    """Each call waits for another to have begun, so calls that were made one by one would time out."""
    wait = "os.mkdir(f'../began{tile}')\n    while not os.path.exists(f'../began{3 - tile}'): time.sleep(0.01)"
    table = run(f"{wait}\n    kernel()", params={"tile": [1, 2]}, passes=["static"], timeout=20)
    assert table["status"].tolist() == ["ok", "ok"]


def test_a_static_function_can_use_the_threads_that_its_file_has_started():
    pool = "import concurrent.futures\npool = concurrent.futures.ThreadPoolExecutor(1)\npool.submit(int).result()\n"
    Path("static.py").write_text(pool + STATIC + "    pool.submit(int).result()\n")
    assert run(passes=["static"], timeout=20)["status"].tolist() == ["ok", "ok", "invalid"]


@pytest.mark.slow
def test_nothing_is_compiled_while_another_worker_times_a_point(machine, ledger):
    """With no turns, the worker whose point compiles quickly would time it while the other still compiles."""
    machine(gpus=2)
    Path("timed.py").write_text(
        TIMED + "    import time; note('on', time.time()); time.sleep(1); note('off', time.time())"
    )
    body = "for _ in range(tile): note('busy', time.time()); time.sleep(0.05)\n    kernel()"
    run(body, params={"tile": [1, 40]}, arch=None, profiler="none")
    noted = ledger()
    assert len(noted["on"]) == 2
    assert len(noted["busy"]) == 41
    for on, off in zip(noted["on"], noted["off"], strict=True):
        assert not [moment for moment in noted["busy"] if on < moment < off]


@pytest.mark.slow
def test_an_interrupted_run_keeps_what_it_has_compiled_and_leaves_no_process(spawn, ledger, tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    Path("static.py").write_text(STATIC + "    if tile == 2: subprocess.run(['sleep', '7171'])\n")
    words = ("run", "function=timed.py:run", "static=static.py:compile", "passes=[static]", "--out", "o")
    process = spawn(*words, "params.tile=1,2")
    wait_until(lambda: sleepers() and list(Path("o").glob("results/**/*.parquet")), "the first result")
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert not sleepers()
    assert not list((tmp_path / "temporary").glob("sweeper-*"))
    ledger()
    assert spawn(*words, "params.tile=1").wait() == 0
    assert ledger() == {}


def with_registers(registers):
    """Return a static function that no other process can import."""

    def compile_it(tile):
        from sweeper.gpu.resources import JitResources
        from sweeper.process.compiling.session import current_call

        current_call().kernels.append(JitResources("k", "sm_86", registers * tile, 0, 0, threads=32))

    return compile_it


def test_from_python_both_functions_may_be_objects():
    for registers in (10, 20):
        table = run(function=lambda tile: None, static=with_registers(registers))
        assert table["registers"].tolist() == [registers, 2 * registers, 3 * registers]


def test_a_service_is_started_only_for_the_points_that_fit(ledger):
    table = run(service={"command": ["sh", "-c", "echo up; exec sleep 60"], "ready": "up"})
    assert table["status"].tolist() == ["ok", "ok", "invalid"]
    assert ledger()["timed"] == [1, 2]


@pytest.mark.usefixtures("toy_scheduler")
@pytest.mark.slow
def test_a_schedulers_tasks_compile_their_own_points_and_a_new_static_function_times_nothing_again(ledger):
    run(executor="toy", static=None, params={"tile": [1, 2]})
    ledger()
    table = run(executor="toy")
    assert table["status"].tolist() == ["ok", "ok", "invalid"]
    assert table["dynamic_shared_memory"].tolist() == [49152, 98304, 147456]
    noted = ledger()
    assert (noted["compiled"], noted.get("timed")) == ([1, 2, 3], None)
    run(executor="toy")
    assert ledger() == {}


@pytest.mark.slow
def test_a_host_gets_the_static_functions_file_or_its_pickle(ssh_hosts, tmp_path):
    ssh_hosts.add("box")
    keys = {"hosts": ["box"], "env": {"LEDGER": str(tmp_path / "ledger")}}
    assert run(**keys)["status"].tolist() == ["ok", "ok", "invalid"]
    table = run(**keys, static=with_registers(10))
    assert table["registers"].tolist() == [10, 20, 30]


def test_plan_shows_the_command_that_compiles_and_compiles_nothing(cli, ledger):
    plan = cli("plan", "function=timed.py:run", "static=static.py:compile", "params.tile=1", "arch=sm_86").out
    assert re.search(r"static.*static\.py\S* compile sm_86", plan)
    assert ledger() == {}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"static": "none.py:compile"}, "static: the file 'none.py' does not exist"),
        ({"static": "static.py"}, "static: 'static.py' is not a file and a function's name"),
        ({"static": "static.py:compyle"}, "static: compyle cannot be called: AttributeError"),
        ({"static": "needs.py:compile"}, "No module named 'no_such_triton'"),
        ({"params": {"tyle": [1]}}, "missing a required argument: 'tile'"),
        ({"function": None, "command": "true {tile}"}, "Add function, or use build"),
        ({"function": None}, "static compiles the kernels of a function. Add function"),
        ({"static": None, "geometry": {"grid": 4}}, "geometry: it needs a block"),
        ({"static": lambda lock=threading.Lock(): lock}, "static: function uses"),  # noqa: B008
    ],
)
def test_a_mistake_is_named(keys, message):
    Path("needs.py").write_text("import no_such_triton")
    with pytest.raises(sweeper.SweeperError, match=re.escape(message)):
        run(**keys)


def test_compile_triton_says_where_it_works_and_what_it_takes():
    with pytest.raises(sweeper.SweeperError, match="only within a campaign's static function"):
        sweeper.compile_triton(print, {})
    table = run("import sweeper; sweeper.compile_triton(print, {})", passes=["static"])
    assert table["message"].str.contains("it needs a kernel that @triton.jit has made").all()
