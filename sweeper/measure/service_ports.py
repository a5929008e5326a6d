"""This module makes sure that the launches reach their own service, and not another server with the same port.

That other one may be left over from a trial by hand, or be another task's on the same node of a cluster.
"""

import contextlib
import itertools
from collections import defaultdict

import psutil

from sweeper.dependencies.containers import ENGINES
from sweeper.errors import SweeperError
from sweeper.process import ports
from sweeper.process.killing import MARKER
from sweeper.process.ports import Listener
from sweeper.process.service_process import ServiceProcess


def port_is_taken(port: int) -> SweeperError:
    """Return the error for a port at which the launches might measure something other than their service."""
    return SweeperError(
        f"service: something else listens on port {port}, and the launches might measure that instead. End it, or give "
        "the service and the client {port}, which is a free one unless you have a value of that name."
    )


def require_no_shared_port(service: ServiceProcess) -> None:
    """Raise SweeperError if another process listens on one of a service's ports too, as SO_REUSEPORT allows."""
    # A socket that is made while the table is being read seems to have no owner, so a second look has to agree.
    port = _shared_port(service) and _shared_port(service)
    if port:
        raise port_is_taken(port)


def _shared_port(service: ServiceProcess) -> int | None:
    listeners_by_port = defaultdict(list)
    for listener in ports.listeners() or []:
        listeners_by_port[listener.port].append(listener)
    competitors = []
    for listeners in listeners_by_port.values():
        pairs = itertools.combinations(listeners, 2)
        competitors += [(first, second) for first, second in pairs if first.competes_with(second)]

    own_pids = _pids_of(service) if competitors else set()
    for first, second in competitors:
        if (first.pid in own_pids) != (second.pid in own_pids):
            return first.port
    return None


def has_begun_listening(service: ServiceProcess, port: int, *, was_port_chosen: bool) -> bool:
    """Return whether a service listens on its port. Raise SweeperError if something else has taken that meanwhile.

    A daemon may listen on a service's behalf, as Docker's does. That is believed of a port which sweeper has chosen,
    since nobody else knows it, and of a service that runs a container.
    """
    listeners = ports.listeners_on(port)
    if not listeners:
        return False
    listeners += ports.listeners_on(port)  # one that was made during the first look seemed to have no owner
    own_pids = _pids_of(service)
    if any(listener.pid in own_pids for listener in listeners):
        return True
    if service.exit_code() is not None:  # the listener may have been its own, and its end is told as such
        return False
    may_be_on_its_behalf = was_port_chosen or _runs_container(service) or ports.listeners() is None
    if not may_be_on_its_behalf or any(map(_is_started_by_sweeper, listeners)):
        raise port_is_taken(port)
    return True


def listens_anywhere(service: ServiceProcess) -> bool:
    """Return whether any of a service's processes takes connections, on whichever port."""
    own_pids = _pids_of(service)
    return any(listener.is_tcp and listener.pid in own_pids for listener in ports.listeners() or [])


def _pids_of(service: ServiceProcess) -> set[int]:
    return {process.pid for process in service.tree()}


def _is_started_by_sweeper(listener: Listener) -> bool:
    with contextlib.suppress(psutil.Error):
        return listener.pid is not None and MARKER in psutil.Process(listener.pid).environ()
    return False


def _runs_container(service: ServiceProcess) -> bool:
    for process in service.tree():
        with contextlib.suppress(psutil.Error):
            if process.name() in ENGINES:
                return True
    return False
