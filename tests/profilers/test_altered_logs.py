"""Logs as they are after pandas, grep, Markdown, a launcher or a log collector."""

from pathlib import Path

import pandas as pd
import pytest

import sweeper
from tests.profilers.test_logs import LOGS, read, values

ALTERED = Path(__file__).parents[1] / "fixtures" / "altered"


def times(rows):
    timed = rows.query("metric == 'duration' and kind == 'kernel'")
    return {row.name.partition("(")[0]: (row.count, pytest.approx(row.mean)) for row in timed.itertuples()}


def test_a_csv_that_lost_its_quotes_is_read_unless_its_commas_are_ambiguous():
    text = (ALTERED / "ncu-csv-quotes-stripped.csv").read_text()
    with pytest.raises(sweeper.SweeperError, match="damaged"):
        read(text)
    (row,) = read(text.replace("4,096", "4096")).query("metric == 'lts__t_bytes.sum'").itertuples()
    assert (row.mean, row.unit, row.arch) == (4096, "B", "sm_86")


def test_a_row_with_more_cells_than_its_header_is_refused():
    text = '"ID","Kernel Name","gpu__time_duration.sum"\n"","","ns"\n0,k,1,234\n'
    with pytest.raises(sweeper.SweeperError, match="does not match its header"):
        read(text)


def test_a_csv_saved_by_pandas():
    rows = sweeper.read_log(ALTERED / "ncu-raw-pandas-float-ids.csv")
    assert list(times(rows).values()) == [(2, 13e-6)]
    assert rows.query("metric == 'dram_read_bytes'")["mean"].tolist() == [4.2e6]


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("name", ["ncu-raw.csv", "nsys-kernels.csv", "nvprof-summary.csv", "nvprof-trace.csv"])
def test_pandas_changes_no_value(name, index):
    Path("clean.csv").write_text("".join(line for line in LOGS[name].splitlines(True) if line[:2] != "=="))
    assert values(read(pd.read_csv("clean.csv").to_csv(index=index))) == values(sweeper.read_log("clean.csv"))


def test_sruns_label_gives_the_rank():
    rows = sweeper.read_log(ALTERED / "prefix-srun-label-nvprof.txt")
    assert (times(rows), set(rows["rank"])) == ({"ripple": (4, 2e-3), "damp": (2, 1e-3)}, {0})


@pytest.mark.parametrize(
    ("prefix", "rank"),
    [
        (" 3: ", 3),
        ("[1,2]<stderr>:", 2),
        ("2025-03-01T10:00:07.1234567Z ", None),
        ("worker-1  | ", None),
        ("[rank5]: ", 5),
    ],
)
@pytest.mark.parametrize("name", LOGS)
def test_text_before_each_line_changes_no_value(name, prefix, rank):
    rows = read("".join(prefix + line for line in LOGS[name].splitlines(True)))
    assert values(rows) == values(read(LOGS[name]))
    assert set(rows["rank"].dropna()) == {rank} - {None}


def test_a_table_that_lost_its_rule_or_went_through_markdown():
    assert list(times(sweeper.read_log(ALTERED / "nsys-no-rule-line.txt")).values()) == [(2, 25e-6)]
    assert set(sweeper.read_log(ALTERED / "nsys-markdown-backticks.md")["name"]) == {"ripple(float *, int)"}


def test_ncus_source_page_is_refused_by_that_name():
    with pytest.raises(sweeper.SweeperError, match="source"):
        sweeper.read_log(ALTERED / "ncu-source-page.csv")
