"""The mirrors' results come into home's store here, each host's according to the request that it has answered."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sweeper.hosts import requests
from sweeper.hosts.gathering import Delivery, Standing, gather
from sweeper.hosts.known_hosts import KnownHost, known_hosts
from sweeper.hosts.notes import read_if_there, write_whole
from sweeper.hosts.orders import Order
from sweeper.hosts.requests import Request
from sweeper.store.folder import Store
from sweeper.store.host_marks import hosts_folder
from sweeper.store.runs import Json

_PROPOSAL = "proposal.json"  # a host's folder has the last one that it was given, and .hosts/ the one that decides


class Abandoned(Exception):
    """The command has ended, so a thread that still serves a host must leave the store alone."""


@dataclass(frozen=True)
class Proposal:
    """A proposal is a request with its order. It decides what counts only once a host has a run for it.

    A run that every host refuses therefore leaves the store as it was.
    """

    request: Request
    order: Json

    @property
    def run_id(self) -> str:
        return Order.from_json(self.order).gathering.run_id

    def write(self, folder: Path) -> None:
        write_whole(folder / _PROPOSAL, {"request": self.request.to_json(), "order": self.order})

    @classmethod
    def read(cls, folder: Path) -> "Proposal | None":
        stored = read_if_there(folder / _PROPOSAL)
        return cls(Request.from_json(stored["request"]), stored["order"]) if stored else None


class Homecoming:
    """This lets the hosts' threads change their mirrors, and another thread read them. The store must be claimed."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._has_news = True  # a command that was killed may have fetched what it never gathered
        self._lock = threading.Lock()
        self._is_closed = False

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        """Keep the gathering out while a mirror changes."""
        with self._lock:
            if self._is_closed:
                raise Abandoned
            self._has_news = True
            yield

    def gather(self) -> None:
        """Bring what is new in the mirrors into the store."""
        with self._lock:
            if not self._has_news:
                return
            hosts = known_hosts(self.store)
            answered = {known.name: request_behind(known) for known in hosts}
            proposal = self._deciding_proposal(hosts, answered)
            if proposal:
                deliveries = [
                    Delivery(known.name, Store(known.mirror), _standing(known, answered[known.name], proposal.request))
                    for known in hosts
                ]
                gather(self.store, deliveries, proposal.order)
                self.store.refresh()
            self._has_news = False

    def close(self) -> None:
        """Gather for the last time. No mirror changes afterwards."""
        with self._lock:
            self._is_closed = True
        self.gather()

    def _deciding_proposal(self, hosts: list[KnownHost], answered: dict[str, Request | None]) -> Proposal | None:
        """Return the latest proposal that any host has ever answered."""
        folder = hosts_folder(self.store)
        deciding = Proposal.read(folder)
        for known in hosts:
            proposal = Proposal.read(known.folder)
            request = answered[known.name]
            is_answered = proposal and request and request.token == proposal.request.token
            if proposal and is_answered and (deciding is None or proposal.run_id > deciding.run_id):
                deciding = proposal
                deciding.write(folder)
        return deciding


def request_behind(known: KnownHost) -> Request | None:
    """Return the request that the results which count on a host were measured for."""
    deciding_runs = [run for run in Store(known.mirror).runs if run.decides]
    return requests.answered_by(known.mirror, deciding_runs[-1].run_id) if deciding_runs else None


def _standing(known: KnownHost, answered: Request | None, latest: Request) -> Standing:
    if answered is None or answered.basis != latest.basis:
        return Standing.STALE
    if answered.token == latest.token:
        return Standing.CURRENT
    if latest.is_fresh and known.name in latest.hosts:
        return Standing.STALE
    return Standing.CARRIED
