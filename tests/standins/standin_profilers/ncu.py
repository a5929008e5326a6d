"""This module writes a log in the form of ncu's raw page, with a row for each call and a column for each metric."""

import csv
import re

from standin_profilers.activity import calls_with_numbers
from standin_profilers.request import NCU_DURATION

CALL_COLUMNS = (
    "ID",
    "Process ID",
    "Id:Domain:Start/Stop_Range:PL_Type:PL_Value",
    "Kernel Name",
    "Block Size",
    "Grid Size",
    "CC",
)
# The first of these parts that a metric's name contains decides its unit.
UNITS_BY_PART_OF_NAME = {"duration": "ns", "pct": "%", "cycles_elapsed": "hz", "per_second": "byte/s", "bytes": "byte"}
# These are a few of the metrics of two sections. The raw page has a launch's figures whichever section is asked for.
COUNTERS_BY_SECTION = {
    "Occupancy": ["sm__warps_active.avg.pct_of_peak_sustained_active", "sm__maximum_warps_per_active_cycle_pct"],
    "SpeedOfLight": [NCU_DURATION, "sm__throughput.avg.pct_of_peak_sustained_elapsed"],
}
LAUNCH_FIGURES = {"launch__occupancy_limit_warps": 24, "launch__thread_count": 512, "launch__context_id": 1}


def write_log(file, request, calls, program_exit_code):
    """Write the requested metrics of the calls that pass the request's filters."""
    metrics = list(request.metrics)
    for section in request.sections:
        if section not in COUNTERS_BY_SECTION:
            file.write(f"==ERROR== Option '--section {section}' did not match any section.\n")
            return
        metrics = list(dict.fromkeys([*metrics, *COUNTERS_BY_SECTION[section], *LAUNCH_FIGURES]))

    chosen = _chosen_calls(request.options, calls)
    if chosen:
        _write_table(csv.writer(file), metrics, chosen)
    else:
        file.write("==WARNING== No kernels were profiled.\n")
    if program_exit_code:
        file.write(f"==ERROR== The application returned an error code ({program_exit_code}).\n")


def _chosen_calls(options, calls):
    """Return the calls that --kernel-name and --kernel-id select. ncu numbers each shape of a kernel apart."""
    name_pattern = options.get("--kernel-name", "regex:").removeprefix("regex:")
    _context, _stream, _name, number_pattern = options.get("--kernel-id", ":::").split(":", 3)
    base_of = str if options.get("--kernel-name-base") == "mangled" else _bare_name
    named = [call for call in calls if re.search(name_pattern, base_of(call["name"]))]
    return calls_with_numbers(named, number_pattern, counted_by=("name", "grid", "block"))


def _bare_name(mangled):
    """Return the last identifier before any template arguments, such as `add` for _ZN2ns3addILi2EEEvPf."""
    if not mangled.startswith("_Z"):
        return mangled
    name = mangled
    remaining = re.sub("^_ZN?", "", mangled)
    while length := re.match(r"\d+", remaining):  # each identifier follows its length
        end = length.end() + int(length[0])
        name = remaining[length.end() : end]
        remaining = remaining[end:]
    return name


def _write_table(writer, metrics, calls):
    writer.writerow([*CALL_COLUMNS, *metrics])
    writer.writerow([""] * len(CALL_COLUMNS) + [_unit_of(metric) for metric in metrics])
    for number, call in enumerate(calls):
        ranges = " ".join(f'"{depth}:<default domain>:{name}:none:none"' for depth, name in enumerate(call["ranges"]))
        block = f"({call['block']}, 1, 1)"
        grid = f"({call['grid']}, 1, 1)"
        measured = {**LAUNCH_FIGURES, **call, NCU_DURATION: call["ns"]}
        values = [measured.get(metric, "n/a") for metric in metrics]
        writer.writerow([number, 1, ranges, call["name"], block, grid, "8.0", *values])


def _unit_of(metric):
    for part, unit in UNITS_BY_PART_OF_NAME.items():
        if part in metric:
            return unit
    return ""
