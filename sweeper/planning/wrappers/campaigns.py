"""Checks the wrappers of every point of a campaign, before anything is launched."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError
from sweeper.gpu.devices import Gpu
from sweeper.model import NO_PROFILER, Value
from sweeper.planning.build_specs import open_built_ins
from sweeper.planning.points import PointColumns
from sweeper.planning.tools import AUTO
from sweeper.planning.wrappers.clients import Circumstances
from sweeper.planning.wrappers.refusals import refusal_of, uses_in
from sweeper.planning.wrappers.retyping import Request
from sweeper.planning.wrappers.table import WRAPPERS, Kind
from sweeper.text.display import describe

log = logging.getLogger("sweeper")

_SUSPECTS = [name for name, wrapper in WRAPPERS.items() if wrapper.kind not in (Kind.LOCAL, Kind.SHELL)]
_MENTIONS_SUSPECT = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, _SUSPECTS))})(?![\w-])", re.IGNORECASE)


def check_wrappers(campaign: Campaign, request: Request, gpus: Sequence[Gpu], *, here: bool) -> None:
    """Raise if some point would nest two profilers, or would measure a client in place of its program."""
    if not campaign.launches:
        return
    may_profile = campaign.profiler != NO_PROFILER and any(kind.tool for kind in campaign.passes)
    circumstances = Circumstances(
        campaign.root,
        may_profile=may_profile,
        would_profile=may_profile and bool(campaign.profiler != AUTO or gpus or not here),
        has_captures=bool(campaign.capture),
        env={name: value.text for name, value in campaign.env.items()},
        is_here=here,
        has_gpus=bool(gpus),
        has_spare_gpus=len(gpus) > campaign.most_gpus,
    )
    engines = set()
    for point in _points_to_check(campaign, request):
        values = {**open_built_ins(campaign), **point}
        command = () if campaign.function else tuple(campaign.command.render(values))
        filled = replace(request, prefix=tuple(campaign.prefix.render(values)), command=command)
        refusal = refusal_of(filled, circumstances)
        if refusal:
            parameters = describe({name: point[name] for name in campaign.parameters})
            with_placeholders = refusal_of(request, circumstances)
            raise SweeperError(with_placeholders or f"at {parameters}, {refusal}")
        engines |= {use.start.name for use in uses_in(filled, circumstances) if use.start.kind is Kind.ENGINE}
    if engines and not circumstances.would_profile:
        log.warning(f"The wall time is that of {min(engines)} as a whole, with the start and the end of its container.")


def _points_to_check(campaign: Campaign, request: Request) -> list[dict[str, Value]]:
    """Return a point for each combination of the words in the command and the prefix. No number names a program."""
    names = campaign.names_behind(campaign.prefix.names | campaign.command.names)
    texts = [rule.text for name, rule in campaign.derived_values.items() if name in names]
    for axis in campaign.axes:
        texts += [value for name in names & axis.keys() for value in axis[name] if isinstance(value, str)]
    if not _MENTIONS_SUSPECT.search("\n".join([*request.prefix, *request.command, *texts])):
        return []

    points = PointColumns.in_space(campaign, np.arange(len(campaign.space) if texts else 1))
    columns = [values for name, values in points.spelt.items() if name in names and str in set(map(type, values))]
    first_with: dict[tuple[Value, ...], int] = {}
    for position, words in enumerate(zip(*columns, strict=True)):
        first_with.setdefault(words, position)
    return points.take(list(first_with.values()) or [0]).spelt_values()
