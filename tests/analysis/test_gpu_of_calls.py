"""These tests check that each single call keeps the number of the GPU that it ran on."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest

HEADER = '"Start","Duration","Grid X","Block X","Device","Stream","Name"\nus,us,,,,,\n'


def import_two_gpus(cli, count=4):
    rows = [f'{10 * call},5,64,256,"Card ({call % 2})","7","step"\n' for call in range(count)]
    Path("trace.csv").write_text(HEADER + "".join(rows))
    cli("import", "trace.csv", "--out", "o")


def gpus(cli):
    return [call["gpu"] for call in cli("calls", "o", "--format", "json").json()]


@pytest.mark.parametrize("count", [4, 20_000])
def test_a_trace_gives_each_calls_gpu_whether_it_is_read_by_the_row_or_in_bulk(cli, count):
    import_two_gpus(cli, count)
    assert gpus(cli) == [0, 1] * (count // 2)


def test_an_export_gives_each_calls_gpu(cli, corpus):
    shutil.copyfile(corpus / "nvprof/timeline_v11.nvvp", "two.nvvp")
    with closing(sqlite3.connect("two.nvvp")) as database, database:
        moved = database.execute("update CUPTI_ACTIVITY_KIND_MEMCPY set deviceId = 5").rowcount
    cli("import", "two.nvvp", "--out", "o")
    assert gpus(cli).count(5) == moved > 0


def test_perfetto_gets_a_track_for_each_gpu(cli):
    import_two_gpus(cli)
    cli("calls", "o", "--output", "trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    tracks = [event["args"]["name"] for event in events if event["name"] == "thread_name"]
    assert tracks == ["GPU 0, stream 7", "GPU 1, stream 7"]


def test_calls_that_were_stored_without_their_gpu_are_read_beside_those_that_have_it(cli):
    import_two_gpus(cli)
    (path,) = Path("o/details/calls").glob("*.parquet")
    pq.write_table(pq.read_table(path).drop_columns("gpu"), path)
    assert gpus(cli) == [None] * 4
    import_two_gpus(cli, 2)
    assert gpus(cli) == [None] * 4 + [0, 1]
