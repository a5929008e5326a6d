import csv
import io
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sweeper
from sweeper.profilers import lines
from sweeper.profilers.names import bare_name, normalised

FIXTURES = Path(__file__).parents[1] / "fixtures"
LOGS = {path.name: path.read_text() for path in sorted((FIXTURES / "logs").iterdir())}


def read(content, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return sweeper.read_log(path, **options)


def values(rows):
    return {
        (row.kind, row.name, row.metric, row.shape if isinstance(row.shape, str) else None): round(row.mean, 12)
        for row in rows.dropna(subset="mean").itertuples()
    }


def resaved(text):
    """As a spreadsheet in a German locale saves it: semicolons, decimal commas, no quotes, padded and empty rows."""
    rows = [
        row if not row or row[0][:1] not in ("=", "#") else [",".join(row)] for row in csv.reader(io.StringIO(text))
    ]
    swap = str.maketrans(".,", ",.")
    rows = [
        [
            re.sub(r"(?<=[0-9]\.[0-9])0+$", "", cell).translate(swap)
            if re.match(r"[0-9][0-9.,]*(%|GB/s)?$", cell)
            else cell
            for cell in row
        ]
        for row in rows
    ]
    out, width = io.StringIO(), max(map(len, rows))
    csv.writer(out, delimiter=";").writerows([*row, *[""] * (width - len(row))] for row in [["My run"], [], *rows, []])
    return out.getvalue()


@pytest.mark.parametrize("name", [name for name in LOGS if "metrics" not in name])
def test_every_form_gives_the_same_three_calls(name):
    rows = read(LOGS[name]).query("kind == 'kernel' and metric == 'duration'")
    found = rows["count"].sum(), (rows["count"] * rows["mean"]).sum(), rows["min"].min(), rows["max"].max()
    assert found == pytest.approx((3, 4.5e-3, 0.9e-3, 2.1e-3))
    assert set(map(normalised, rows["name"])) == {"blur<2>(float*,int)"} and set(rows["unit"]) == {"s"}


SAVED = {
    "crlf and a byte order mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "curly quotes": lambda text: re.sub(r'"([^"]*)"', "\u201c\\1\u201d", text).encode("cp1252"),
    "no messages": lambda text: re.sub(r"(?m)^==.*\n", "", text),
    "the program's output": lambda text: "Größe: 12, 3\n" + text.replace("\n", "\nstep 1, loss 0.5\n", 3) + "done",
    "empty lines": lambda text: text.replace("\n", "\n\n"),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("name", LOGS)
def test_a_log_reads_the_same_however_it_was_saved(name, how):
    if (name, how) != ("nsys-stats.txt", "the program's output"):  # which would part a header from its dashes
        assert values(read(SAVED[how](LOGS[name]))) == values(read(LOGS[name]))


@pytest.mark.parametrize("name", [name for name in LOGS if name.endswith(".csv")])
def test_a_log_reads_the_same_after_a_spreadsheet(name):
    assert values(read(resaved(LOGS[name]))) == values(read(LOGS[name]))


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("how", ["empty lines", "no messages"])
def test_appended_runs_become_repeats(name, how):
    once, thrice = read(LOGS[name]), read(SAVED[how](LOGS[name]) * 3)
    assert (len(thrice), set(thrice["repeat"])) == (3 * len(once), {0, 1, 2})


def test_nvprof_sections_have_their_own_kinds_and_units():
    found = {
        key[:3]: value for key, value in values(read(LOGS["nvprof-summary.txt"] + LOGS["nvprof-metrics.csv"])).items()
    }
    assert found["nvtx", "frame", "duration"] == 2e-3 and found["openacc", "acc_wait@blur.c:9", "duration"] == 12.125e-6
    assert found["memcpy", "[CUDA Unified Memory Host To Device]", "bytes"] == 512 * 1024
    assert found["kernel", "void blur<2>(float const*, int)", "dram_read_throughput"] == 2 * 1024**3
    (overflowed,) = read(LOGS["nvprof-metrics.csv"]).query("metric == 'inst_executed'").itertuples()
    assert overflowed.status == "failed" and "<OVERFLOW>" in overflowed.message


def test_a_number_that_the_file_leaves_open_is_refused_until_told():
    text = '"ID","Kernel Name","gpu__time_duration.sum"\n"","","ns"\n"0","k","117.344"\n'
    with pytest.raises(sweeper.SweeperError, match=r"117\.344.*--decimal"):
        read(text)
    assert [read(text, decimal=mark)["mean"][0] for mark in ",."] == [117344e-9, 117.344e-9]


@pytest.mark.parametrize(
    "number", ["4,195,712", "4.195.712", "41,95,712", "4\u202f195\u202f712", "4'195'712", "4195712"]
)
def test_numbers_in_any_locale(number):
    assert read(f'"ID","Kernel Name","dram__bytes_read.sum"\n"","","byte"\n"0","k","{number}"\n')["mean"].tolist() == [
        4195712
    ]


def test_a_large_trace_gives_the_same_rows_in_bulk_as_line_by_line(monkeypatch):
    head, body = LOGS["nvprof-trace.csv"].split("GB/s,,,,\n")
    text = f"{head}GB/s,,,,\n{body * 1500}a line from the program\n{body * 1500}0.4,1.5"
    bulk = read(text)
    monkeypatch.setattr(lines, "_WORTH_ARROW", 10**9)
    assert values(bulk) == values(read(text)) and bulk.query("metric == 'duration'")["count"].sum() == 9000


JUNK = [b"", b"\n", b'"', b",", b"9" * 30, b"1e999", b"-", b"\xff\0", b"nan", "²".encode(), b"==9== "]


@given(st.data())
def test_a_mangled_log_gives_rows_or_a_clear_error(data):
    whole = data.draw(st.sampled_from(list(LOGS.values())))
    content = bytearray(whole.encode())
    for _ in range(data.draw(st.integers(0, 6))):
        at = data.draw(st.integers(0, len(content)))
        content[at : at + data.draw(st.integers(0, 30))] = data.draw(st.sampled_from(JUNK))
    mangled = bytes(content[: data.draw(st.integers(len(content) // 2, len(content)))])
    try:
        assert read(mangled)["mean"].notna().any()
    except sweeper.SweeperError as error:
        assert mangled != whole.encode() and re.search(
            "damaged|ambiguous|unit|no measurements|printed|lost the dashes", str(error)
        )


@given(st.data())
def test_junk_before_and_after_a_log_is_never_refused_and_changes_no_value(data):
    whole = data.draw(st.sampled_from(list(LOGS.values())))
    before, after = (b" ".join(data.draw(st.lists(st.sampled_from(JUNK[:-1]), max_size=6))) for _ in "ab")
    assert values(read(before + b"\n" + whole.encode() + b"\n" + after)) == values(read(whole))


@pytest.mark.parametrize(
    ("name", "bare"),
    [
        ("void a::b<c<1>, (d)2>(e<f>::g)", "b"),
        ("(anonymous namespace)::k(int)", "k"),
        ("pi_calc_17_gpu", "pi_calc_17_gpu"),
    ],
)
def test_bare_names(name, bare):
    assert bare_name(name) == bare


@pytest.mark.parametrize(("name", "units"), [("ncu-raw.csv", 1), ("nvprof-summary.csv", 3)])
def test_a_header_may_change_its_case_but_times_need_their_units(name, units):
    rows = LOGS[name].splitlines(keepends=True)
    shouted = [row.upper() if at == units - 1 else row for at, row in enumerate(rows)]
    assert values(read("".join(shouted))) == values(read(LOGS[name]))
    with pytest.raises(sweeper.SweeperError, match="no unit"):
        read("".join(rows[:units] + rows[units + 1 :]))
