"""ncu's sections can be listed under `metrics`, and their metrics become columns."""

import re
import subprocess

import pytest

import sweeper
from sweeper.profilers import PROFILERS
from sweeper.profilers.ncu import sections


@pytest.fixture
def app(program):
    return program("echo KERNEL work 100")


def test_each_section_gives_its_own_columns(app, machine):
    requests = machine()
    (row,) = sweeper.run({"command": app, "metrics": ["Occupancy", "SpeedOfLight", "ipc"]}).to_dict("records")
    assert (row["achieved_occupancy"], row["theoretical_occupancy"], row["compute_utilization"]) == (0.5, 1, 30)
    assert row["launch__occupancy_limit_warps"] == 24
    assert row["status"] == "ok"
    assert "ipc" in row
    assert not {"launch__thread_count", "launch__context_id", "Occupancy", "section:Occupancy"} & row.keys()
    (counting,) = [request for request in requests() if request.counting]
    assert "section" not in counting.options["--metrics"]


def test_another_section_is_measured_and_the_times_are_kept(app, machine):
    requests = machine()
    assert "compute_utilization" not in sweeper.run({"command": app, "metrics": "Occupancy"})
    requests()
    assert "compute_utilization" in sweeper.run({"command": app, "metrics": "SpeedOfLight"})
    assert [request.counting for request in requests()] == [True]
    sweeper.run({"command": app, "metrics": "section:SpeedOfLight"})
    assert not requests()


def test_an_expression_can_use_one_of_ncus_own_names(program, machine):
    machine()
    app = program("echo KERNEL work 100 dram__cycles_active.sum=21")
    assert list(sweeper.run({"command": app, "derive": {"twice": "2 * dram__cycles_active.sum"}})["twice"]) == [42]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["metrics=SpeedofLight"], "Did you mean SpeedOfLight?"),
        (["metrics=LaunchStatistics"], "Did you mean LaunchStats?"),
        (["metrics=section:Mine"], "ncu --list-sections"),
        (["metrics=Occupancy", "profiler=nvprof"], "nvprof has no 'Occupancy', which is a section of ncu"),
        (["objective=SpeedOfLight"], "is a section, which has many metrics"),
        (["derive.x=2 * sm__throughput.avg.pct_of_peak_sustained_elapsed"], "is the column compute_utilization"),
    ],
)
def test_a_mistake_is_named(cli, app, machine, words, message):
    machine()
    assert message in cli("run", *words, "--", app, code=2).err


@pytest.mark.slow
def test_the_sections_are_those_of_the_real_ncu(real, ncu_home):
    listing = subprocess.run([real("ncu"), "--list-sections"], capture_output=True, text=True, check=True).stdout
    assert set(re.findall(r"^(\w+) .*\.section *$", listing, re.MULTILINE)) == sections.REQUESTS_BY_NAME.keys()

    shared_name = PROFILERS["ncu"].reader.native_names.shared_name
    for name, file in [("Occupancy", "Occupancy"), ("LaunchStats", "LaunchStatistics")]:
        text = (ncu_home / "sections" / f"{file}.section").read_text()
        labelled = set(re.findall(r'Label: "[^"]*"\s*Name: "(launch__\w+)"', text.partition("Body {")[0]))
        figures = {metric for metric in labelled if not shared_name(metric)}
        assert figures
        assert {metric for metric in figures if sections.is_figure_of(metric, [name])} == figures


@pytest.mark.slow
def test_a_page_of_the_real_ncu_gives_the_figures_of_the_section(real, ncu_home, app, machine, here, monkeypatch):
    report = ncu_home / "extras/samples/instructionMix/sobelFloat.ncu-rep"
    argv = [real("ncu"), "--import", report, "--csv", "--page", "raw", "--print-units", "base"]
    (here / "page.csv").write_bytes(subprocess.run(argv, capture_output=True, check=True).stdout)
    machine()
    monkeypatch.setenv("STANDIN_REPLAY_NCU", str(here / "page.csv"))
    (row,) = sweeper.run({"command": app, "metrics": "Occupancy", "passes": "metrics"}).to_dict("records")
    assert row["launch__occupancy_limit_blocks"] == 16
    assert "launch__thread_count" not in row


def test_the_list_of_metrics_finds_a_section(cli):
    assert "sections are accepted too: LaunchStats." in cli("metrics", "launchst").out
    assert "sections" not in cli("metrics", "ipc").out
