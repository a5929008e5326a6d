"""The work of reading a trace grows only with its length, also where the bulk reader declines it."""

import pytest

import sweeper
from sweeper.profilers.parsing import lines
from tests.profilers.sample_logs import read, times

CALLS = 300
NVPROF = "Start,Duration,Grid X,Block X,Device,Stream,Name\nms,ms,,,,,\n"
NSYS = "Start (ms),Duration (ms),GrdX,BlkX,Device,Strm,Name\n"


class CountingPattern:
    """This stands in for a pattern, and counts the characters that its searches go through."""

    def __init__(self, pattern):
        self.pattern = pattern
        self.searched = 0

    def search(self, text, start, end):
        match = self.pattern.search(text, start, end)
        stopped = match.end() if match else min(end, len(text))
        self.searched += stopped - start
        return match


@pytest.mark.parametrize("header", [NVPROF, NSYS])
@pytest.mark.parametrize(
    ("duration", "last_row", "min_block_characters"),
    [
        ("1.5", "", 1000),
        ("1.500", "", 1000),
        ("1.500000", "7 rows were checked\n", 1000),
        ("1.500000", "", 10**6),
    ],
)
def test_no_row_is_searched_again_and_again(monkeypatch, header, duration, last_row, min_block_characters):
    counter = CountingPattern(lines._NOT_A_ROW)
    monkeypatch.setattr(lines, "_NOT_A_ROW", counter)
    monkeypatch.setattr(lines, "_MIN_BLOCK_CHARACTERS", min_block_characters)
    text = header + "".join(f"{2 * call},{duration},8,32,Card (0),7,fold\n" for call in range(CALLS)) + last_row
    assert times(read(text)) == {"fold": (CALLS, 1.5e-3)}
    assert 0 < counter.searched <= 2 * len(text)


@pytest.mark.parametrize("header", [NVPROF, NSYS])
@pytest.mark.parametrize("row", ["9,,8,32,Card (0),7,fold\n", "9,1.5,8,32,Card (0),7,\n"])
def test_a_damaged_row_among_many_is_named(monkeypatch, header, row):
    monkeypatch.setattr(lines, "_MIN_BLOCK_CHARACTERS", 100)
    sound = "1,1.5,8,32,Card (0),7,fold\n" * 20
    with pytest.raises(sweeper.SweeperError, match=r"damaged: the row '9,"):
        read(header + sound + row + sound)


def test_sizes_that_pandas_wrote_as_reals_are_whole_in_bulk_too(monkeypatch):
    monkeypatch.setattr(lines, "_MIN_BLOCK_CHARACTERS", 100)
    rows = read(NVPROF + "1,1.5,8.0,32.0,Card (0),7.0,fold\n" * 20)
    assert set(rows["shape"]) == {"(8,1,1)x(32,1,1)"}
