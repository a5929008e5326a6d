"""This module decides whether the tail of a launch may be done beside the next launch, or could disturb its times."""

from sweeper.config.schema import Campaign
from sweeper.measure.setup import Setup
from sweeper.process.cores import usable_cores


def may_overlap(campaign: Campaign, setup: Setup) -> bool:
    """Return whether all that the campaign asks for is measured on the GPU, and the host has a core to spare."""
    if campaign.verify or campaign.cutoff:  # the next launch needs the answer's file, or this one's time
        return False
    return not _depends_on_host(campaign, setup) and usable_cores() >= len(setup.workers) + 1


def _depends_on_host(campaign: Campaign, setup: Setup) -> bool:
    """Return whether a busier host could change a figure that the campaign ranks, checks or captures."""
    if campaign.function:  # what it returns may be a time, and with no kernels its range is timed
        return True
    for kind, spec in setup.specs.items():
        is_timed_by_host = not kind.tool and not kind.sanitizes
        # Any number that the program prints may be a time, and the gaps between its calls are the host's.
        if is_timed_by_host or spec.reading.capture or spec.reading.timeline:
            return True
    return False
