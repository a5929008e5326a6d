"""An earlier release stored launches with nsys's words in their output, and overlooked a sanitizer's errors."""

import contextlib
import json
from pathlib import Path

import pytest

import sweeper
from sweeper.measure import output_separation, worker
from sweeper.measure.observers.sanitizer import SanitizerReport

PERCENT = "capture.accuracy='([0-9.]+)%'"
NAMED = "capture.accuracy=accuracy ([0-9.]+)"


@pytest.fixture
def earlier_release(monkeypatch):
    """Give a context in which runs store their launches and their records as that release did."""

    @contextlib.contextmanager
    def running():
        with monkeypatch.context() as patch:
            patch.setattr(output_separation, "IS_POSSIBLE", False)
            patch.setattr(worker, "OBSERVERS", [kind for kind in worker.OBSERVERS if kind is not SanitizerReport])
            yield
        for path in Path("outputs/app/runs").glob("*.json"):
            record = json.loads(path.read_text())
            del record["keeps_output_apart"]
            path.write_text(json.dumps(record))

    return running


@pytest.mark.parametrize(
    ("then", "now", "launched"),
    [
        ([PERCENT], [PERCENT], 1),
        ([], [PERCENT], 1),
        ([NAMED], [NAMED, "fail_if=Generated"], 1),
        ([NAMED], [NAMED, "capture.step=step (.)"], 1),  # which was last depends on how nsys relayed the streams
        ([NAMED], [NAMED], 0),
        ([PERCENT], [NAMED, "check=accuracy < 99"], 0),
    ],
)
def test_it_is_measured_again_only_where_nsyss_words_could_matter(
    cli, program, launches, machine, earlier_release, then, now, launched
):
    machine()
    app = program("echo KERNEL k 5; echo accuracy 87.5%; echo step 1 >&2; echo step 2")
    with earlier_release():
        cli("run", "profiler=nsys", *then, "--", app)
    assert "100%" in sweeper.output("outputs/app")
    assert len(launches()) == 1
    for _ in range(2):
        cli("run", "profiler=nsys", *now, "--", app)
    assert sweeper.table("outputs/app")["accuracy"].tolist() == [87.5]
    assert len(launches()) == launched


def test_a_sanitizers_errors_that_were_overlooked_are_not_ranked(cli, program, launches, earlier_release):
    words = ("run", "params.n=0,1", "--", program('echo "========= ERROR SUMMARY: $1 errors"'), "{n}")
    with earlier_release():
        cli(*words)
    launches()
    cli(*words, code=1)
    assert sweeper.table("outputs/app")["status"].tolist() == ["ok", "wrong"]
    assert launches() == ["1"]
