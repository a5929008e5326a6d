"""The mirrors' results come into home's store here, each host's according to the request that it has answered."""

import contextlib
import threading
from collections.abc import Iterator

from sweeper.config.schema import Campaign
from sweeper.hosts import requests
from sweeper.hosts.gathering import Delivery, Standing, gather
from sweeper.hosts.known_hosts import KnownHost, known_hosts
from sweeper.hosts.notes import read_if_there, write_whole
from sweeper.hosts.requests import Request
from sweeper.store.folder import Store
from sweeper.store.host_marks import hosts_folder


class Abandoned(Exception):
    """The command has ended, so a thread that still serves a host must leave the store alone."""


class Homecoming:
    """This lets the hosts' threads change their mirrors, and another thread read them. The store must be claimed."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.has_news = False  # something has changed since the mirrors were last gathered
        self._request_file = hosts_folder(store) / "request.json"
        self._campaign: Campaign | None = None
        self._lock = threading.Lock()
        self._is_closed = False

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Keep the gathering out while a mirror changes."""
        with self._lock:
            if self._is_closed:
                raise Abandoned
            self.has_news = True
            yield

    def make_latest(self, request: Request, campaign: Campaign) -> None:
        """Have a request decide what counts from now on. That waits until a host has a run for it."""
        with self.changing():
            write_whole(self._request_file, request.to_json())
            self._campaign = campaign

    def has_answer(self, known: KnownHost, request: Request) -> bool:
        """Return whether a host's mirror has a run for a request."""
        with self._lock:
            answered = request_behind(known)
        return answered is not None and answered.token == request.token

    def gather(self) -> None:
        with self._lock:
            stored_request = read_if_there(self._request_file)
            if self.has_news and stored_request:
                gather(self.store, _deliveries(self.store, Request.from_json(stored_request)), self._campaign)
                self.store.refresh()
            self.has_news = False

    def close(self) -> None:
        with self._lock:
            self._is_closed = True


def request_behind(known: KnownHost) -> Request | None:
    """Return the request that the results which count on a host were measured for."""
    deciding_runs = [run for run in Store(known.mirror).runs if run.kind.decides]
    return requests.answered_by(known.mirror, deciding_runs[-1].run_id) if deciding_runs else None


def _deliveries(store: Store, latest: Request) -> list[Delivery]:
    deliveries = []
    for known in known_hosts(store):
        mirror = Store(known.mirror)
        if mirror.runs:
            deliveries.append(Delivery(known.name, mirror, _standing(known, latest)))
    return deliveries


def _standing(known: KnownHost, latest: Request) -> Standing:
    answered = request_behind(known)
    if answered is None or answered.basis != latest.basis:
        return Standing.STALE
    if answered.token == latest.token:
        return Standing.CURRENT
    if latest.is_fresh and known.name in latest.hosts:
        return Standing.STALE
    return Standing.CARRIED
