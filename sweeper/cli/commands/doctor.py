"""`sweeper doctor` checks the GPUs, tools and rights of this machine, or of a campaign's hosts."""

import dataclasses
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sweeper.cli import options
from sweeper.cli.exit_status import ExitStatus
from sweeper.cli.output_format import Format

if TYPE_CHECKING:
    from sweeper.config.schema import Campaign
    from sweeper.doctor import Check

log = logging.getLogger("sweeper")

SUMMARY = "Say what this machine or each host can measure, and how to fix what it cannot."
EXAMPLES = (
    "sweeper doctor",
    "sweeper doctor 'hosts=[a100box,h100box]'",
    "sweeper doctor container=nvidia/cuda:13.0.0-devel-ubuntu24.04",
    "srun --gres=gpu:1 sweeper doctor",
)


def add_options(parser: ArgumentParser) -> None:
    options.add_campaign_words(parser, "hosts=NAME, container=IMAGE, or a campaign that has those")
    options.add_format(parser)


def handle(arguments: Namespace) -> ExitStatus:
    from sweeper.cli.campaign_arguments import campaign_from
    from sweeper.container_doctor import examine_container
    from sweeper.doctor import examine

    output_format = Format(arguments.format)
    campaign = campaign_from(arguments) if arguments.campaign_words else None
    if campaign and campaign.hosts:
        return _examine_hosts(campaign, output_format)

    log.setLevel(logging.ERROR)  # each trial of a profiler is a run, whose own messages would only confuse
    checks = list(examine())
    if campaign and campaign.container:
        checks += examine_container(campaign.container, campaign.root)
    log.setLevel(logging.INFO)
    if output_format is Format.TABLE:
        _print_checks(checks)
    else:
        _print_rows([dataclasses.asdict(check) for check in checks], output_format)
    return ExitStatus.OK


def _examine_hosts(campaign: "Campaign", output_format: Format) -> ExitStatus:
    from sweeper.host_doctor import examine_hosts, was_reached

    checks_by_host = examine_hosts(campaign.hosts, campaign.container)
    rows = []
    for name, checks in checks_by_host.items():
        rows += [{"host": name, **dataclasses.asdict(check)} for check in checks]
        if output_format is Format.TABLE:
            print(f"{name}:")
            _print_checks(checks)
    if output_format is not Format.TABLE:
        _print_rows(rows, output_format)
    return ExitStatus.OK if all(map(was_reached, checks_by_host.values())) else ExitStatus.NOT_ALL_WELL


def _print_checks(checks: Sequence["Check"]) -> None:
    for check in checks:
        mark = "ok" if check.ok else "--"
        print(f"{mark}  {check.what}: {check.found}")
        if check.remedy:
            print(f"      {check.remedy}")


def _print_rows(rows: Sequence[dict[str, object]], output_format: Format) -> None:
    import pandas as pd

    from sweeper.cli.printing.frames import print_frame

    print_frame(pd.DataFrame(rows), output_format)
