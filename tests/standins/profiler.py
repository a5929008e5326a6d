"""A stand-in for ncu, nvprof and nsys: it runs the program, and writes a log in that tool's form.

It is started as `profiler.py TOOL [OPTION ...] PROGRAM [ARGUMENT ...]`, and adds what it was asked for to the file
that STANDIN_CALLS names. Kernel and call filters work as each tool's manual says. `standin_profilers/activity.py` says
how the program plays the GPU.

These environment variables make it behave otherwise:

    STANDIN_REPLAY_<TOOL>        A recorded file, which becomes the log.
    STANDIN_SAYS_<TOOL>          A complaint to write in place of results.
    STANDIN_SAYS_<TOOL>_METRICS  The same, but only where counters are asked for.
    STANDIN_ALSO_<TOOL>          A complaint to write beside the results.
    STANDIN_LACKS_<TOOL>         Options that an older release has neither in its help nor in its parser.
    STANDIN_BARRED_NCU           The start of the names of the metrics that MIG bars.
    STANDIN_NO_IMPORTER_NSYS     If set, it leaves a raw recording and no report, as nsys 2025.2 does with no importer.
    STANDIN_NOTES_NSYS           An error for the export's table of diagnostics. The trace is then empty.
    STANDIN_WARNS_NSYS           A warning for that table, beside the results.
    STANDIN_AFTER_<TOOL>         A script that it runs between the program's end and its log, with the program's words.

The bad habits of the real tools are here too, and each tool's module lists its own.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from standin_profilers import ncu, nsys, nvprof
from standin_profilers.activity import read_activity
from standin_profilers.request import Request, expand_macros, help_text, refused_option, setting

REFUSED_OPTION_EXIT_CODE = 255
BARRED_METRICS_EXIT_CODE = 9
LOG_WRITERS = {"ncu": ncu.write_log, "nvprof": nvprof.write_log}


def main(tool, *words):
    """Act as the tool would on this command line, and return its exit code."""
    if words == ("--version",) or "--chips" in words:
        print(f"stand-in {tool} 1.0")
        return 0
    if words[-1] == "--help":
        print(help_text(tool))
        return 0
    refused = refused_option(tool, words)
    if refused:
        print(f"unrecognised option '{refused}'")
        return REFUSED_OPTION_EXIT_CODE

    request = Request(tool, words)
    record_request(request)
    process = run_program(request)
    if setting(tool, "AFTER"):
        subprocess.run([setting(tool, "AFTER"), *request.program], check=True)
    activity = recorded_activity(request, process)
    if "--export" in request.options:
        Path(expand_macros(request.options["--export"])).write_text("a report")
    return write_results(request, activity, process.returncode)


def record_request(request):
    """Add a line to the file from which a test reads what the profilers were asked for."""
    entry = {
        "tool": request.tool,
        "counting": request.is_counting,
        "options": request.options,
        "program": request.program,
        "gpu": os.environ.get("CUDA_VISIBLE_DEVICES"),
    }
    with Path(os.environ["STANDIN_CALLS"]).open("a") as file:
        file.write(json.dumps(entry) + "\n")


def run_program(request):
    """Run the program, pass on its output, and return the completed process with a copy of its stdout."""
    if request.tool == "nsys":
        return nsys.run_program(request)
    process = subprocess.run(request.program, stdout=subprocess.PIPE, text=True)
    print(process.stdout, end="")
    return process


def recorded_activity(request, process):
    """Return the part of the program's activity that the tool would have recorded."""
    activity = read_activity(request.tool, process.stdout)
    if "--nvtx-include" in request.options:
        wanted_range = request.options["--nvtx-include"]
        activity.calls = [call for call in activity.calls if wanted_range in call["ranges"]]
    if request.options.get("--profile-from-start") == "off":
        for call in activity.calls:
            call["is_unprofiled"] = not call["profiler_range"]
    died_before_flushing = activity.ranges and process.returncode
    if died_before_flushing or setting(request.tool, "NOTES"):
        activity.calls = []
    return activity


def write_results(request, activity, program_exit_code):
    """Write the log, or whatever the environment asks for in its place. Return the tool's exit code."""
    tool = request.tool
    complaint = setting(tool, "SAYS")
    if not complaint and request.is_counting:
        complaint = setting(tool, "SAYS", "_METRICS")
    if complaint:
        request.log.write_text(complaint)
        return 0

    barred = barred_metrics(request)
    if barred:
        names = ", ".join(barred)
        request.log.write_text(f"==ERROR== Unable to access the following {len(barred)} metrics: {names}\n")
        return BARRED_METRICS_EXIT_CODE

    if setting(tool, "REPLAY"):
        shutil.copy(setting(tool, "REPLAY"), request.log)
        return 0

    if tool == "nsys" and setting(tool, "NO_IMPORTER"):
        nsys.leave_raw_recording(request.log)
        return 0

    if "--capture-range=cudaProfilerApi" in request.options:
        nsys.write_captured_ranges(request, activity)
        return program_exit_code

    if tool == "nsys":
        nsys.write_export(request.log, activity)
        nsys.print_progress_and_paths(request.log)
        return program_exit_code

    with request.log.open("w", newline="") as file:
        file.write(setting(tool, "ALSO") + "\n")
        LOG_WRITERS[tool](file, request, activity.calls, program_exit_code)
    return 0


def barred_metrics(request):
    """Return the requested metrics that the GPU refuses to count."""
    prefix = setting(request.tool, "BARRED")
    if not prefix:
        return []
    return [name for name in request.metrics if name.startswith(prefix)]


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
