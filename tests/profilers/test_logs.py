"""Each tool's logs give the same values, however they were saved, and a mangled one gives a clear error."""

import codecs
import csv
import io
import itertools
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sweeper
from sweeper.profilers.parsing import lines
from sweeper.profilers.vocabulary.kernel_names import bare_name, normalised
from tests.profilers.sample_logs import LOGS, kernel_durations, read, values


def in_german(cell):
    """Return a number with a decimal comma and no trailing zeros. Any other cell is returned as it is."""
    if not re.match(r"[0-9][0-9.,]*(%|GB/s)?$", cell):
        return cell
    trimmed = re.sub(r"(?<=[0-9]\.[0-9])0+$", "", cell)
    return trimmed.translate(str.maketrans(".,", ",."))


def saved_by_a_german_spreadsheet(text):
    """Return a CSV log with semicolons, decimal commas, no quotes, a title, and padded and empty rows."""
    rows = [["My run"], []]
    for cells in csv.reader(io.StringIO(text)):
        is_message = bool(cells) and cells[0].startswith(("=", "#"))
        rows.append([",".join(cells)] if is_message else [in_german(cell) for cell in cells])
    rows.append([])

    width = max(map(len, rows))
    saved = io.StringIO()
    csv.writer(saved, delimiter=";").writerows(row + [""] * (width - len(row)) for row in rows)
    return saved.getvalue()


@pytest.mark.parametrize("name", [name for name in LOGS if "metrics" not in name])
def test_every_form_gives_the_same_three_calls(name):
    rows = kernel_durations(read(LOGS[name]))
    assert rows["count"].sum() == 3
    assert (rows["count"] * rows["mean"]).sum() == pytest.approx(4.5e-3)
    assert rows["min"].min() == pytest.approx(0.9e-3)
    assert rows["max"].max() == pytest.approx(2.1e-3)
    assert set(map(normalised, rows["name"])) == {"blur<2>(float*,int)"}
    assert set(rows["unit"]) == {"s"}


SAVED = {
    "crlf and a byte order mark": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with crlf, as PowerShell saves it": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian utf-16": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "curly quotes": lambda text: re.sub(r'"([^"]*)"', "\u201c\\1\u201d", text).encode("cp1252"),
    "no messages": lambda text: re.sub(r"(?m)^==.*\n", "", text),
    "the program's output": lambda text: "Größe: 12, 3\n" + text.replace("\n", "\nstep 1, loss 0.5\n", 3) + "done",
    "empty lines": lambda text: text.replace("\n", "\n\n"),
}
SAVED_LOGS = list(itertools.product(LOGS, SAVED))
SAVED_LOGS.remove(("nsys-stats.txt", "the program's output"))  # which would come between a header and its dashes


@pytest.mark.parametrize(("name", "how"), SAVED_LOGS)
def test_a_log_reads_the_same_however_it_was_saved(name, how):
    assert values(read(SAVED[how](LOGS[name]))) == values(read(LOGS[name]))


@pytest.mark.parametrize("name", [name for name in LOGS if name.endswith(".csv")])
def test_a_log_reads_the_same_after_a_spreadsheet(name):
    assert values(read(saved_by_a_german_spreadsheet(LOGS[name]))) == values(read(LOGS[name]))


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("how", ["empty lines", "no messages"])
def test_appended_launches_become_repeats(name, how):
    once = read(LOGS[name])
    thrice = read(SAVED[how](LOGS[name]) * 3)
    assert len(thrice) == 3 * len(once)
    assert set(thrice["repeat"]) == {0, 1, 2}


def test_nvprof_sections_have_their_own_kinds_and_units():
    rows = read(LOGS["nvprof-summary.txt"] + LOGS["nvprof-metrics.csv"])
    means = {(kind, name, metric): mean for (kind, name, metric, _), mean in values(rows).items()}
    assert means["nvtx", "frame", "duration"] == 2e-3
    assert means["openacc", "acc_wait@blur.c:9", "duration"] == 12.125e-6
    assert means["memcpy", "[CUDA Unified Memory Host To Device]", "bytes"] == 512 * 1024
    assert means["kernel", "void blur<2>(float const*, int)", "dram_read_throughput"] == 2 * 1024**3


def test_a_counter_that_overflowed_is_a_failure():
    (overflowed,) = read(LOGS["nvprof-metrics.csv"]).query("metric == 'inst_executed'").itertuples()
    assert overflowed.status == "failed"
    assert "<OVERFLOW>" in overflowed.message


def test_a_number_that_the_file_leaves_open_is_refused_until_told():
    text = '"ID","Kernel Name","gpu__time_duration.sum"\n"","","ns"\n"0","k","117.344"\n'
    with pytest.raises(sweeper.SweeperError, match=r"117\.344.*--decimal"):
        read(text)
    assert read(text, decimal=",")["mean"][0] == 117344e-9
    assert read(text, decimal=".")["mean"][0] == 117.344e-9


@pytest.mark.parametrize(
    "number", ["4,195,712", "4.195.712", "41,95,712", "4\u202f195\u202f712", "4'195'712", "4195712"]
)
def test_a_number_is_read_however_its_digits_are_grouped(number):
    rows = read(f'"ID","Kernel Name","dram__bytes_read.sum"\n"","","byte"\n"0","k","{number}"\n')
    assert rows["mean"].tolist() == [4195712]


def test_a_large_trace_gives_the_same_rows_in_bulk_as_line_by_line(monkeypatch):
    head, body = LOGS["nvprof-trace.csv"].split("GB/s,,,,\n")
    text = f"{head}GB/s,,,,\n{body * 1500}a line from the program\n{body * 1500}0.4,1.5"
    read_block = lines.read_block
    blocks = []

    def read_and_note_block(*arguments):
        blocks.append(read_block(*arguments))
        return blocks[-1]

    monkeypatch.setattr(lines, "read_block", read_and_note_block)
    in_bulk = read(text)
    assert any(blocks)
    assert in_bulk.query("metric == 'duration'")["count"].sum() == 9000

    blocks.clear()
    monkeypatch.setattr(lines, "_MIN_BLOCK_CHARACTERS", len(text))
    line_by_line = read(text)
    assert not blocks
    assert values(in_bulk) == values(line_by_line)


HARMLESS_JUNK = [b"", b"\n", b'"', b",", b"9" * 30, b"1e999", b"-", b"\xff\0", b"nan", "²".encode()]
JUNK = [*HARMLESS_JUNK, b"==9== "]  # the last is how a message of nvprof's starts


@given(st.data())
def test_a_mangled_log_gives_rows_or_a_clear_error(data):
    whole = data.draw(st.sampled_from(list(LOGS.values()))).encode()
    content = bytearray(whole)
    for _ in range(data.draw(st.integers(0, 6))):
        start = data.draw(st.integers(0, len(content)))
        end = start + data.draw(st.integers(0, 30))
        content[start:end] = data.draw(st.sampled_from(JUNK))
    length = data.draw(st.integers(len(content) // 2, len(content)))
    mangled = bytes(content[:length])
    try:
        assert read(mangled)["mean"].notna().any()
    except sweeper.SweeperError as error:
        assert mangled != whole
        assert re.search("damaged|ambiguous|unit|no measurements|printed|lost the dashes", str(error))


JUNK_TEXT = st.lists(st.sampled_from(HARMLESS_JUNK), max_size=6).map(b" ".join)


@given(whole=st.sampled_from(list(LOGS.values())), before=JUNK_TEXT, after=JUNK_TEXT)
def test_junk_before_and_after_a_log_is_never_refused_and_changes_no_value(whole, before, after):
    assert values(read(before + b"\n" + whole.encode() + b"\n" + after)) == values(read(whole))


@pytest.mark.parametrize(
    ("name", "bare"),
    [
        ("void a::b<c<1>, (d)2>(e<f>::g)", "b"),
        ("(anonymous namespace)::k(int)", "k"),
        ("pi_calc_17_gpu", "pi_calc_17_gpu"),
    ],
)
def test_a_bare_name_has_no_namespace_template_or_arguments(name, bare):
    assert bare_name(name) == bare


@pytest.mark.parametrize(("name", "header_index"), [("ncu-raw.csv", 0), ("nvprof-summary.csv", 2)])
def test_a_header_may_change_its_case_but_times_need_their_units(name, header_index):
    log_lines = LOGS[name].splitlines(keepends=True)
    messages = "".join(log_lines[:header_index])
    header, units, *rows = log_lines[header_index:]
    assert values(read(messages + header.upper() + units + "".join(rows))) == values(read(LOGS[name]))
    with pytest.raises(sweeper.SweeperError, match="no unit"):
        read(messages + header + "".join(rows))
