"""This module fills the placeholders in the profiler's settings, for each point."""

from collections.abc import Sequence

from sweeper.config import fields
from sweeper.config.schema import Campaign
from sweeper.config.template import Command, Template, Values
from sweeper.errors import under
from sweeper.planning.points import PointColumns
from sweeper.specs.profiling import Profiling


def profiling_of(campaign: Campaign, points: PointColumns) -> Sequence[Profiling | None]:
    """Return each point's own settings for the profiler, which are None where the campaign's have no placeholders."""
    if not campaign.profiling_placeholders:
        return [None] * points.size
    return [_profiling_at(campaign, values) for values in points.program_values()]


def _profiling_at(campaign: Campaign, values: Values) -> Profiling:
    kernels = None
    if campaign.kernels and isinstance(campaign.kernels.pattern, Template):
        with under("kernels"):
            kernels = fields.pattern(campaign.kernels.pattern.render_as_pattern(values)).pattern
    args = [
        (pass_name, tuple(options.render(values)))
        for pass_name, options in sorted(campaign.profiler_args.items())
        if isinstance(options, Command)
    ]
    return Profiling(kernels=kernels, args=tuple(args))
