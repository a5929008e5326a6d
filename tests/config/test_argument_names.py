"""A function's arguments spell the columns of a file of points, as a command's placeholders do."""

from pathlib import Path

import pytest

import sweeper
from sweeper.config.loading import load_campaign


@pytest.mark.parametrize("header", ["BLOCK_M,n", "block_m,N", "Block M,n"])
def test_a_heading_is_spelt_as_the_function_in_a_file_spells_it(header):
    Path("bench.py").write_text("def work(n, *, BLOCK_M): ...\ndef other(block_m): ...\n")
    Path("tiles.csv").write_text(f"{header}\n32,5\n")
    campaign = load_campaign(None, ["function=bench.py:work", "points=tiles.csv"])
    assert campaign.resolved["points"] == [{"BLOCK_M": 32, "n": 5}]


def test_a_function_with_no_file_gets_its_upper_case_argument():
    def work(BLOCK_M):
        return {"twice": 2 * BLOCK_M}

    Path("tiles.csv").write_text("BLOCK_M\n32\n")
    table = sweeper.run({"function": work, "points": "tiles.csv", "profiler": "none"})
    assert table[["BLOCK_M", "twice"]].values.tolist() == [[32, 64]]
