"""Fixtures that put the tests under each real nsys. With no GPU it records no kernel, but does all else as ever."""

import contextlib
import os
import sqlite3
from pathlib import Path

import pytest

from sweeper.model import POINT_RANGE
from sweeper.planning import setups
from sweeper.profilers import PROFILERS
from sweeper.profilers.nsys import Nsys

_ON_PATH = PROFILERS["nsys"].find()
_FOLDERS = [Path(__file__).parent.parent / ".tools", *Path(_ON_PATH or "/").parents]
_NEWER = [path for folder in _FOLDERS for path in folder.glob("2026/nsight-compute-*/host/target-linux-x64/nsys")]
RELEASES = {"real-nsys": _ON_PATH, "real-nsys-2026": next(iter(_NEWER), None)}  # .ci/run puts 2025.2 on PATH
EACH_RELEASE = [pytest.param(release, marks=pytest.mark.slow) for release in RELEASES]

_KERNEL = {
    **{"start": 1000, "end": 2000, "deviceId": 0, "streamId": 7, "correlationId": 1, "globalPid": 0},
    **dict.fromkeys(("gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ"), 1),
    **{"registersPerThread": 32, "staticSharedMemory": 0, "dynamicSharedMemory": 0},
}


def _add_kernel(export):
    """Give a command's export one call of a kernel. A function needs none, since its ranges are timed."""
    with contextlib.closing(sqlite3.connect(export, isolation_level=None)) as database:
        is_of_function = database.execute("select 1 from StringIds where value = ?", [POINT_RANGE]).fetchone()
        if is_of_function or database.execute("pragma table_info(CUPTI_ACTIVITY_KIND_KERNEL)").fetchone():
            return
        name = database.execute("insert into StringIds (value) values ('k')").lastrowid
        row = {**_KERNEL, "demangledName": name}
        database.execute(f"create table CUPTI_ACTIVITY_KIND_KERNEL ({', '.join(row)})")
        database.execute(f"insert into CUPTI_ACTIVITY_KIND_KERNEL values ({', '.join(map(str, row.values()))})")


def put_first_on_path(nsys, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(nsys).parent}:{os.environ['PATH']}")


def add_kernel_to_exports(monkeypatch):
    """Make a command's launch count as sound, so that its captures and checks apply."""
    read_export = Nsys._read_export

    def read_with_kernel(profiler, path):
        _add_kernel(path)
        return read_export(profiler, path)

    monkeypatch.setattr(Nsys, "_read_export", read_with_kernel)


def make_default(monkeypatch):
    """Have the campaigns that name no profiler run under nsys."""
    named_tools = setups.named_tools
    monkeypatch.setattr(setups, "named_tools", lambda name: named_tools("nsys" if name == setups.AUTO else name))
