"""This module checks the wrappers of every point of a campaign, before anything is launched."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sweeper.config.schema import AUTO, Campaign
from sweeper.config.template import Values
from sweeper.errors import SweeperError
from sweeper.gpu.devices import Gpu
from sweeper.model import Value
from sweeper.planning.placeholders import built_ins_as_written
from sweeper.planning.points import PointColumns
from sweeper.planning.wrappers.clients import Circumstances
from sweeper.planning.wrappers.known_wrappers import WRAPPERS, WrapperKind
from sweeper.planning.wrappers.refusals import refusal_of, uses_in
from sweeper.planning.wrappers.typed_request import Request
from sweeper.text.display import describe

log = logging.getLogger("sweeper")

# A suspect is a wrapper that can be a mistake. A campaign that mentions none needs no look at its points.
_SUSPECTS = [name for name, wrapper in WRAPPERS.items() if wrapper.kind not in (WrapperKind.LOCAL, WrapperKind.SHELL)]
_MENTIONS_SUSPECT = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, _SUSPECTS))})(?![\w-])", re.IGNORECASE)


def check_wrappers(campaign: Campaign, request: Request, gpus: Sequence[Gpu], *, here: bool) -> None:
    """Raise if some point would nest two profilers, or would measure a client in place of its program."""
    if not campaign.launches:
        return
    circumstances = _circumstances_of(campaign, gpus, here=here)
    engines = set()
    for point in _points_to_check(campaign, request):
        points_request = _request_at(point, campaign, request)
        refusal = refusal_of(points_request, circumstances)
        if refusal:
            # If the mistake shows with the placeholders still in, the line to type instead can keep them.
            general_refusal = refusal_of(request, circumstances)
            if general_refusal:
                raise SweeperError(general_refusal)
            parameters = describe({name: point[name] for name in campaign.parameters})
            raise SweeperError(f"at {parameters}, {refusal}")
        engines |= {
            use.start.name for use in uses_in(points_request, circumstances) if use.start.kind is WrapperKind.ENGINE
        }

    if engines and not circumstances.would_profile:
        log.warning(f"The wall time is that of {min(engines)} as a whole, with the start and the end of its container.")


def _circumstances_of(campaign: Campaign, gpus: Sequence[Gpu], *, here: bool) -> Circumstances:
    may_profile = campaign.may_have_profiler and any(kind.tool for kind in campaign.passes)
    auto_finds_no_gpu = campaign.profiler == AUTO and here and not gpus
    return Circumstances(
        folder=campaign.root,
        may_profile=may_profile,
        would_profile=may_profile and not auto_finds_no_gpu,
        has_captures=bool(campaign.capture),
        env={name: template.text for name, template in campaign.env.items()},
        is_here=here,
        has_gpus=bool(gpus),
        has_spare_gpus=len(gpus) > campaign.most_gpus,
    )


def _request_at(point: Values, campaign: Campaign, request: Request) -> Request:
    """Return the request with a point's values in its prefix and its command."""
    placeholders = {**built_ins_as_written(campaign), **point}
    command = () if campaign.function else tuple(campaign.command.render(placeholders))
    return replace(request, prefix=tuple(campaign.prefix.render(placeholders)), command=command)


def _points_to_check(campaign: Campaign, request: Request) -> list[dict[str, Value]]:
    """Return a point for each combination of the words that placeholders bring in. No number names a program."""
    names = campaign.names_behind(campaign.prefix.names | campaign.command.names)
    texts = _texts_behind(campaign, names)
    if not _MENTIONS_SUSPECT.search("\n".join([*request.prefix, *request.command, *texts])):
        return []

    points = PointColumns.in_space(campaign, np.arange(len(campaign.space) if texts else 1))
    word_columns = [
        values for name, values in points.program_columns.items() if name in names and str in set(map(type, values))
    ]
    if not word_columns:
        return points.take([0]).program_values()
    first_position_by_words: dict[tuple[Value, ...], int] = {}
    for position, words in enumerate(zip(*word_columns, strict=True)):
        first_position_by_words.setdefault(words, position)
    return points.take(first_position_by_words.values()).program_values()


def _texts_behind(campaign: Campaign, names: set[str]) -> list[str]:
    """Return the expressions of these derived values, and those values of these parameters that are not numbers."""
    texts = [expression.text for name, expression in campaign.derived_values.items() if name in names]
    for axis in campaign.axes:
        for name in names & axis.keys():
            texts += [value for value in axis[name] if isinstance(value, str)]
    return texts
