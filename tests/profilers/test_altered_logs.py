"""A log still reads right after pandas, grep, Markdown, a launcher or a log collector has changed it."""

from pathlib import Path

import pandas as pd
import pytest

import sweeper
from tests.profilers.sample_logs import ALTERED, LOGS, read, times, values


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


def test_a_csv_whose_ids_pandas_saved_as_reals_is_read():
    rows = sweeper.read_log(ALTERED / "ncu-raw-pandas-float-ids.csv")
    assert list(times(rows).values()) == [(2, 13e-6)]
    assert rows.query("metric == 'dram_read_bytes'")["mean"].tolist() == [4.2e6]


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("name", ["ncu-raw.csv", "nsys-kernels.csv", "nvprof-summary.csv", "nvprof-trace.csv"])
def test_pandas_changes_no_value(name, index):
    table = [line for line in LOGS[name].splitlines(keepends=True) if not line.startswith("==")]
    Path("clean.csv").write_text("".join(table))
    saved_by_pandas = pd.read_csv("clean.csv").to_csv(index=index)
    assert values(read(saved_by_pandas)) == values(sweeper.read_log("clean.csv"))


def test_sruns_label_gives_the_rank():
    rows = sweeper.read_log(ALTERED / "prefix-srun-label-nvprof.txt")
    assert times(rows) == {"ripple": (4, 2e-3), "damp": (2, 1e-3)}
    assert set(rows["rank"]) == {0}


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
    rows = read("".join(prefix + line for line in LOGS[name].splitlines(keepends=True)))
    assert values(rows) == values(read(LOGS[name]))
    assert set(rows["rank"].dropna()) == (set() if rank is None else {rank})


def test_a_table_that_lost_its_rule_or_went_through_markdown_is_read():
    assert list(times(sweeper.read_log(ALTERED / "nsys-no-rule-line.txt")).values()) == [(2, 25e-6)]
    assert set(sweeper.read_log(ALTERED / "nsys-markdown-backticks.md")["name"]) == {"ripple(float *, int)"}


def test_ncus_source_page_is_refused_by_that_name():
    with pytest.raises(sweeper.SweeperError, match="ncu's source page"):
        sweeper.read_log(ALTERED / "ncu-source-page.csv")
