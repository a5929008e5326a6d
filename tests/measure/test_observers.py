"""An observer is a class of its own and one entry in the registry, and is told all that a launch prints."""

from pathlib import Path

import pytest

import sweeper
from sweeper.config.loading import load_campaign
from sweeper.config.sections import OBSERVED
from sweeper.measure.observers import OBSERVERS
from sweeper.measure.observers.base import Observation, Observed, Observer
from sweeper.measure.observers.captures import BLOCK_CHARACTERS, Captures
from sweeper.model import Pass, Point, RowKind, Sample
from sweeper.passes import PLAIN
from sweeper.planning.pass_specs import pass_specs


class LineCount(Observer):
    """This toy observer counts the lines that a launch prints."""

    def __init__(self, launch):
        super().__init__(launch)
        self._lines = 0

    @staticmethod
    def is_wanted(spec, gpus):
        return "line_count" in spec.observe

    def printed(self, data):
        self._lines += data.count(b"\n")

    def ended(self):
        return Observation(samples=[Sample.single(RowKind.PROCESS, self.launch.name, "lines", "", self._lines)])


@pytest.fixture
def line_count_is_registered(monkeypatch):
    monkeypatch.setitem(OBSERVED, "line_count", ("lines",))
    OBSERVERS.append(LineCount)
    yield
    OBSERVERS.remove(LineCount)


@pytest.mark.usefixtures("line_count_is_registered")
@pytest.mark.parametrize("profiler", ["none", "nsys"])
def test_a_new_observers_sample_reaches_the_table_and_outlasts_a_second_reading(
    cli, program, launches, machine, profiler
):
    machine()
    app = program("echo KERNEL k 5; seq $1")
    words = ["run", "params.n=2,5", "observe=line_count", f"profiler={profiler}", "passes=[summary]"]
    cli(*words, "--", app, "{n}")
    assert sweeper.table("outputs/app")["lines"].tolist() == [3, 6]

    launches()
    cli(*words, r"capture.last=(\d+)", "--", app, "{n}")
    assert launches() == []
    assert sweeper.table("outputs/app")[["last", "lines"]].to_numpy().tolist() == [[2, 3], [5, 6]]


@pytest.mark.usefixtures("line_count_is_registered")
def test_a_new_observer_sees_each_point_of_a_function_apart():
    Path("talk.py").write_text("def talk(n):\n    print('line\\n' * n, end='')")
    campaign = {"function": "talk.py:talk", "params": {"n": [2, 5]}, "observe": ["line_count"], "profiler": "none"}
    sweeper.run(campaign, out="o")
    assert sweeper.table("o")["lines"].tolist() == [2, 5]


@pytest.mark.parametrize("offset", range(-6, 3))
def test_a_number_is_captured_whole_wherever_the_blocks_fall(offset):
    campaign = load_campaign(None, [r"capture.r=r=(\d+)"], ["true"])
    spec = pass_specs(campaign, [PLAIN], {})[PLAIN]
    captures = Captures(Observed(spec=spec, gpus=(), point=Point({}, "", ""), pass_=Pass(PLAIN, "none"), name="true"))
    data = b"x" * (BLOCK_CHARACTERS + offset) + b"r=12345\n" + b"y\n" * BLOCK_CHARACTERS
    first_part = BLOCK_CHARACTERS + 1  # just enough to be searched, so that the search meets the number cut short
    captures.printed(data[:first_part])
    captures.printed(data[first_part:])
    assert [sample.mean for sample in captures.ended().samples] == [12345]
