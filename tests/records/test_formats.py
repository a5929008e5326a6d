"""Which records are read from a text, in each format and among other output."""

import json
import re
from pathlib import Path

import pytest

from sweeper.records.cells import Amount
from sweeper.records.reading import read_records
from sweeper.records.tables import Unreadable, Wanted

SAMPLES = Path(__file__).parent.parent / "fixtures" / "records"


def read(text, keys="", metrics="", **settings):
    return read_records(text, Wanted(keys.split(), metrics.split()), **settings)


def sample(name):
    return (SAMPLES / name).read_text(encoding="utf-8")


def pairs(records, metric):
    """Return each record's keys, followed by one of its values."""
    return [(*record.keys.values(), record.value_of(metric)) for record in records]


def test_nccl_tests_has_its_units_on_a_line_of_their_own_and_its_log_between_the_rows():
    records = read(sample("nccl-tests.txt"), "size", "busbw")
    assert pairs(records, "busbw") == [(1024, 0.08e9), (8192, 0.51e9), (65536, 3.2e9), (8388608, 65.54e9)]
    assert records[-1].metrics == {
        "count": Amount(2097152, ""),
        "type": "float",
        "redop": "sum",
        "root": Amount(-1, ""),
        "time": Amount(128e-6, "s"),
        "algbw": Amount(65.54e9, "B/s"),
        "busbw": Amount(65.54e9, "B/s"),
        "wrong": Amount(0, ""),
        "time_2": Amount(125e-6, "s"),
        "algbw_2": Amount(67.11e9, "B/s"),
        "busbw_2": Amount(67.11e9, "B/s"),
    }


def test_llama_benchs_markdown_has_units_and_spreads():
    records = read(sample("llama-bench.md"), "model test", "t/s")
    assert pairs(records, "t/s") == [("llama 7B Q4_0", "pp512", 3120.5), ("llama 7B Q4_0", "tg128", 91.75)]
    assert records[0].value_of("t/s_plus_minus") == 41.25
    assert records[0].metrics["size"] == Amount(3.5 * 2**30, "B")


@pytest.mark.parametrize("suffix", ["json", "jsonl", "csv"])
def test_llama_benchs_other_formats_agree(suffix):
    records = read(sample(f"llama-bench.{suffix}"), "n_prompt n_gen", "avg_ts")
    assert pairs(records, "avg_ts") == [(512, 0, 3120.5), (0, 128, 91.75)]
    assert records[0].metrics["gpu_info"] == "NVIDIA GeForce RTX 4070"


def test_cutlass_profilers_csv_is_found_after_its_report():
    records = read(sample("cutlass_profiler.txt"), "m cta_m", "gflops")
    expected = [(1024, 128, 8598.32), (1024, 256, 5373.95), (4096, 128, 10747.9), (4096, 256, 13434.9)]
    assert pairs(records, "gflops") == expected
    assert records[0].value_of("GB_s") == 46.875


def test_babelstreams_columns_have_a_heading_with_a_space():
    records = read(sample("babelstream.txt"), "function", "MBytes_sec")
    assert [record.keys["function"] for record in records] == ["Copy", "Mul", "Add", "Triad", "Dot"]
    assert records[3].metrics == {
        "MBytes_sec": Amount(1388459.255, ""),
        "Min": Amount(0.00058, "s"),
        "Max": Amount(0.0006, ""),
        "Average": Amount(0.00059, ""),
    }


def test_of_babelstreams_two_tables_the_keys_choose_one():
    assert pairs(read(sample("babelstream.csv"), "phase"), "runtime") == [("Init", 0.2), ("Read", 0.001)]
    assert pairs(read(sample("babelstream.csv"), "function"), "min_runtime")[4] == ("Dot", 0.00044)


def test_tritons_row_numbers_are_not_taken_for_a_column_although_the_counts_would_agree():
    records = read(sample("triton-softmax.txt"), "N")
    assert pairs(records, "Naive_Softmax") == [(256, 205.5), (384, 260.25), (12672, 380.0)]
    assert list(records[0].metrics) == ["Triton", "Torch", "Naive_Softmax"]
    assert type(records[0].keys["N"]) is int


def test_tritons_several_tables_are_told_apart_by_their_titles():
    text = sample("triton-attention.txt")
    with pytest.raises(Unreadable, match=r"two records with N_CTX=1024.*such as title"):
        read(text, "N_CTX")
    assert pairs(read(text, "title N_CTX"), "Triton_FP16")[1:3] == [
        ("fused-attention-batch4-head32-d64-fwd-causal=True", 2048, 140.25e12),
        ("fused-attention-batch4-head32-d64-fwd-causal=False", 1024, 160.5e12),
    ]


@pytest.mark.parametrize(
    "prefix",
    [
        "[1,0]<stdout>:",
        "[prterun-node1-77@1,0]<stdout>: ",
        " 0: ",
        "[0] ",
        "[rank0]:",
        "2026-01-02 10:00:00,120 - INFO - ",
        "INFO:root:",
    ],
)
@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("nccl-tests.txt", "size"),
        ("llama-bench.md", "test"),
        ("llama-bench.json", "n_gen"),
        ("llama-bench.csv", "n_gen"),
    ],
)
def test_what_a_launcher_puts_before_each_line_changes_nothing(prefix, name, keys):
    with_prefix = "".join(prefix + line for line in sample(name).splitlines(keepends=True))
    assert read(with_prefix, keys) == read(sample(name), keys)


def test_a_first_cell_that_looks_like_a_launchers_prefix_is_kept():
    assert pairs(read("rank   time\n[0]     1.5\n[1]     2.5\n", "rank"), "time") == [("[0]", 1.5), ("[1]", 2.5)]


@pytest.mark.parametrize("within_row", ["node1:4101:4120 [1] NCCL INFO Connected all rings\n" * 2, "[1,0]<stdout>:"])
def test_nccl_tests_prints_a_row_in_two_parts_and_other_output_comes_between_them(within_row):
    whole = sample("nccl-tests.txt")
    assert read(whole.replace("sum      -1", f"sum      -1{within_row}"), "size") == read(whole, "size")


def test_an_empty_column_of_nccl_tests_shifts_no_other():
    records = read(sample("nccl-tests.txt").replace("sum", "   "), "size")
    assert pairs(records, "busbw")[0] == (1024, 0.08e9)
    assert "redop" not in records[0].metrics


@pytest.mark.parametrize(
    ("suffix", "key", "time"),
    [("txt", "Benchmark", "Time"), ("csv", "name", "real_time"), ("json", "name", "real_time")],
)
def test_google_benchmark_gives_each_row_a_unit_of_its_own(suffix, key, time):
    records = read(sample(f"google-benchmark.{suffix}").rstrip(), key, time)
    assert pairs(records, time) == [("BM_copy/32", 800e-9), ("BM_sort/64", 2e-3)]
    assert pairs(records, "items_per_second") == [("BM_copy/32", 40e6), ("BM_sort/64", 32e3)]


def test_nvbenchs_tables_differ_in_the_second_line_above_them():
    records = read(sample("nvbench.md"), "title Elements")
    assert pairs(records, "GPU_Time") == [("copy", 2**20, 800e-6), ("copy", 2**26, 80e-3), ("scale", 2**20, 900e-6)]
    assert [record.value_of("Elem_s") for record in records] == [1.311e9, 838.861e6, 1.165e9]


def test_bandwidth_test_has_a_table_for_each_direction():
    assert pairs(read(sample("bandwidthTest.txt"), "title transfer_size", "bandwidth"), "bandwidth") == [
        ("Host to Device Bandwidth, 1 Device(s)", 32000000, 11.5e9),
        ("Device to Host Bandwidth, 1 Device(s)", 32000000, 12.5e9),
        ("Device to Device Bandwidth, 1 Device(s)", 32000000, 240e9),
    ]


def test_osus_headings_have_spaces_and_units():
    assert pairs(read(sample("osu_latency.txt"), "Size"), "Avg_Latency") == [(4, 2.5e-6), (1048576, 212e-6)]


SAME_TABLE = {
    "commas": "size,time\n128,1.5\n4096,20.25\n",
    "no last line end": "size,time\n128,1.5\n4096,20.25",
    "semicolons and decimal commas": "size;time\r\n128;1,5\r\n4.096;20,25\r\n",
    "tabs": "size\ttime\n128\t1.5\n4096\t20.25\n",
    "tabs that align": "size\t\ttime\n128\t\t1.5\n4096\t\t20.25\n",
    "spaces after commas": "size, time\n128, 1.5\n4096, 20.25\n",
    "quotes and thousands": '"size","time"\n"128","1.5"\n"4,096","20.25"\n',
    "capitals": "SIZE,Time\n128,1.5\n4096,20.25\n",
    "a title and empty rows": "Results by size,\n\nsize,time\n,\n128,1.5\n\n4096,20.25\n,\n",
    "a last separator": "size,time,\n128,1.5,\n4096,20.25,\n",
    "old line ends": "size,time\r128,1.5\r4096,20.25\r",
    "a header in a comment": "# size,time\n128,1.5\n4096,20.25\n",
    "a header for each row": "size,time\n128,1.5\nsize,time\n4096,20.25\n",
    "an index": ",size,time\n0,128,1.5\n1,4096,20.25\n",
    "logs between rows": "size,time\nstarting, please wait\n128,1.5\nwarm-up 2, size 4096\n4096,20.25\nDone, bye\n",
    "another table after it": "size,time\n128,1.5\n4096,20.25\n\ndevice,clock\n0,1410\n",
    "markdown": "| size | **time** |\n|---:|:-:|\n| 128 | 1.5 |\n| `4096` | **20.25** |\n",
    "markdown with no edges": "size | time\n--- | ---\n128 | 1.5\n4096 | 20.25\n",
    "a box": "+----+-----+\n|size|time |\n+====+=====+\n|128 |1.5  |\n|4096|20.25|\n+----+-----+\n",
    "a drawn box": "┏━━━━┳━━━━━┓\n┃size┃time ┃\n┡━━━━╇━━━━━┩\n│128 │1.5  │\n│4096│20.25│\n└────┴─────┘\n",
    "single spaces": "size time\n128 1.5\n4096 20.25\n",
    "single spaces after prose": "Timing each size now\nsize time\n128 1.5\n4096 20.25\nTotal time: 22 s\n",
    "columns to the right": "  size    time\n------  ------\n   128     1.5\n\n  4096   20.25\n\n2 sizes took 22 s\n",
    "columns with a count after them": "size    time\n128     1.5\n4096    20.25\n2 sizes were timed\n",
    "colours": "\x1b[1msize    time\x1b[0m\n128     \x1b[32m1.5\x1b[0m\n4096    20.25\n",
    "columns after a label": "Array size: 3 MB\nTotal size: 9 MB\nsize    time\n128     1.5\n4096    20.25\n",
    "json": '[{"size": 128, "time": 1.5}, {"size": 4096, "time": 20.25}]',
    "json within json": '{"gpu": {"size": 80}, "runs": [{"size": 128, "time": 1.5}, {"size": 4096, "time": 20.25}]}',
    "json lines": '{"size":128,"go":1}\n[0] log\n{"size":128,"time":1.5}\nOUT {"size":"4096","time":20.25}\n',
    "tabs that align only the rows": "size\ttime\n128\t\t\t1.5\n4096\t\t20.25\n",
    "a row of dashes": "size,time\n,-\n128,1.5\n4096,20.25\n",
    "a remark after a gap": "size,time\n128,1.5\n\nWarning, retrying\n4096,20.25\n",
    "a table of errors first": "size,error\n128,0.001\n\nsize,time\n128,1.5\n4096,20.25\n",
    "a total": "size,time\n128,1.5\n4096,20.25\nTotal,21.75\n",
    "columns with a total": "size    time\n128     1.5\n4096    20.25\nTotal   21.75\n",
    "columns with another table under them": "size    time\n128     1.5\n4096    20.25\nthreads  clock\n4       1410\n",
    "a sentence with a comma": "size,time\n128,1.5\nwarming up, 3\n4096,20.25\n",
    "a remark after a row": "size     time\n 128     1.50 best so far\n4096    20.25\n",
    "pandas, wrapped": "     size   time  \\\n0   128.0   1.50   \n1  4096.0  20.25   \n\n   bw  \n0   3  \n1   4  \n",
    "pandas, shortened": "     size  ...   time\n0   128.0  ...   1.50\n1  4096.0  ...  20.25\n",
    "json with a list for each column": '{"size": [128, 4096], "time": [1.5, 20.25]}',
    "json from pandas": '{"size": {"0": 128, "1": 4096}, "time": {"0": 1.5, "1": 20.25}}',
    "json by name": '{"runs": {"small": {"size": 128, "time": 1.5}, "large": {"size": 4096, "time": 20.25}}}',
    "json with its key further out": '[{"size": 128, "r": [{"time": 1.5}]}, {"size": 4096, "r": [{"time": 20.25}]}]',
    "json with a log in it": '[\ninit\n {"size": 128, "time": 1.5}run 2/2\n,\n {"size": 4096, "time": 20.25}\n]\n',
    "json after Python": 'options: {"fast": True}\n{"size": 128, "time": 1.5}\n{"size": 4096, "time": 20.25}\n',
    "csv after json": '{"size": 1, "seed": 2}\nsize,time\n128,1.5\n4096,20.25\n',
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_a_table_gives_the_same_records_in_any_form(form):
    records = read(SAME_TABLE[form], "size", "time")
    assert pairs(records, "time") == [(128, 1.5), (4096, 20.25)]
    assert [list(record.metrics) for record in records] == [["time"], ["time"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("all done\n", "has no table"),
        ("size,time,bw\n", "has no table"),
        ("size,time,bw\n128,1.5,3\n4096,20", r"is cut off in line 3 \('4096,20'\)"),
        ("size,time,bw\n128,1.5,3\n40", "is cut off in line 3"),
        ("size,time,bw\n128,1.", "is cut off in line 2"),
        ("size,time,bw\n128,1.5,3\n4096,20.25,", "is cut off in line 3"),
        ('size,time,bw\n"128","1.5","3"\n"4096","20.25","1', "is cut off in line 3"),
        ("size,time\n128,1.5\n4096,20,25\n", "has more cells than headings in line 3"),
        ("| size | time |\n|--|--|\n| 128 | 1.5 |\n| 4096 | 20", "is cut off in line 4"),
        ("size   time   bw\n 128    1.5    3\n4096   20.2", "is cut off in line 3"),
        ("size   time\n 128   1.50\n4096  20.2", "is cut off in line 3"),
        ("size,time\n128,1.50\n4096,2", "is cut off in line 3"),
        ("size   time   bw\n 128    1.5    3\n4096NCCL INFO hello\n   20.2    4\n", "cut off or broken in line 4"),
        ("    size  time\n0    128   1.5\n..   ...   ...\n99  4096  20.2\n", "whose middle the program has left out"),
        ('[{"size": 128, "time": 1.5}, {"size": 40', "JSON that is cut off or damaged in line 1"),
        ('log\n[\n  {"size": 128, "time": 1.5}\n', "JSON that is cut off or damaged in line 4"),
        ('{"size": 128, "time": 1.5}\n{"si', "JSON that is cut off or damaged in line 2"),
        ('{"size": 128, "time": 1.5}\n{', "JSON that is cut off or damaged in line 2"),
        ('[\ninit\n {"size": 128, "time": 1.5}', "JSON that is cut off or damaged in line 2"),
        ('{"size": 128, "time": 1.5}\nOUT {"size": 9, "time": nan}\n', "JSON that is cut off or damaged in line 2"),
        ("size   time   bw  n\n 128    1.5    3  1\n4096   log    is here\n     20.2    4  1\n", "broken in line 4"),
        ("name   size   time  n\ncopy    1.5    0.5  1\nadd     1.250.25    1\n", "broken in line 3"),
        ("size,time\n128,1.5\n4096,0.5*\n", r"has '0\.5\*' among the numbers of time"),
        ("size   time\n 128    1.5\n4096   <0.1\n", r"has '<0\.1' among the numbers of time"),
        ("sise,time\n128,1.5\n", r"has no field 'size'\. Did you mean sise\?"),
        ("size,type,time\n128,half,1.5\n128,float,2.5\n", "two records with size=128.*such as type"),
        ("size,time\n128,1.5\n128,1.5\n", "two records with size=128.*row to number them"),
        ("size;time\n128;1,250\n", "1,250, and nothing shows whether its comma is the decimal mark"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused_with_its_cause(text, cause):
    with pytest.raises(Unreadable, match=cause):
        read(text, "size", "time")


@pytest.mark.parametrize(
    "text",
    [
        "size,time,bw\n128,,3\n256,OOM,n/a\n512,2,nan\n",
        "size   time    bw\n 128            3\n 256    OOM   N/A\n 512      2   nan\n1024      4     5\n",
        '[{"size": 128, "time": null, "bw": 3}, {"size": 256, "time": "OOM"}, {"size": 512, "time": 2, "bw": NaN}]',
    ],
)
def test_a_cell_with_no_number_is_no_value_and_shifts_no_other(text):
    records = read(text, "size", "time")[:3]
    assert pairs(records, "time") == [(128, None), (256, None), (512, 2)]
    assert pairs(records, "bw") == [(128, 3), (256, None), (512, None)]


@pytest.mark.parametrize(
    ("cell", "amount"),
    [
        ("768 us", Amount(768e-6, "s")),
        ("2ms", Amount(2e-3, "s")),
        ("2 ± 0.5", Amount(2, "", 0.5)),
        ("2±0.5 ms", Amount(2e-3, "s", 0.5e-3)),
        ("2 ms +/- 50 us", Amount(2e-3, "s", 50e-6)),
        ("200 ± 5%", Amount(200, "", 10)),
        ("159.5G", Amount(159.5e9, "")),
        ("1.5Ki/s", Amount(1536, "/s")),
        ("1.5x", Amount(1.5, "")),
        ("1200 tok/s", Amount(1200, "tok/s")),
    ],
)
@pytest.mark.parametrize("layout", ["name,value,n\na b,{},1\n", "name   value            n\na b    {:<17}1\n"])
def test_a_cell_may_have_a_unit_and_a_spread(layout, cell, amount):
    (record,) = read(layout.format(cell), "name")
    assert record.keys == {"name": "a b"}
    assert record.metrics["value"] == amount


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("512 B|4 KiB|1 MiB", [512, 4096, 1048576]),
        ("0.5|1|1e3", [0.5, 1, 1000]),
        ("9007199254740993|9007199254740992", [9007199254740993, 9007199254740992]),
        ("True|false", [True, False]),
        ("1.1|1.10", ["1.1", "1.10"]),
        ("007|8", ["007", "8"]),
        ("7B|13B", ["7B", "13B"]),
        ("16,16|32,8", ["16,16", "32,8"]),
        ("64|auto", ["64", "auto"]),
        ("64.0|4 KiB|7B|auto", ["64", "4096", "7B", "auto"]),
        ("2^10 = 1024|2^20 = 1048576", [1024, 1048576]),
    ],
)
def test_keys_are_typed_only_where_that_loses_nothing(cells, values):
    text = "key;time\n" + "".join(f"{cell};1.5\n" for cell in cells.split("|"))
    typed = [record.keys["key"] for record in read(text, "key")]
    assert list(map(repr, typed)) == list(map(repr, values))


def test_a_long_name_may_push_its_row_out_of_line_but_a_last_remark_is_no_row():
    text = "kernel        time\ncopy           1.5\na_very_long_kernel_name 2.5\nElapsed 3 s\n"
    assert pairs(read(text, "kernel"), "time") == [("copy", 1.5), ("a_very_long_kernel_name", 2.5)]


@pytest.mark.parametrize("at", ["suites.runs", "$.suites[*].runs", "/suites/0/runs"])
def test_at_chooses_a_list_within_json_whose_objects_may_be_nested(at):
    runs = [{"config": {"n": 8}, "time": "2 ms"}]
    text = json.dumps({"warm_up": [{"config": {"n": 8}, "time": 9}], "suites": [{"runs": runs}]}, indent=1)
    assert pairs(read(text, "config.n", at=at), "time") == [(8, 0.002)]
    with pytest.raises(Unreadable, match=r"has no records at suite\. Its JSON has warm_up, suites"):
        read(text, "config.n", at="suite")


def test_a_pattern_has_any_number_of_groups_and_a_group_may_hold_anothers_unit():
    pattern = re.compile(r"(?P<m>\d+)x(?P<n>\d+): (?P<time>\S+) (?P<time_unit>\w+)(, (?P<gflops>\S+) GFLOPS)?")
    records = read("8x16: 3 us, 2.5 GFLOPS\nnoise\n32x16: 1 ms\n", "m n", pattern=pattern)
    assert pairs(records, "time") == [(8, 16, 3e-6), (32, 16, 1e-3)]
    assert pairs(records, "gflops") == [(8, 16, 2.5), (32, 16, None)]


def test_row_numbers_the_records_that_nothing_else_tells_apart():
    assert pairs(read("size,time\n8,1.5\n8,2.5\n", "size row"), "time") == [(8, 1, 1.5), (8, 2, 2.5)]


@pytest.mark.parametrize(
    "text",
    [
        "name,time,bw\nmul,OOM,skipped\ncopy,1.5,3\nscale,OOM,skipped\nadd,2.5,4\n",
        "name    time   bw\nmul   FAILED\ncopy     1.5    3\nscale    OOM  OOM\nadd      2.5    4\n",
        '{"name": "mul", "status": "failed"}\n{"name": "copy", "time": 1.5}\n'
        '{"name": "scale", "error": "no memory"}\n{"name": "add", "time": 2.5}\n',
    ],
)
def test_a_named_row_that_has_failed_is_a_record_and_ends_no_table(text):
    assert pairs(read(text, "name", "time"), "time") == [("mul", None), ("copy", 1.5), ("scale", None), ("add", 2.5)]


@pytest.mark.parametrize("second", ["1K", "auto"])
def test_a_key_of_aligned_columns_need_not_be_a_number_because_the_first_is(second):
    text = f"size   time\n 512    1.5\n{second:>4}    2.5\n"
    assert pairs(read(text, "size", "time"), "time") == [("512", 1.5), (second, 2.5)]


@pytest.mark.parametrize(
    "text",
    ["name,time\na,1.5\n\nphase,seconds\ninit,9\n", "|name|time|\n|-|-|\n|a|1.5|\n\n|phase|s|\n|-|-|\n|init|9|\n"],
)
def test_another_table_of_the_same_form_gives_no_records(text):
    assert pairs(read(text, "name", "time"), "time") == [("a", 1.5)]


@pytest.mark.parametrize(
    "text",
    [
        "    kernel     Avg time \n triad add       1.5    \n    copy         2.5    \n",
        "kernel          n   Avg time\n   triad add     8         1.5\n        copy     8         2.5\n",
        "   kernel  size Avg time\ntriad add     8      1.5\n     copy     8      2.5\n",
    ],
)
def test_a_space_in_a_name_or_in_a_heading_shifts_no_column(text):
    assert pairs(read(text, "kernel", "Avg_time"), "Avg_time") == [("triad add", 1.5), ("copy", 2.5)]


def test_rows_that_fit_their_header_in_no_one_way_are_refused():
    with pytest.raises(Unreadable, match="broken in line 2"):
        read("kernel    speedup Avg time\n        a  471.13     64.08\ntriad add    0.59    171.35\n", "kernel")


def test_a_name_with_a_comma_and_no_quotes_is_not_passed_over():
    with pytest.raises(Unreadable, match="has more cells than headings in line 3"):
        read("name,time\ncopy,1.5\nvoid gemm<float, 4>,2.5\n", "name", "time")


def test_a_quoted_cell_may_have_line_ends():
    text = 'name,note,time\na,"x\ny",1.5\n"b\nc",z,2.5\n'
    assert pairs(read(text, "name"), "time") == [("a", 1.5), ("b\nc", 2.5)]


@pytest.mark.parametrize("text", ["n,time\n-,ms\n8,2\n", "n;time\n;[ms]\n8;2\n", "n   time\n      ms\n8      2\n"])
def test_a_line_under_the_header_may_hold_units(text):
    assert pairs(read(text, "n", "time"), "time") == [(8, 0.002)]


def test_a_column_that_is_only_partly_numbers_stays_text_if_nothing_uses_it():
    assert pairs(read("n,commit\n1,3469684\n2,8cf427f\n", "n"), "commit") == [(1, "3469684"), (2, "8cf427f")]


def test_a_list_in_json_may_be_a_key_and_so_may_the_name_of_an_object():
    assert pairs(read('[{"shape": [8, 16], "time": 2}]', "shape", "time"), "time") == [("[8, 16]", 2)]
    assert pairs(read('{"a": {"time": 2}, "b": {"time": 3}}', "title", "time"), "time") == [("a", 2), ("b", 3)]
