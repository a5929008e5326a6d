"""This benchmark imports a wide page of ncu's, one trace of a million calls, and many small logs, all made up."""

import csv
import random
import shutil
from pathlib import Path

from benchmarks.figures import MEMORY_TARGET_MEGABYTES, print_figure, print_time_ratio
from benchmarks.measuring import SWEEPER, prepare_with, python_command, side_by_side

NCU_CALLS = 2000
NCU_COUNTERS = 195
TRACE_CALLS = 1_000_000
KERNELS = 10  # the calls of a log are of this many kernels, in turn
FEW_LOGS = 200
MANY_LOGS = 2000
SUMMARY_ROWS = 15
SUMMARY_KERNEL_ROWS = 4  # the other rows of a summary are API calls

NCU_CALL_COLUMNS = (
    "ID",
    "Process ID",
    "Process Name",
    "Host Name",
    "Kernel Name",
    "Context",
    "Stream",
    "Block Size",
    "Grid Size",
    "Device",
    "CC",
)
TRACE_HEADER = (
    "==1== Profiling application: ./app\n"
    '"Start","Duration","Grid X","Grid Y","Grid Z","Block X","Block Y","Block Z","Registers Per Thread",'
    '"Static SMem","Dynamic SMem","Device","Context","Stream","Name","Correlation_ID"\n'
    "ms,us,,,,,,,,B,B,,,,,\n"
)
SUMMARY_HEADER = '"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"\n,%,us,,us,us,us,\n'


def main() -> None:
    _write_ncu_raw_page(Path("raw.csv"))
    _time_wide_page("raw.csv")

    _write_nvprof_trace(Path("trace.csv"))
    _time_long_trace("trace.csv")
    _time_show_with_and_without_calls("trace.csv")

    _time_many_logs()


def _import_command(source: str, out: str = "out") -> list[str]:
    return [*SWEEPER, "import", source, "--out", out]


def _remove_store() -> None:
    shutil.rmtree("out", ignore_errors=True)


def _time_wide_page(log: str) -> None:
    commands = {
        "sweeper": _import_command(log),
        "pandas": python_command(f"import pandas; pandas.read_csv('{log}', skiprows=[1])"),
    }
    costs = side_by_side(commands, rounds=5, before_each=_remove_store)
    columns = len(NCU_CALL_COLUMNS) + 1 + NCU_COUNTERS
    title = f"ncu's {NCU_CALLS:,} calls of {columns} columns / read_csv"
    print_time_ratio(title, costs["sweeper"], costs["pandas"], target=3)


def _time_long_trace(log: str) -> None:
    commands = {
        "sweeper": _import_command(log),
        "pandas": python_command(f"import pandas; pandas.read_csv('{log}', skiprows=[0, 2])"),
    }
    costs = side_by_side(commands, before_each=_remove_store)
    print_time_ratio("a million calls / read_csv", costs["sweeper"], costs["pandas"], target=3)
    print_figure("a million calls, MB", costs["sweeper"].megabytes, target=MEMORY_TARGET_MEGABYTES)


def _time_show_with_and_without_calls(log: str) -> None:
    """Print whether keeping every call of a trace makes `show` any slower."""
    prepare_with(_import_command(log, out="with"))
    shutil.copytree("with", "without", ignore=shutil.ignore_patterns("calls"))
    costs = side_by_side({store: [*SWEEPER, "show", store] for store in ("with", "without")}, rounds=7)
    print_time_ratio("show with those calls / without", costs["with"], costs["without"])


def _time_many_logs() -> None:
    """Print the time for each log, and whether the total grows faster than their number."""
    few = str(FEW_LOGS)
    many = str(MANY_LOGS)
    _write_nvprof_summaries(Path(few), FEW_LOGS)
    _write_nvprof_summaries(Path(many), MANY_LOGS)
    costs = side_by_side({few: _import_command(few), many: _import_command(many)}, before_each=_remove_store)
    print_time_ratio(f"{MANY_LOGS:,} logs / {FEW_LOGS:,} logs", costs[many], costs[few], target=MANY_LOGS / FEW_LOGS)
    ms_per_log = 1000 * costs[many].seconds / MANY_LOGS
    print_figure(f"ms for each of {MANY_LOGS:,} logs, start-up included", ms_per_log, target=5)


def _write_ncu_raw_page(path: Path) -> None:
    counters = [f"unit{number}__counter.sum" for number in range(NCU_COUNTERS)]
    with path.open("w", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow([*NCU_CALL_COLUMNS, "gpu__time_duration.sum", *counters])
        writer.writerow([""] * len(NCU_CALL_COLUMNS) + ["ns"] + [""] * len(counters))
        for number in range(NCU_CALLS):
            call = [number, 1, "app", "host", f"kernel{number % KERNELS}", 1, 7, "(256, 1, 1)", "(64, 1, 1)", 0, "8.0"]
            values = [_made_up_counter(column) for column in range(NCU_COUNTERS)]
            nanoseconds = random.randrange(10**6)
            writer.writerow([*call, nanoseconds, *values])


def _made_up_counter(column: int) -> str:
    """Return a large whole number for an odd column, and a percentage for an even one."""
    if column % 2:
        return str(random.randrange(10**7))
    return f"{random.uniform(0, 99):.2f}"


def _write_nvprof_trace(path: Path) -> None:
    with path.open("w") as file:
        file.write(TRACE_HEADER)
        for number in range(TRACE_CALLS):
            start_ms = number / 7
            duration_us = random.uniform(1, 99)
            grid = (64, 128, 256)[number % 3]
            kernel = f"kernel{number % KERNELS}(float const *, float*, int)"
            file.write(f'{start_ms:.6f},{duration_us:.6f},{grid},1,1,256,1,1,32,0,0,"Card (0)","1","7",')
            file.write(f'"{kernel}",{number}\n')


def _write_nvprof_summaries(folder: Path, count: int) -> None:
    """Write logs that differ only in the program's argument."""
    table = SUMMARY_HEADER
    for row in range(SUMMARY_ROWS):
        section = "GPU activities" if row < SUMMARY_KERNEL_ROWS else "API calls"
        table += f'"{section}",5.0,9.000000,3,3.000000,2.000000,4.000000,"f{row}"\n'
    folder.mkdir()
    for number in range(count):
        banner = f"==1== Profiling application: ./app {number}\n==1== Profiling result:\n"
        (folder / f"{number}.csv").write_text(banner + table)
