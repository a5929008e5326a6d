"""This module runs a program as nsys does, and writes nsys's SQLite export. A call named `copy` is a copy.

Like the real nsys, it prints a warning, progress bars and paths round the program's output, and relays stdout and
stderr apart. It records into TMPDIR until the program has ended, and waits for the children that the program leaves
unless it is told not to. It exits with 128 plus the number of a signal that ended the program.
"""

import contextlib
import copy
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from standin_profilers.request import setting

SET_ASIDE_STDOUT = 198  # the descriptor on which sweeper passes the program its stdout, past the profiler
READ_BYTES = 1 << 16
SIGNAL_EXIT_CODE_BASE = 128

TABLES = {
    "StringIds": "id, value",
    "META_DATA_CAPTURE": "name, value",
    "DIAGNOSTIC_EVENT": "severity, text",
    "CUPTI_ACTIVITY_KIND_KERNEL": (
        "start, end, deviceId, streamId, correlationId, globalPid, demangledName, "
        "gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread, staticSharedMemory, dynamicSharedMemory"
    ),
    "CUPTI_ACTIVITY_KIND_RUNTIME": "start, end, correlationId, globalTid, nameId",
    "NVTX_EVENTS": "start, end, text, eventType, globalTid",
    "CUPTI_ACTIVITY_KIND_MEMCPY": "start, end, deviceId, streamId, copyKind",
}

# These are nsys's codes for the severity of a diagnostic, a kind of NVTX event and a kind of copy.
INFO = 1
WARNING = 2
ERROR = 3
START_END_RANGE = 60
HOST_TO_DEVICE = 1

# Kernels are launched from another thread than the one that opens the ranges.
RANGE_THREAD = 1
LAUNCHING_THREAD = 2

PROGRESS_BARS = ("0%                          ", "========40%                 ", "========================100%")


def run_program(request):
    """Run the program, and return the completed process with all that it printed on either of its stdouts."""
    if "--cuda-event-trace=false" not in request.options:
        print("WARNING: Device-side CUDA Event completion trace is currently enabled.", file=sys.stderr)
        print("         This may increase runtime overhead and the likelihood of false", file=sys.stderr, flush=True)
    descriptor, recording = tempfile.mkstemp(".qdstrm", "nsys-report-")
    os.write(descriptor, str(os.environ).encode())

    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        with _overhearing_set_aside_stdout() as overheard:
            exit_code = _run_in_own_session(request, stdout, stderr)
        stdout.seek(0)
        stderr.seek(0)
        relayed = stdout.read()
        os.write(sys.stdout.fileno(), relayed)
        os.write(sys.stderr.fileno(), stderr.read())
    print(f"Collecting data...\nGenerating '{recording}'")
    Path(recording).unlink()

    printed = b"".join([*overheard, relayed]).decode(errors="replace")
    return subprocess.CompletedProcess(request.program, exit_code, printed)


def _run_in_own_session(request, stdout, stderr):
    """Run the program to its end, and return its exit code as nsys reports it."""
    process = subprocess.Popen(request.program, stdout=stdout, stderr=stderr, close_fds=False, start_new_session=True)
    exit_code = process.wait()
    if "--wait=primary" in request.options:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
    if exit_code < 0:
        return SIGNAL_EXIT_CODE_BASE - exit_code
    return exit_code


@contextlib.contextmanager
def _overhearing_set_aside_stdout():
    """Yield a list that collects what is written to the descriptor that sweeper has set aside, if there is one.

    The lines that play the GPU go there. Leaving the block waits until every process has closed the descriptor.
    """
    chunks = []
    if not Path(f"/proc/self/fd/{SET_ASIDE_STDOUT}").exists():
        yield chunks
        return
    read_end, write_end = os.pipe()
    listener = threading.Thread(target=_relay, args=(read_end, os.dup(SET_ASIDE_STDOUT), chunks))
    listener.start()
    os.dup2(write_end, SET_ASIDE_STDOUT)
    os.close(write_end)
    yield chunks
    os.close(SET_ASIDE_STDOUT)
    listener.join()


def _relay(source, destination, chunks):
    """Copy from one descriptor to another as the data arrives, and keep each chunk."""
    with os.fdopen(destination, "wb") as file:
        while chunk := os.read(source, READ_BYTES):
            chunks.append(chunk)
            file.write(chunk)
            file.flush()


def write_export(path, activity):
    """Write the tables that sweeper reads. Like a real export, this one has a copy of the environment."""
    with sqlite3.connect(path) as database:
        for table, columns in TABLES.items():
            database.execute(f"create table {table} ({columns})")
        _insert(database, "META_DATA_CAPTURE", name="PROCESS_0:ENVIRON_0", value=str(os.environ))
        _insert_diagnostics(database)
        for start, end, name in activity.ranges:
            _insert(
                database,
                "NVTX_EVENTS",
                start=start,
                end=end,
                text=name,
                eventType=START_END_RANGE,
                globalTid=RANGE_THREAD,
            )
        for number, call in enumerate(activity.calls):
            _insert_call(database, number, call, with_api_call=bool(activity.ranges))


def write_captured_ranges(request, activity):
    """Write an export for each range of the profiler, with a clock of its own. Only `repeat` goes past the first."""
    numbers = sorted({call["profiler_range"] for call in activity.calls} - {None})
    if "--capture-range-end=repeat" not in request.options:
        numbers = numbers[:1]
    if not numbers:
        print("Processing events...\nGenerated:\n\tNo reports were generated")
    for number in numbers:
        calls = [call for call in activity.calls if call["profiler_range"] == number]
        captured = copy.copy(activity)
        captured.calls = [{**call, "start": int(call["start"]) - int(calls[0]["start"])} for call in calls]
        path = request.log.with_suffix(f".{number}.sqlite") if len(numbers) > 1 else request.log
        write_export(path, captured)
        print("Capture range started in the application.\nCapture range ended in the application.")
        print_progress_and_paths(path)


def _insert(database, table, **row):
    placeholders = ", ".join("?" * len(row))
    database.execute(f"insert into {table} ({', '.join(row)}) values ({placeholders})", list(row.values()))


def _insert_diagnostics(database):
    diagnostics = [(INFO, "Profiling has started."), (WARNING, "No CUDA events collected. Does the process use CUDA?")]
    error = setting("nsys", "NOTES")
    if error:
        diagnostics.append((ERROR, error))
    if setting("nsys", "WARNS"):
        diagnostics.append((WARNING, setting("nsys", "WARNS")))
    for severity, text in diagnostics:
        _insert(database, "DIAGNOSTIC_EVENT", severity=severity, text=text)


def _insert_call(database, number, call, *, with_api_call):
    """Add a kernel's call or a copy. The API call that launched a kernel is what ties it to a range."""
    _insert(database, "StringIds", id=number, value=call["name"])
    start = int(call["start"])
    end = start + int(call["ns"])
    place = {"start": start, "end": end, "deviceId": 0, "streamId": int(call["stream"])}
    if call["name"] == "copy":
        _insert(database, "CUPTI_ACTIVITY_KIND_MEMCPY", **place, copyKind=HOST_TO_DEVICE)
        return

    _insert(
        database,
        "CUPTI_ACTIVITY_KIND_KERNEL",
        **place,
        correlationId=number,
        globalPid=0,
        demangledName=number,
        gridX=int(call["grid"]),
        gridY=1,
        gridZ=1,
        blockX=int(call["block"]),
        blockY=1,
        blockZ=1,
        registersPerThread=int(call.get("registers", 32)),
        staticSharedMemory=0,
        dynamicSharedMemory=0,
    )
    if with_api_call:
        _insert(
            database,
            "CUPTI_ACTIVITY_KIND_RUNTIME",
            start=start,
            end=end,
            correlationId=number,
            globalTid=LAUNCHING_THREAD,
            nameId=0,
        )


def print_progress_and_paths(export):
    """Print what nsys prints on stdout while it makes its report and its export."""
    paths = [export.with_suffix(".nsys-rep"), export]
    for stage, path in enumerate(paths, 1):
        for bar in PROGRESS_BARS:
            print(f"\r[{stage}/2] [{bar}] {path.name}", end="")
        print()
    print("Generated:", *paths, sep="\n\t")


def leave_raw_recording(export):
    """Leave a recording in place of the export, and complain, as an nsys with no importer does."""
    recording = export.with_suffix(".qdstrm")
    recording.write_text(str(os.environ))
    print("Importer error status: The importer binary and its dependencies were not found.", file=sys.stderr)
    print("Unable to retrieve the importer version: skipping importation of the QDSTRM file.", file=sys.stderr)
    print(f"Generated:\n\t{recording}")
