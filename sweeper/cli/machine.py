"""occupancy, metrics and doctor."""

import dataclasses
import logging
from argparse import Namespace

import pandas as pd

from sweeper import bundled
from sweeper.cli import output
from sweeper.gpu.architectures import DEFAULT_ARCH, architecture
from sweeper.gpu.devices import visible_gpus
from sweeper.gpu.occupancy import BLOCK_SIZES, next_step, theoretical_occupancy, why_invalid
from sweeper.passes import Role
from sweeper.profilers import PROFILERS
from sweeper.profilers.vocabulary import METRICS

log = logging.getLogger("sweeper")


def occupancy(arguments: Namespace) -> int:
    arch, registers, shared = arguments.arch, arguments.registers, arguments.shared
    if not arch:
        gpus = visible_gpus()
        arch = gpus[0].arch if gpus else DEFAULT_ARCH
        log.info(
            f"Using {arch}, {'as on the ' + gpus[0].model if gpus else 'since there is no GPU here'}. Choose "
            "another with --arch."
        )
    gpu = architecture(arch)
    sizes = BLOCK_SIZES if arguments.threads is None else [arguments.threads]
    given = {"registers": registers, "shared_bytes": shared}
    rows = [
        {
            "arch": gpu.name,
            "threads": n,
            **given,
            **dataclasses.asdict(theoretical_occupancy(arch, n, registers, shared)),
        }
        for n in sizes
    ]
    frame = pd.DataFrame(rows)
    best = frame[frame["occupancy"] == frame["occupancy"].max()]
    threads = int(best["threads"].iloc[len(best) // 2])
    step = next_step(gpu, threads, registers, shared)
    notes = (
        [f"This cannot launch: {reason}."] if (reason := why_invalid(gpu, (), (threads,), registers, shared)) else []
    )
    if len(frame) > 1 and not reason:
        notes.append(
            f"The best block sizes, at {best['occupancy'].iloc[0]:.0%}: {', '.join(map(str, best['threads']))}."
        )
    if step:
        notes.append(f"The next step at {threads} threads: {step}." if len(frame) > 1 else f"The next step: {step}.")
    if arguments.format == "json" and arguments.threads is not None:
        output.print_json({**rows[0], "next_step": step})
    else:
        output.print_frame(frame, arguments.format, {"occupancy": "ratio"})
    output.print_notes(notes, arguments.format)
    return 0


def metrics(arguments: Namespace) -> int:
    written = {each.name: each.native_names.written for each in PROFILERS.values() if Role.COUNTERS in each.roles}
    rows = [
        {**vars(metric), **{tool: names.get(name, "").replace("|", " or ") for tool, names in written.items()}}
        for name, metric in METRICS.items()
    ]
    chosen = [row for row in rows if arguments.containing.lower() in " ".join(row.values()).lower()]
    output.print_frame(pd.DataFrame(chosen, columns=list(rows[0])), arguments.format)
    groups = ", ".join(bundled.choices("metrics"))
    output.print_notes(
        [f"Either tool's name is accepted, and other native names pass through. Groups: {groups}."], arguments.format
    )
    return 0


def doctor(arguments: Namespace) -> int:
    from sweeper.doctor import examine

    log.setLevel(logging.ERROR)  # the trials are runs, with messages of their own
    checks = list(examine())
    log.setLevel(logging.INFO)
    if arguments.format != "table":
        output.print_frame(pd.DataFrame(map(dataclasses.asdict, checks)), arguments.format)
    for check in checks if arguments.format == "table" else ():
        print(
            f"{'ok' if check.ok else '--'}  {check.what}: {check.found}"
            + (f"\n      {check.remedy}" if check.remedy else "")
        )
    return 0
