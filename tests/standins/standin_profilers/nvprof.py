"""This module writes a log in one of nvprof's forms: a table of metrics, a trace or a summary.

Like the real nvprof, it complains of a failed program on stderr, although it has a log.
"""

import csv
import re
import sys

from standin_profilers.activity import calls_with_numbers

DEVICE = "Card (0)"
REGISTERS_PER_THREAD = 21


def write_log(file, request, calls, program_exit_code):
    """Write the table that the request asks for, of the calls that pass its filter."""
    chosen = _chosen_calls(request.options, calls)
    lacking = [metric for metric in request.metrics if any(metric not in call for call in chosen)]
    for metric in lacking:
        file.write(f'==1== Warning: Metric "{metric}" cannot be found on device 0.\n')
    file.write(f"==1== Profiling application: {' '.join(request.program)}\n")
    file.write("==1== Profiling result:\n")

    if request.is_counting:
        _write_metrics(file, chosen, [metric for metric in request.metrics if metric not in lacking])
    elif not chosen:
        file.write("No kernels were profiled.\n")
    elif "--print-gpu-trace" in request.options:
        _write_trace(file, chosen)
    else:
        _write_summary(file, chosen)

    if program_exit_code:
        print(f"======== Error: Application returned non-zero code {program_exit_code}", file=sys.stderr)


def _chosen_calls(options, calls):
    """Return the calls that --kernels selects. nvprof matches the mangled name, and numbers each kernel's calls."""
    _context, _stream, name_pattern, number_pattern = options.get("--kernels", ":::").split(":", 3)
    named = [call for call in calls if re.search(name_pattern, call["name"])]
    return calls_with_numbers(named, number_pattern, counted_by=("name",))


def _write_metrics(file, calls, metrics):
    if not calls or not metrics:
        file.write("No events/metrics were profiled.\n")
        return
    writer = csv.writer(file)
    writer.writerow(["Device", "Kernel", "Invocations", "Metric Name", "Metric Description", "Min", "Max", "Avg"])
    for call in calls:
        for metric in metrics:
            value = _as_printed(metric, call[metric])
            writer.writerow([DEVICE, call["name"], 1, metric, "", value, value, value])


def _as_printed(metric, value):
    """Return a value as nvprof prints it: a utilisation that is a whole number is a level, such as "High (8)"."""
    if metric.endswith("_utilization") and str(value).isdigit():
        return f"High ({value})"
    return value


def _write_trace(file, calls):
    writer = csv.writer(file)
    writer.writerow(["Start", "Duration", "Grid X", "Block X", "Registers Per Thread", "Device", "Stream", "Name"])
    writer.writerow(["ns", "ns", "", "", "", "", "", ""])
    for call in calls:
        shape = [call["grid"], call["block"]]
        writer.writerow([call["start"], call["ns"], *shape, REGISTERS_PER_THREAD, DEVICE, call["stream"], call["name"]])


def _write_summary(file, calls):
    """Write a row for each call, and then a copy and an API call, which are in every summary."""
    writer = csv.writer(file)
    writer.writerow(["Type", "Time(%)", "Time", "Calls", "Avg", "Min", "Max", "Name"])
    writer.writerow(["", "%", "ns", "", "ns", "ns", "ns", ""])
    for call in calls:
        writer.writerow(_summary_row("GPU activities", call["name"], call["ns"]))
    writer.writerow(_summary_row("GPU activities", "[CUDA memcpy HtoD]", 900))
    writer.writerow(_summary_row("API calls", "cudaMalloc", 7000))


def _summary_row(section, name, nanoseconds):
    return [section, 50, nanoseconds, 1, nanoseconds, nanoseconds, nanoseconds, name]
