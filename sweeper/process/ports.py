"""This module finds free ports for services, and tells what listens on which."""

import socket
import threading
from typing import NamedTuple

import psutil

_LOOPBACK = "127.0.0.1"
_LOCAL_ADDRESSES = {_LOOPBACK, "::1", "0.0.0.0", "::"}  # a client that asks for localhost may reach any of these
_CONNECT_SECONDS = 1.0  # by judgement; on the loopback interface, the answer comes at once


class Listener(NamedTuple):
    """A listener is a socket that waits for connections or datagrams."""

    port: int
    address: str
    is_tcp: bool
    pid: int | None  # None where the system does not tell, as for another user's process

    def competes_with(self, other: "Listener") -> bool:
        """Return whether a client that means one of two processes' sockets may get the other."""
        if self.pid == other.pid or self.port != other.port or not self.is_tcp or not other.is_tcp:
            return False
        return self.address == other.address or {self.address, other.address} <= _LOCAL_ADDRESSES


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


def listeners() -> list[Listener] | None:
    """Return the machine's listeners from the system's table, or None where that may not be read, as on macOS."""
    try:
        sockets = psutil.net_connections("inet")
    except (psutil.AccessDenied, OSError):
        return None
    waiting = []
    for entry in sockets:
        is_tcp = entry.type == socket.SOCK_STREAM
        is_waiting = entry.status == psutil.CONN_LISTEN if is_tcp else not entry.raddr
        if is_waiting and entry.laddr:
            waiting.append(Listener(port=entry.laddr.port, address=entry.laddr.ip, is_tcp=is_tcp, pid=entry.pid))
    return waiting


def listeners_on(port: int) -> list[Listener]:
    """Return what listens on a port. A connection might disturb a server, so one is made only if there is no table."""
    table = listeners()
    if table is not None:
        return [listener for listener in table if listener.port == port]
    try:
        socket.create_connection((_LOOPBACK, port), _CONNECT_SECONDS).close()
    except OSError:
        return []
    return [Listener(port=port, address=_LOOPBACK, is_tcp=True, pid=None)]
