"""This module finds free ports for services, and tells when something listens on one."""

import socket
import threading

import psutil

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 1.0  # by judgement; on the loopback interface, the answer comes at once


class Ports:
    """This hands out free ports. It never gives one twice, since a service may load for minutes before it binds."""

    def __init__(self) -> None:
        self._given: set[int] = set()
        self._lock = threading.Lock()

    def take(self) -> int:
        with self._lock:
            port = _free_port()
            while port in self._given:
                port = _free_port()
            self._given.add(port)
            return port


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((_LOOPBACK, 0))
        return int(probe.getsockname()[1])


def is_listened_on(port: int) -> bool:
    """Return whether a port takes connections or datagrams. The system's table tells, so no server is disturbed."""
    try:
        sockets = psutil.net_connections("inet")
    except (psutil.AccessDenied, OSError):  # macOS shows that table only to root
        return _accepts_connection(port)
    for entry in sockets:
        is_waiting = entry.status == psutil.CONN_LISTEN or (entry.type == socket.SOCK_DGRAM and not entry.raddr)
        if is_waiting and entry.laddr and entry.laddr.port == port:
            return True
    return False


def _accepts_connection(port: int) -> bool:
    try:
        socket.create_connection((_LOOPBACK, port), _CONNECT_SECONDS).close()
    except OSError:
        return False
    return True
