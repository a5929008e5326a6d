"""With `profile_from_start: false`, only what is asked for between cudaProfilerStart and cudaProfilerStop counts."""

import pytest

from tests.profilers.cupti.results import ranges, totals


@pytest.mark.parametrize("api", ["runtime", "driver"])
def test_a_call_belongs_to_the_range_of_its_launch_and_not_of_its_run(run, api):
    play = f"""
        kernel slow 20000000
        profiler-start api={api} kernel work 100 profiler-start kernel work 100 profiler-stop api={api}
        kernel work 9000
        profiler-start kernel last 7
    """
    run(play, "profile_from_start=false")
    assert totals() == {"work": (2, 200), "last": (1, 7)}
    run(play)
    assert totals() == {"slow": (1, 20000000), "work": (3, 9200), "last": (1, 7)}


def test_copies_graphs_and_annotations_are_limited_too(cli, run):
    play = """
        capture g kernel node 50 end
        range step copy in 8 5 graph g end
        profiler-start range step memset 8 5 graph g end profiler-stop
    """
    run(play, "profile_from_start=false")
    assert totals() == {"node": (1, 50)}
    assert ranges() == {"[CUDA memset]": "step", "node": "step"}
    assert [row["calls"] for row in cli("show", "o", "--kind", "nvtx", "--format", "json").json()] == [1]


def test_a_program_that_never_starts_the_profiler_fails_by_name(run):
    assert "must call cudaProfilerStart()" in run("kernel work 100", "profile_from_start=false", code=1).err
