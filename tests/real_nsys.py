"""This module puts tests under each real nsys. With no GPU, nsys records no kernel, but does all else as usual."""

import contextlib
import os
import sqlite3
from pathlib import Path

import pytest

from sweeper.config.schema import AUTO
from sweeper.model import POINT_RANGE
from sweeper.planning import setups
from sweeper.profilers import PROFILERS
from sweeper.profilers.nsys.reading import NsysReader


def _find_releases():
    """Return the path of each release of nsys, or None for one that is not installed.

    .ci/run puts 2025.2 on PATH. The newer one is in a folder `2026`, in the checkout's .tools or above the older one.
    """
    on_path = PROFILERS["nsys"].installation.find()
    folders = [Path(__file__).parents[1] / ".tools"]
    if on_path:
        folders.extend(Path(on_path).parents)
    newer = []
    for folder in folders:
        newer.extend(folder.glob("2026/nsight-compute-*/host/target-linux-x64/nsys"))
    return {"real-nsys": on_path, "real-nsys-2026": newer[0] if newer else None}


RELEASES = _find_releases()
EACH_RELEASE = [pytest.param(release, marks=pytest.mark.slow) for release in RELEASES]

_KERNEL_CALL = {
    "start": 1000,
    "end": 2000,
    "deviceId": 0,
    "streamId": 7,
    "correlationId": 1,
    "globalPid": 0,
    "gridX": 1,
    "gridY": 1,
    "gridZ": 1,
    "blockX": 1,
    "blockY": 1,
    "blockZ": 1,
    "registersPerThread": 32,
    "staticSharedMemory": 0,
    "dynamicSharedMemory": 0,
}


def _add_kernel(export):
    """Give a command's export one call of a kernel. A function needs none, since its ranges are timed."""
    with contextlib.closing(sqlite3.connect(export, isolation_level=None)) as database:
        is_of_function = database.execute("select 1 from StringIds where value = ?", [POINT_RANGE]).fetchone()
        has_kernels = database.execute("pragma table_info(CUPTI_ACTIVITY_KIND_KERNEL)").fetchone()
        if is_of_function or has_kernels:
            return
        name_id = database.execute("insert into StringIds (value) values ('k')").lastrowid
        row = {**_KERNEL_CALL, "demangledName": name_id}
        columns = ", ".join(row)
        values = ", ".join(str(value) for value in row.values())
        database.execute(f"create table CUPTI_ACTIVITY_KIND_KERNEL ({columns})")
        database.execute(f"insert into CUPTI_ACTIVITY_KIND_KERNEL values ({values})")


def put_first_on_path(nsys, monkeypatch):
    """Make this nsys the one that sweeper finds."""
    monkeypatch.setenv("PATH", f"{Path(nsys).parent}:{os.environ['PATH']}")


def add_kernel_to_exports(monkeypatch):
    """Make a command's launch count as sound, so that its captures and checks apply."""
    read_export = NsysReader._read_export

    def read_with_kernel(reader, path):
        _add_kernel(path)
        return read_export(reader, path)

    monkeypatch.setattr(NsysReader, "_read_export", read_with_kernel)


def make_default(monkeypatch):
    """Have the campaigns that name no profiler run under nsys."""
    named_tools = setups.named_tools
    monkeypatch.setattr(setups, "named_tools", lambda name: named_tools("nsys" if name == AUTO else name))
