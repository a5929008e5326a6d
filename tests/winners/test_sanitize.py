"""`sanitize` takes each winner through compute-sanitizer, and nothing counts as passed that was not."""

import html
import os
import re
from pathlib import Path

import pytest

import sweeper
from sweeper.profilers import compute_sanitizer

# The larger the tile, the lower the cost. Tile 4 has a bad write, and tile 3 a race.
BODY = """echo "cost=$((100 / $1))"; echo "KERNEL k $((100 / $1))000"
echo "$1 $STANDIN_SANITIZER $STANDIN_SANITIZER_OPTIONS" >> tools.txt
case "$1 $STANDIN_SANITIZER" in "4 memcheck" | "3 racecheck") echo FAULT ;; esac"""


@pytest.fixture
def run(cli, program, sanitizer):
    """Return a function that runs the campaign with some further words, and gives what was printed."""

    def run_with(*words, body=BODY, code=1, out="o"):
        keys = ["params.tile=1,2,3,4", r"capture.cost=cost=(\d+)", "objective=cost", "sanitize=memcheck,racecheck"]
        return cli("run", *keys, "ignore=tools.txt", *words, "--out", out, "--", program(body), "{tile}", code=code)

    return run_with


def sanitized():
    """Return the launches under a tool since this was last asked."""
    path = Path("tools.txt")
    lines = path.read_text().splitlines() if path.exists() else []
    path.unlink(missing_ok=True)
    return [line.strip() for line in lines if "check" in line]


def winners(store="o"):
    return [(winner["tile"], winner["passed"]) for winner in sweeper.best(store)]


@pytest.mark.parametrize("profiler", ["none", "nsys_ncu"])
def test_a_winner_that_fails_is_wrong_and_the_next_is_tried(run, cli, machine, profiler):
    machine()
    printed = run(f"profiler={profiler}", *(["objective=duration"] if profiler != "none" else []))
    assert sanitized() == ["4 memcheck", "3 memcheck", "3 racecheck", "2 memcheck", "2 racecheck"]
    assert winners() == [(2, "memcheck,racecheck")]
    assert "It has passed memcheck and racecheck." in printed.out

    table = sweeper.table("o")
    assert table["status"].tolist() == ["ok", "ok", "wrong", "wrong"]
    assert table["message"].tolist()[2:] == [
        "racecheck: compute-sanitizer found 1 error: Race reported between Write access, in fold at fold.cu:41",
        "memcheck: compute-sanitizer found 1 error: Invalid __global__ write of size 4 bytes, in fold at fold.cu:12",
    ]
    assert table["repeats"].tolist() == [1, 1, 1, 1]
    assert "by thread (0,0,0)" in sweeper.output("o", "tile=4")
    cli("report", "o")
    assert "It has passed memcheck and racecheck." in Path("o/report.html").read_text()


def test_adding_a_tool_launches_only_that_and_taking_it_away_nothing(run, launches):
    run("sanitize=[]", code=0)
    launches()
    run("sanitize=memcheck")
    assert launches() == ["4", "3"]
    run("sanitize=memcheck")
    run("sanitize=[]", code=0)
    assert launches() == []
    assert sweeper.best("o")[0]["tile"] == 4


def test_a_winner_that_where_picks_is_not_said_to_have_passed(run, cli):
    run()
    printed = cli("best", "o", "--where", "tile == 1", "--format", "json")
    assert printed.json()[0]["passed"] == ""
    assert "Not passed yet by tile=1: memcheck and racecheck." in printed.err


def test_each_problem_and_each_point_of_a_front_is_checked(run):
    run("per=tile", "sanitize=initcheck", code=0)
    assert winners() == [(tile, "initcheck") for tile in (1, 2, 3, 4)]
    run("derive.size=cost * 0 + tile", "objective=cost,size", "sanitize=memcheck", out="front")
    assert winners("front") == [(tile, "memcheck") for tile in (3, 2, 1)]


def test_a_search_and_a_race_end_with_a_winner_that_has_passed(run):
    run("search.budget=4", "repeats=race")
    assert winners() == [(2, "memcheck,racecheck")]
    assert sweeper.table("o")["repeats"].tolist()[:2] == [1, 5]


def test_the_winner_of_merged_shards_has_passed(run, cli, program):
    for shard in (0, 1):
        campaign = {"command": f"{program(BODY)} {{tile}}", "params": {"tile": [1, 2, 3, 4]}, "objective": "cost"}
        keys = [r"capture.cost=cost=(\d+)", "sanitize=memcheck,racecheck", f"shard={shard}/2", "ignore=tools.txt"]
        sweeper.run(campaign, keys, out=f"part{shard}")
    cli("merge", "part0", "part1", "--out", "o")
    assert winners() == [(2, "memcheck,racecheck")]


@pytest.mark.usefixtures("toy_scheduler")
def test_on_a_cluster_it_can_be_added_to_a_finished_campaign(run, launches):
    run("executor=toy", "sanitize=[]", code=0)
    launches()
    run("executor=toy")
    assert launches() == ["4", "3", "3", "2", "2"]
    assert winners() == [(2, "memcheck,racecheck")]
    run("executor=toy")
    assert len(list(Path("o/jobs").iterdir())) == 2


@pytest.mark.parametrize("executor", ["local", "toy"])
def test_retry_runs_the_tool_again_at_a_point_that_no_longer_leads(run, toy_scheduler, executor):
    run("params.tile=3,4", f"executor={executor}")
    run("params.tile=3,4,5", f"executor={executor}")
    sanitized()
    run("params.tile=3,4,5", f"executor={executor}", "retry=true")
    assert sorted(sanitized()) == ["3 racecheck", "4 memcheck"]


def test_a_confirmation_does_not_clear_a_fault_without_the_tool(run, cli):
    for night in range(3):
        run("params.tile=4", "sanitize=racecheck", f"label=night{night}", code=0)
    run("params.tile=4", "sanitize=memcheck", "label=today")
    sanitized()
    cli("history", "o", "--check", "--confirm", code=1)
    assert sanitized() == ["4 memcheck"]


def test_a_tool_takes_options(run):
    run("params.tile=1", "sanitize=memcheck", "profiler_args.memcheck=--leak-check full", code=0)
    assert sanitized() == ["1 memcheck --leak-check full"]


def test_a_program_that_fails_only_under_the_tool_is_wrong(run):
    run("params.tile=1,2", body=f'{BODY}\n[ "$1 $STANDIN_SANITIZER" != "2 racecheck" ]')
    assert winners() == [(1, "memcheck,racecheck")]


def test_a_timeout_is_no_pass(run):
    printed = run("params.tile=1", "timeout=2", body=f'{BODY}\n[ "$STANDIN_SANITIZER" != racecheck ] || sleep 60')
    assert "Not passed yet by tile=1: racecheck." in printed.out
    assert winners() == [(1, "memcheck")]


@pytest.mark.usefixtures("sanitizer")
def test_a_function_is_checked_alone_in_its_process():
    Path("bench.py").write_text(
        "import os\n"
        "def cost(tile):\n"
        "    if tile == 3 and 'STANDIN_SANITIZER' in os.environ: print('FAULT')\n"
        "    return {'cost': 100 / tile}\n"
    )
    campaign = {"function": "bench.py:cost", "params": {"tile": [1, 2, 3]}, "objective": "cost", "sanitize": "memcheck"}
    assert sweeper.run(campaign, out="o")["status"].tolist() == ["ok", "ok", "wrong"]
    assert winners() == [(2, "memcheck")]


def test_a_missing_sanitizer_is_refused_before_any_launch(cli, program, launches, monkeypatch):
    folders = [folder for folder in os.environ["PATH"].split(":") if not Path(folder, "compute-sanitizer").exists()]
    monkeypatch.setenv("PATH", ":".join(folders))
    monkeypatch.setenv("SWEEPER_TOOL_PATH", "")
    assert "compute-sanitizer was not found" in cli("run", "sanitize=memcheck", "--", program(), code=2).err
    assert launches() == []
    assert re.search(r"--  compute-sanitizer: not found\n.*\[sanitizer\]", cli("doctor").out)


def test_the_doctor_names_the_sanitizer_that_a_run_would_use(cli, sanitizer):
    assert f"ok  compute-sanitizer: {sanitizer}" in cli("doctor").out


def test_status_tells_of_a_winner_that_is_unchecked_although_no_point_is_pending(run, cli, sanitizer):
    working_sanitizer = sanitizer.read_text()
    sanitizer.write_text("#!/bin/sh\n")
    run("params.tile=1,2", code=2)
    sentence = "Not passed yet by tile=2: memcheck and racecheck."
    assert cli("status", "o").out.splitlines()[:2] == ["2 points: 2 done, 0 failed, 0 pending.", sentence]
    assert cli("status", "o", "--format", "json").json()["unfinished"] == [sentence]

    sanitizer.write_text(working_sanitizer)
    run("params.tile=1,2", code=0)
    assert cli("status", "o", "--format", "json").json()["unfinished"] == []


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck", "synccheck"])
def test_the_real_sanitizer_with_no_gpu_is_a_broken_set_up(cli, program, launches, real, tool):
    real("compute-sanitizer")
    words = ("run", "params.tile=1", f"sanitize={tool}", "--out", "o", "--", program(), "{tile}")
    for _ in range(2):
        assert "terminated before first instrumented API call" in cli(*words, code=2).err
    assert winners() == [(1, "")]
    assert sweeper.table("o")["status"].tolist() == ["ok"]


@pytest.mark.parametrize(
    "report",
    [
        "",
        "========= COMPUTE-SANITIZER",
        "========= Error: Device not supported. Please refer to the documentation\n========= ERROR SUMMARY: 1 error",
        "========= Internal Sanitizer Error: it failed\n========= ERROR SUMMARY: 0 errors",
        "========= Program hit cudaErrorNoDevice (error 100) on CUDA API call\n========= ERROR SUMMARY: 1 error",
    ],
)
def test_a_report_that_says_nothing_of_the_program_is_neither_a_pass_nor_its_fault(run, sanitizer, report):
    sanitizer.write_text(f"#!/bin/sh\necho '{report}'\n")
    assert "could not run memcheck here" in run(code=2).err
    assert winners() == [(4, "")]


@pytest.mark.parametrize(
    ("place", "words"),
    [
        ("at 0x3b0 in void ns::add<int=2>(float*)", "in add (build with -lineinfo for the line)"),
        ("at 0x00000148 in /src/a b.cu:3:add(int*)", "in add at /src/a b.cu:3"),
        ("at add():0x160 in a.cu:6", "in add at a.cu:6"),
        ("at add(int *)+0x490", "in add (build with -lineinfo for the line)"),
        ("at load()+0xb0 in a.h:39\n=========         Device Frame: add()+0x30 in a.cu:44", "in add at a.h:39"),
    ],
)
def test_the_kernel_and_the_line_are_found_in_each_releases_form(place, words):
    report = f"========= COMPUTE-SANITIZER\n========= Invalid __global__ read of size 4\n=========     {place}\n"
    assert compute_sanitizer.errors_in(report).endswith(f"of size 4, {words}")


def test_the_reports_in_nvidias_manual_are_read(real):
    """The manual comes with the tool, and has whole reports from real GPUs."""
    home = Path(real("compute-sanitizer")).resolve().parents[1]
    manual = next(home.glob("compute-sanitizer/docs/ComputeSanitizer/index.html")).read_text()
    examples = [html.unescape(re.sub("<[^>]+>", "", block)) for block in re.findall("<pre>(.*?)</pre>", manual, re.S)]
    banner = "========= COMPUTE-SANITIZER\n"  # some examples are cut down to their errors
    statements = "\n".join(filter(None, (compute_sanitizer.errors_in(banner + text) for text in examples)))
    reports = [text for text in examples if banner in text and "SUMMARY" in text]
    assert reports
    for place in (
        r"Invalid __global__ write of size 4 bytes, in unaligned_kernel at memcheck_demo.cu:\d+",
        r"Race reported between Write access, in sumKernel at \S+block_error.cu:\d+",
        r"Uninitialized __global__ memory read of size 4 bytes, in vectorAdd at \S+memset_error.cu:\d+",
        r"Barrier error detected.*, in myKernel at \S+",
    ):
        assert re.search(place, statements), statements
    assert not any(map(compute_sanitizer.why_unchecked, reports))
