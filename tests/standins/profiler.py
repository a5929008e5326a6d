"""A stand-in for ncu, nvprof and nsys: it runs the program, and writes a log in that tool's form.

The program plays the GPU by printing a line for each call: `KERNEL name nanoseconds [metric=value ...]`, where `grid`,
`block`, `start` and `stream` count as metrics. To nsys, the name `copy` is a copy. A metric that is neither given nor
in USUAL is one that the GPU lacks. Kernel and call filters work as each tool's manual says.

With STANDIN_REPLAY_<TOOL>, a recorded file is the log instead. STANDIN_SAYS_<TOOL>[_METRICS] is a complaint to print
in place of results, and STANDIN_ALSO_<TOOL> one to print beside them. STANDIN_LACKS_<TOOL> lists options that an older
release has neither in its help nor in its parser. STANDIN_BARRED_NCU starts the metrics that MIG bars. With
STANDIN_NO_IMPORTER_NSYS, it leaves a raw recording and no report, as nsys 2025.2 does without its importer.
STANDIN_NOTES_NSYS is an error for the export's table of diagnostics, and the trace is then empty.

The bad habits of the real tools are here too. nsys prints a warning, progress bars and paths round the program's
output, relays stdout and stderr apart, records into TMPDIR until the program has ended, waits for the children that it
leaves unless it is told not to, and exits with 128 plus the number of a signal. nvprof complains on stderr although it
has a log.
"""

import contextlib
import csv
import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from pathlib import Path

FLAGS = {
    "--csv",
    "--nvtx",
    "--profile-child-processes",
    "--print-gpu-trace",
    "--force-overwrite",
    "--analysis-metrics",
    "profile",
}
SET_ASIDE = 198
FLOP = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum"
# nvprof's name and value, and ncu's. Each pair means the same, and no two pairs do.
PAIRS = [
    ("achieved_occupancy", 0.5, "sm__warps_active.avg.pct_of_peak_sustained_active", 50),
    ("sm_efficiency", "91%", "smsp__cycles_active.avg.pct_of_peak_sustained_elapsed", 91),
    ("ipc", 1.25, "sm__inst_executed.avg.per_cycle_active", 1.25),
    ("warp_execution_efficiency", "75%", "smsp__thread_inst_executed_per_inst_executed.ratio", 24),
    ("gld_efficiency", "92%", "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct", 92),
    ("gst_efficiency", "93%", "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct", 93),
    ("gld_transactions", 400, "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", 400),
    ("gst_transactions", 200, "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", 200),
    ("dram_read_throughput", "1KB/s", "dram__bytes_read.sum.per_second", 1024),
    ("dram_write_throughput", "2KB/s", "dram__bytes_write.sum.per_second", 2048),
    ("dram_read_bytes", 600, "dram__bytes_read.sum", 600),
    ("dram_write_bytes", 300, "dram__bytes_write.sum", 300),
    ("dram_utilization", "Low (3)", "dram__throughput.avg.pct_of_peak_sustained_elapsed", 30),
    ("l2_tex_hit_rate", "44%", "lts__t_sector_hit_rate.pct", 44),
    ("shared_load_transactions", 800, "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum", 800),
    ("shared_ld_bank_conflict", 7, "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum", 7),
    (
        "flop_sp_efficiency",
        "12%",
        "smsp__sass_thread_inst_executed_ops_fadd_fmul_ffma_pred_on.avg.pct_of_peak_sustained_elapsed",
        12,
    ),
]
USUAL = {
    "nvprof": {name: value for name, value, *_ in PAIRS} | {"flop_count_sp": 2110, "flop_count_dp": 211},
    "ncu": {name: value for *_, name, value in PAIRS}
    | {FLOP.format(op): n for op, n in zip(["fadd", "fmul", "ffma"], [10, 100, 1000], strict=True)}
    | {FLOP.format(op): n for op, n in zip(["dadd", "dmul", "dfma"], [1, 10, 100], strict=True)}
    | {"launch__registers_per_thread": 32}
    | dict.fromkeys(["launch__shared_mem_per_block_static", "launch__shared_mem_per_block_dynamic"], 0),
    "nsys": {},
}
# The rest of the group `explain`, for a kernel that nothing holds back.
USUAL["nvprof"] |= {"inst_executed": 1000, "gld_transactions_per_request": 4, "gst_transactions_per_request": 4}
USUAL["nvprof"] |= dict.fromkeys(["shared_store_transactions", "shared_st_bank_conflict", "atomic_transactions"], 0)
USUAL["nvprof"] |= dict.fromkeys(["local_load_transactions", "local_store_transactions"], 0)
USUAL["nvprof"] |= dict.fromkeys(["stall_memory_dependency", "stall_sync", "stall_memory_throttle"], "5%")
USUAL["nvprof"] |= {f"{unit}_utilization": "Low (1)" for unit in ("l2", "tex", "shared", "single_precision_fu")}
USUAL["nvprof"] |= {"double_precision_fu_utilization": "Idle (0)", "issue_slot_utilization": "30%"}
USUAL["ncu"] |= {
    **{f"l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_{op}.ratio": 4 for op in ("ld", "st")},
    **{f"l1tex__data_{what}_mem_shared_op_st.sum": 0 for what in ("pipe_lsu_wavefronts", "bank_conflicts_pipe_lsu")},
    **{f"l1tex__t_sectors_pipe_lsu_mem_local_op_{op}.sum": 0 for op in ("ld", "st")},
    **{f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}.sum": 0 for op in ("atom", "red")},
    **{
        f"smsp__warp_issue_stalled_{why}_per_warp_active.pct": 5
        for why in ("long_scoreboard", "barrier", "membar", "lg_throttle")
    },
    **{f"{unit}throughput.avg.pct_of_peak_sustained_elapsed": 30 for unit in ("sm__", "gpu__compute_memory_")},
    "l1tex__throughput.avg.pct_of_peak_sustained_active": 30,
    "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_active": 0,
    "sm__cycles_elapsed.avg.per_second": 10**9,
    "sm__maximum_warps_per_active_cycle_pct": 100,
    "launch__waves_per_multiprocessor": 20,
    "device__attribute_multiprocessor_count": 8,
    "smsp__inst_executed.sum": 1000,
}


def bare_name(mangled):
    """The last identifier before any template arguments, as in _ZN2ns3addILi2EEEvPf."""
    name, rest = mangled, re.sub("^_ZN?", "", mangled)
    while mangled.startswith("_Z") and (size := re.match(r"\d+", rest)):
        name, rest = rest[size.end() :][: int(size[0])], rest[size.end() + int(size[0]) :]
    return name


def filtered(calls, name_matches, numbers, counted_by):
    seen = Counter()
    for call in filter(name_matches, calls):
        seen[counted_by(call)] += 1
        if not numbers or re.search(numbers, str(seen[counted_by(call)])):
            yield call


def ncu(file, rows):
    pattern = options.get("--kernel-name", "regex:").removeprefix("regex:")
    chosen = list(
        filtered(
            calls,
            lambda call: re.search(pattern, bare_name(call["name"])),
            options.get("--kernel-id", ":::").split(":", 3)[3],
            lambda call: (call["name"], call["grid"], call["block"]),
        )
    )
    if chosen:
        units = {"duration": "ns", "pct": "%", "cycles_elapsed": "hz", "per_second": "byte/s", "bytes": "byte", "": ""}
        rows.writerow(
            [
                "ID",
                "Process ID",
                "Id:Domain:Start/Stop_Range:PL_Type:PL_Value",
                "Kernel Name",
                "Block Size",
                "Grid Size",
                "CC",
                *asked,
            ]
        )
        rows.writerow([""] * 7 + [next(unit for part, unit in units.items() if part in name) for name in asked])
    else:
        file.write("==WARNING== No kernels were profiled.\n")
    for number, call in enumerate(chosen):
        values = {**call, "gpu__time_duration.sum": call["ns"]}
        sizes = [f"({call[key]}, 1, 1)" for key in ("block", "grid")]
        within = " ".join(f'"{n}:<default domain>:{name}:none:none"' for n, name in enumerate(call["ranges"]))
        rows.writerow([number, 1, within, call["name"], *sizes, "8.0", *(values.get(name, "n/a") for name in asked)])
    if done.returncode:
        file.write(f"==ERROR== The application returned an error code ({done.returncode}).\n")


def nvprof(file, rows):
    _, _, pattern, numbers = options.get("--kernels", ":::").split(":", 3)
    chosen = list(filtered(calls, lambda call: re.search(pattern, call["name"]), numbers, lambda call: call["name"]))
    lacking = [name for name in asked if any(name not in call for call in chosen)]
    file.writelines(f'==1== Warning: Metric "{name}" cannot be found on device 0.\n' for name in lacking)
    file.write(f"==1== Profiling application: {' '.join(words)}\n==1== Profiling result:\n")
    if not chosen or (counting and lacking == asked):
        file.write("No events/metrics were profiled.\n" if counting else "No kernels were profiled.\n")
    elif counting:
        rows.writerow(["Device", "Kernel", "Invocations", "Metric Name", "Metric Description", "Min", "Max", "Avg"])
        known = [name for name in asked if name not in lacking]
        for c, name in ((c, name) for c in chosen for name in known):
            is_level = name.endswith("_utilization") and str(c[name]).isdigit()
            rows.writerow(["Card (0)", c["name"], 1, name, "", *[f"High ({c[name]})" if is_level else c[name]] * 3])
    elif "--print-gpu-trace" in options:
        rows.writerow(["Start", "Duration", "Grid X", "Block X", "Registers Per Thread", "Device", "Stream", "Name"])
        rows.writerow(["ns", "ns", "", "", "", "", "", ""])
        rows.writerows(
            [c["start"], c["ns"], c["grid"], c["block"], 21, "Card (0)", c["stream"], c["name"]] for c in chosen
        )
    else:
        rows.writerow(["Type", "Time(%)", "Time", "Calls", "Avg", "Min", "Max", "Name"])
        rows.writerow(["", "%", "ns", "", "ns", "ns", "ns", ""])
        rows.writerows(["GPU activities", 50, c["ns"], 1, *[c["ns"]] * 3, c["name"]] for c in chosen)
        rows.writerow(["GPU activities", 50, 900, 1, 900, 900, 900, "[CUDA memcpy HtoD]"])
        rows.writerow(["API calls", 50, 7000, 1, 7000, 7000, 7000, "cudaMalloc"])
    if done.returncode:
        print(f"======== Error: Application returned non-zero code {done.returncode}", file=sys.stderr)


def nsys():
    sizes = "gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread, staticSharedMemory, dynamicSharedMemory"
    with sqlite3.connect(log) as database:
        database.execute("create table StringIds (id, value)")
        database.execute("create table META_DATA_CAPTURE (name, value)")
        database.execute("insert into META_DATA_CAPTURE values ('PROCESS_0:ENVIRON_0', ?)", [str(os.environ)])
        database.execute("create table DIAGNOSTIC_EVENT (severity, text)")
        notes = [(1, "Profiling has started."), (2, "No CUDA events collected. Does the process use CUDA?")]
        notes += [(3, setting("NOTES"))] if setting("NOTES") else []
        database.executemany("insert into DIAGNOSTIC_EVENT values (?, ?)", notes)
        common = "start, end, deviceId, streamId"
        database.execute(
            f"create table CUPTI_ACTIVITY_KIND_KERNEL ({common}, correlationId, globalPid, demangledName, {sizes})"
        )
        database.execute("create table CUPTI_ACTIVITY_KIND_RUNTIME (start, end, correlationId, globalTid, nameId)")
        database.execute("create table NVTX_EVENTS (start, end, text, eventType, globalTid)")
        database.executemany("insert into NVTX_EVENTS values (?, ?, ?, 60, 1)", ranges)
        database.execute(f"create table CUPTI_ACTIVITY_KIND_MEMCPY ({common}, copyKind)")
        for number, call in enumerate(calls):
            database.execute("insert into StringIds values (?, ?)", (number, call["name"]))
            place = int(call["start"]), int(call["start"]) + int(call["ns"]), int(call["stream"])
            if call["name"] == "copy":
                database.execute("insert into CUPTI_ACTIVITY_KIND_MEMCPY values (?, ?, 0, ?, 1)", place)
                continue
            database.execute(
                "insert into CUPTI_ACTIVITY_KIND_KERNEL values (?, ?, 0, ?, ?, 0, ?, ?,1,1, ?,1,1, ?,0,0)",
                (*place, number, number, int(call["grid"]), int(call["block"]), int(call.get("registers", 32))),
            )
            if ranges:  # launched from another thread than the one that opened them
                database.execute("insert into CUPTI_ACTIVITY_KIND_RUNTIME values (?, ?, ?, 2, 0)", (*place[:2], number))


def run_under_nsys():
    """Run the program, and overhear its kernels on the descriptor that sweeper has set aside for its stdout."""
    if "--cuda-event-trace=false" not in options:
        print("WARNING: Device-side CUDA Event completion trace is currently enabled.", file=sys.stderr)
        print("         This may increase runtime overhead and the likelihood of false", file=sys.stderr, flush=True)
    descriptor, recording = tempfile.mkstemp(".qdstrm", "nsys-report-")
    os.write(descriptor, str(os.environ).encode())

    overheard = []
    is_set_aside = Path(f"/proc/self/fd/{SET_ASIDE}").exists()
    if is_set_aside:
        pipe, into = os.pipe()
        listener = threading.Thread(target=overhear, args=(pipe, os.dup(SET_ASIDE), overheard))
        listener.start()
        os.dup2(into, SET_ASIDE)
        os.close(into)
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(words, stdout=stdout, stderr=stderr, close_fds=False, start_new_session=True)
        code = process.wait()
        if "--wait=primary" in options:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
        if is_set_aside:
            os.close(SET_ASIDE)
            listener.join()
        stdout.seek(0)
        stderr.seek(0)
        overheard.append(stdout.read())
        os.write(1, overheard[-1])
        os.write(2, stderr.read())
    print(f"Collecting data...\nGenerating '{recording}'")
    Path(recording).unlink()
    printed = b"".join(overheard).decode(errors="replace")
    return subprocess.CompletedProcess(words, 128 - code if code < 0 else code, printed)


def overhear(pipe, destination, overheard):
    with open(destination, "wb") as file:  # noqa: PTH123
        while data := os.read(pipe, 1 << 16):
            overheard.append(data)
            file.write(data)
            file.flush()


def print_progress_and_paths():
    paths = [log.with_suffix(".nsys-rep"), log]
    for step, path in enumerate(paths, 1):
        for bar in ("0%                          ", "========40%                 ", "========================100%"):
            print(f"\r[{step}/2] [{bar}] {path.name}", end="")
        print()
    print("Generated:", *paths, sep="\n\t")


def expand(path):
    return re.sub("%.", lambda macro: {"%%": "%", "%p": str(os.getpid())}[macro[0]], path)


def setting(what, suffix=""):
    return os.environ.get(f"STANDIN_{what}_{tool.upper()}{suffix}")


tool, *words = sys.argv[1:]
if words == ["--version"] or "--chips" in words:
    sys.exit(print(f"stand-in {tool} 1.0"))
lacks = (setting("LACKS") or "").split()
if words[-1] == "--help":
    traces = ", ".join(f"'{name}'" for name in ("cuda", "nvtx", "openacc") if name not in lacks)
    known = "--config-file --print-units --print-kernel-base --kernel-name --sample --cpuctxsw --cuda-graph-trace"
    known += " --cuda-event-trace --show-output --wait"
    sys.exit(print(*set(known.split()) - set(lacks), f"--trace=\n  Possible values are {traces} or 'none'."))
for refused in (name for name in lacks for word in words if name in re.split("[=,]", word)):
    print(f"unrecognised option '{refused}'")
    sys.exit(255)
options = {}
while words[0] in FLAGS or words[0].startswith("-"):
    word = words.pop(0)
    options[word] = True if word in FLAGS or "=" in word else words.pop(0)
asked = [name for key in ("--metrics", "--events") for name in options.get(key, "").split(",") if name]
counting = "--set" in options or (bool(asked) and "gpu__time_duration.sum" not in asked)
log = options.get("--log-file") or options["-o"] + ".sqlite"
log = Path(log if tool == "ncu" else expand(log))
with Path(os.environ["STANDIN_CALLS"]).open("a") as record:
    gpu = os.environ.get("CUDA_VISIBLE_DEVICES")
    record.write(
        json.dumps({"tool": tool, "counting": counting, "options": options, "program": words, "gpu": gpu}) + "\n"
    )

if tool == "nsys":
    done = run_under_nsys()
else:
    done = subprocess.run(words, stdout=subprocess.PIPE, text=True)
    print(done.stdout, end="")
calls, ranges, opened, clock = [], [], {}, 0
for word, name, *rest in (line.split() for line in done.stdout.splitlines() if re.match("(KERNEL|OPEN|CLOSE) ", line)):
    if word == "KERNEL":
        call = {**USUAL[tool], "grid": 8, "block": 64, "start": clock, "stream": 7, "name": name, "ns": rest[0]}
        calls.append(call | dict(pair.split("=") for pair in rest[1:]) | {"ranges": list(opened)})
        clock = int(calls[-1]["start"]) + int(float(call["ns"]))
    elif word == "OPEN":
        opened[name], clock = clock + 1, clock + 2
    else:
        ranges.append((opened.pop(name), clock := clock + 1, name))
if "--nvtx-include" in options:
    calls = [call for call in calls if options["--nvtx-include"] in call["ranges"]]
if setting("NOTES") or (ranges and done.returncode):  # a process that dies has not flushed its records
    calls = []
if "--export" in options:
    Path(expand(options["--export"])).write_text("a report")
if says := setting("SAYS") or (counting and setting("SAYS", "_METRICS")):
    log.write_text(says)
elif barred := [name for name in asked if name.startswith(setting("BARRED") or "\0")]:
    log.write_text(f"==ERROR== Unable to access the following {len(barred)} metrics: {', '.join(barred)}\n")
    sys.exit(9)
elif setting("REPLAY"):
    shutil.copy(setting("REPLAY"), log)
elif tool == "nsys" and setting("NO_IMPORTER"):
    log.with_suffix(".qdstrm").write_text(str(os.environ))
    print("Importer error status: The importer binary and its dependencies were not found.", file=sys.stderr)
    print("Unable to retrieve the importer version: skipping importation of the QDSTRM file.", file=sys.stderr)
    print(f"Generated:\n\t{log.with_suffix('.qdstrm')}")
elif tool == "nsys":
    nsys()
    print_progress_and_paths()
    sys.exit(done.returncode)
else:
    with log.open("w", newline="") as file:
        file.write(f"{setting('ALSO') or ''}\n")
        {"ncu": ncu, "nvprof": nvprof}[tool](file, csv.writer(file))
