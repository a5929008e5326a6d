"""This module has the doctor examine other machines, each of which makes its own checks."""

import dataclasses
import logging
import platform
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

from sweeper.config.container_section import ContainerSection
from sweeper.config.hosts_section import Host
from sweeper.container_doctor import examine_image
from sweeper.doctor import Check, examine
from sweeper.errors import SweeperError
from sweeper.hosts.connecting import connect
from sweeper.hosts.together import on_each

_CONNECTION = "connection"


def examine_hosts(hosts: Sequence[Host], container: ContainerSection | None) -> dict[str, list[Check]]:
    """Return each host's checks by its name. The first says whether the host was reached."""
    answers = on_each({host.name: partial(_examine_host, host, container) for host in hosts})
    checks_by_host = {}
    for name, answer in answers.items():
        if isinstance(answer, SweeperError):
            checks_by_host[name] = [Check(what=_CONNECTION, ok=False, found="failed", remedy=str(answer))]
        else:
            checks_by_host[name] = answer
    return checks_by_host


def was_reached(checks: Sequence[Check]) -> bool:
    return checks[0].ok


def _examine_host(host: Host, container: ContainerSection | None) -> list[Check]:
    arguments = (container.image, container.runtime) if container else ()
    with connect(host) as link:
        return [Check(**fields) for fields in link.call(checks_for_home, *arguments)]


def checks_for_home(image: str | None = None, runtime: str | None = None) -> list[dict[str, Any]]:
    """Return, on a host, the checks that another machine has asked for."""
    logging.getLogger("sweeper").setLevel(logging.ERROR)
    finding = f"{platform.node()}, with Python {platform.python_version()} at {sys.executable}"
    checks = [Check(what=_CONNECTION, ok=True, found=finding), *examine()]
    if image:
        checks += examine_image(image, runtime)
    return [dataclasses.asdict(check) for check in checks]
