"""This module makes the spec of a point's service, and says which points share one."""

import numpy as np

from sweeper.config.schema import Campaign
from sweeper.config.service_section import PORT
from sweeper.config.template import Template, Values
from sweeper.errors import SweeperError
from sweeper.hashing import point_ids
from sweeper.model import as_text
from sweeper.planning.placeholders import built_ins_as_marks
from sweeper.planning.points import PointColumns
from sweeper.specs import places
from sweeper.specs.launch import LaunchSpec, ServiceSpec
from sweeper.specs.values import HashedFile, Words

SERVICE_COMMAND = "service.command"  # the key, as an error names it


def service_spec(
    campaign: Campaign, launch: LaunchSpec, argv: Words, files: tuple[HashedFile, ...], values: Values
) -> ServiceSpec:
    """Return the spec of a point's service. It gets the same variables, folder and GPUs as the point's launches."""
    assert campaign.service
    ready = campaign.service.ready
    placeholders = {**built_ins_as_marks(campaign), **values}
    port = _port(campaign, placeholders)
    if not ready and not port:
        raise SweeperError(
            "service: ready is missing, and the service is given no {port} to wait for. Add a pattern for what it "
            "prints once it is ready, as in ready: listening. To wait for nothing, write ready: '^'."
        )
    is_built = _is_given(campaign, "binary")
    return ServiceSpec(
        argv=argv,
        env=launch.env,
        cwd=launch.cwd,
        gpus=launch.gpus,
        files=files,
        build=launch.build if is_built else None,
        host_build=launch.host_build if is_built else None,
        ready=ready.render_as_pattern(placeholders) if ready else None,
        port=port,
    )


def has_free_port(campaign: Campaign) -> bool:
    """Return whether sweeper chooses the port of a campaign's service, so that several can run on one machine."""
    return _is_given(campaign, PORT) and PORT not in campaign.value_names


def service_ids(campaign: Campaign, points: PointColumns) -> list[str]:
    """Return an id of each point's service. It is a hash of values alone, so it is the same on every machine."""
    return point_ids({name: points.program_columns[name] for name in service_names(campaign)}, points.size)


def service_count(campaign: Campaign) -> int:
    """Return how many different services the points of a campaign's space have."""
    return len(set(service_ids(campaign, PointColumns.in_space(campaign, np.arange(len(campaign.space))))))


def service_names(campaign: Campaign) -> tuple[str, ...]:
    """Return the parameters and derived values that `service_spec` depends on."""
    if not campaign.service:
        return ()
    keys = ["service", "env", "cwd"]
    if _is_given(campaign, "binary"):
        keys += ["build", "host_build"]
    names = set(campaign.gpus.names) if isinstance(campaign.gpus, Template) else set()
    for key in keys:
        names.update(*campaign.names_used_by(key).values())
    return tuple(name for name in campaign.value_names if name in names)


def _port(campaign: Campaign, placeholders: Values) -> str | None:
    """Return the port that a service is given: the mark of a free one, or the number that the campaign has itself."""
    if not _is_given(campaign, PORT):
        return None
    value = placeholders[PORT]
    text = "" if value is None else as_text(value)
    return text if text == places.PORT or text.isdecimal() else None


def _is_given(campaign: Campaign, name: str) -> bool:
    """Return whether a placeholder is in the service's command or in the variables that it gets."""
    assert campaign.service
    return any(name in template.names for template in (*campaign.service.command.words, *campaign.env.values()))
