"""Public ncu reports get the causes that the corpus lists for them, and their explanations agree with themselves."""

import gzip
import json
import re
from pathlib import Path

import pytest

import sweeper

# The labels have fewer names than `explain`, and the manifest says how to score with them.
SCORED_AS = {"load_store_pipe": "cache_bandwidth", "memory_bandwidth": "dram_bandwidth", "tensor": "compute"}
LIMITS = {"dram_bandwidth", "cache_bandwidth", "memory_bandwidth", "load_store_pipe", "tensor", "compute"}
# Their machine code has MOV R1, R1 and the like, which `ncu --page source` shows.
DEBUG_BUILDS = {"mm-naive", "mm-coalesced", "mm-shared-strided", "ray-double"}


def unpacked(corpus, name):
    path = Path(name.removesuffix(".gz"))
    path.write_bytes(gzip.decompress((corpus / "explain" / name).read_bytes()))
    return path


def explained_alone(cli, store, kernel):
    """Return the record of the first kernel that matches, however small its part of the time."""
    records = cli("explain", store, "--format", "json").json()
    return next(record for record in records if re.search(kernel, record["name"]))


@pytest.mark.slow
def test_each_labelled_kernel_gets_an_acceptable_first_cause_and_no_false_one(cli, corpus):
    pytest.importorskip("ncu_report")
    cases = json.loads((corpus / "explain/manifest.json").read_text())["cases"]
    for name in {case["file"] for case in cases}:
        cli("import", unpacked(corpus, name), "--out", f"{name}-store")

    for case in cases:
        record = explained_alone(cli, f"{case['file']}-store", case.get("kernel", ""))
        named = [cause["cause"] for cause in record["causes"]]
        scored = [SCORED_AS.get(cause, cause) for cause in named if cause != "debug_build"]
        assert scored[0] in case["first"] if case["first"] else not scored, case["id"]
        assert not set(scored) & set(case["never"]), case["id"]
        assert ("debug_build" in named) == (case["id"] in DEBUG_BUILDS), case["id"]
        assert len(LIMITS.intersection(named)) <= 1, case["id"]
        for cause in record["causes"]:
            if cause["gain"]:
                assert cause["weight"] <= 1 - 1 / cause["gain"] + 1e-9, case["id"]


@pytest.mark.slow
def test_a_reduction_is_explained_by_its_long_launches_and_is_not_told_to_pad_rows(cli, corpus):
    cli("import", unpacked(corpus, "reductions.txt.gz"), "--out", "o")
    text = " ".join(cli("explain", "o").out.split())
    assert "bank_conflicts" in text
    assert "Pad" not in text
    assert "constant cache" not in text  # which only the launches of one block wait for
    assert "This kernel grid is too small" not in text
    assert re.search(
        r"can neither show nor rule out [^.]*atomics[^.]*\. Profile the program with `ncu --set full", text
    )


@pytest.mark.slow
def test_scalar_loads_are_not_blamed_for_the_waiting_that_vector_loads_have_too(cli, corpus):
    cli("import", *(unpacked(corpus, f"rms-{way}.ncu-rep.gz") for way in ("scalar", "float4")), "--out", "o")
    (pair,) = sweeper.explain("o", "file=rms-float4", "file=rms-scalar")
    assert [cause["cause"] for cause in pair["causes"]] == ["more_work"]
