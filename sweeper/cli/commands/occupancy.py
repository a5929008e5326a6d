"""`sweeper occupancy` calculates how full a GPU can be, for one block size or for all of them."""

import dataclasses
import logging
from argparse import ArgumentParser, Namespace
from typing import Any

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format
from sweeper.gpu.architectures import DEFAULT_ARCH, architecture
from sweeper.gpu.occupancy import BLOCK_SIZES, next_step, theoretical_occupancy, why_invalid

log = logging.getLogger("sweeper")

SUMMARY = "Work out theoretical occupancy. Needs no GPU."
EXAMPLES = ("sweeper occupancy --arch sm_86 --threads 256 --registers 40 --shared 8192",)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--arch", help=f"the architecture, such as sm_86 or 8.6 (default: the local GPU's, or else {DEFAULT_ARCH})"
    )
    parser.add_argument("--threads", type=int, metavar="N", help="threads for each block (default: every block size)")
    parser.add_argument("--registers", type=int, default=0, metavar="N", help="registers for each thread")
    parser.add_argument(
        "--shared", type=int, default=0, metavar="BYTES", help="static plus dynamic shared memory for each block"
    )
    options.add_format(parser)


def handle(arguments: Namespace) -> ExitStatus:
    import pandas as pd

    from sweeper.cli.printing.frames import print_frame, print_json
    from sweeper.cli.printing.sentences import print_notes

    gpu = architecture(arguments.arch or _local_arch())
    is_one_size = arguments.threads is not None
    sizes = [arguments.threads] if is_one_size else BLOCK_SIZES
    rows = [_row(gpu.name, threads, arguments.registers, arguments.shared) for threads in sizes]

    highest = max(row["occupancy"] for row in rows)
    best_sizes = [row["threads"] for row in rows if row["occupancy"] == highest]
    threads = best_sizes[len(best_sizes) // 2]  # the advice is for a middling one of the best sizes
    step = next_step(gpu, threads, arguments.registers, arguments.shared)
    obstacle = why_invalid(gpu, (), (threads,), arguments.registers, arguments.shared)

    notes = []
    if obstacle:
        notes.append(f"This cannot launch: {obstacle}.")
    elif not is_one_size:
        notes.append(f"The best block sizes, at {highest:.0%}: {', '.join(map(str, best_sizes))}.")
    if step:
        notes.append(f"The next step: {step}." if is_one_size else f"The next step at {threads} threads: {step}.")

    output_format = Format(arguments.format)
    if output_format is Format.JSON and is_one_size:
        print_json({**rows[0], "next_step": step})
    else:
        print_frame(pd.DataFrame(rows), output_format, {"occupancy": "ratio"})
    print_notes(notes, output_format)
    return ExitStatus.OK


def _local_arch() -> str:
    """Return the architecture of the first GPU here, or the default one, and tell the user which it is."""
    from sweeper.gpu.devices import visible_gpus

    gpus = visible_gpus()
    if not gpus:
        log.info(f"Using {DEFAULT_ARCH}, since there is no GPU here. Choose another with --arch.")
        return DEFAULT_ARCH
    log.info(f"Using {gpus[0].arch}, as on the {gpus[0].model}. Choose another with --arch.")
    return gpus[0].arch


def _row(arch: str, threads: int, registers: int, shared_bytes: int) -> dict[str, Any]:
    occupancy = theoretical_occupancy(arch, threads, registers, shared_bytes)
    given = {"arch": arch, "threads": threads, "registers": registers, "shared_bytes": shared_bytes}
    return {**given, **dataclasses.asdict(occupancy)}
