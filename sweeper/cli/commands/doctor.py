"""`sweeper doctor` checks this machine's GPUs, tools and rights."""

import dataclasses
import logging
from argparse import ArgumentParser, Namespace

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format

log = logging.getLogger("sweeper")

SUMMARY = "Say what this machine can measure, and how to fix what it cannot."
EXAMPLES = (
    "sweeper doctor",
    "srun --gres=gpu:1 sweeper doctor",
)


def add_options(parser: ArgumentParser) -> None:
    options.add_format(parser)


def handle(arguments: Namespace) -> ExitStatus:
    import pandas as pd

    from sweeper.cli.printing.frames import print_frame
    from sweeper.doctor import examine

    log.setLevel(logging.ERROR)  # each trial of a profiler is a run, whose own messages would only confuse
    checks = list(examine())
    log.setLevel(logging.INFO)

    output_format = Format(arguments.format)
    if output_format is not Format.TABLE:
        print_frame(pd.DataFrame(map(dataclasses.asdict, checks)), output_format)
        return ExitStatus.OK
    for check in checks:
        mark = "ok" if check.ok else "--"
        print(f"{mark}  {check.what}: {check.found}")
        if check.remedy:
            print(f"      {check.remedy}")
    return ExitStatus.OK
