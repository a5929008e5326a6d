"""A request is one `run` with `hosts`. Each host's store notes the requests, so home can tell which its runs answer."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sweeper.hosts.notes import read_if_there, write_whole

JOURNAL = ".requests.json"  # in a host's store, and so in its mirror

# Only a run's latest record is ever asked about, and an edit may drop some. The figure is a judgement.
_MOST_KEPT = 50


@dataclass(frozen=True)
class Request:
    """A request is known by hashes, so it holds nothing of the campaign."""

    token: str  # no other request has it
    identity: str  # of the campaign and its files. A job goes on for any request that has the same
    basis: str  # of the same, without the choice of points. Results can be carried over to a request that has the same
    is_fresh: bool
    hosts: list[str]

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Request":
        return cls(**stored)


def note_start(store: Path, request: Request) -> None:
    """Note that the runs which a host's store gets from now on answer this request."""
    latest_run_id = max((path.stem for path in (store / "runs").glob("[!.]*.json")), default="")
    entries = [*_entries(store), {"after": latest_run_id, "request": request.to_json()}]
    write_whole(store / JOURNAL, entries[-_MOST_KEPT:])


def note_rejoining(store: Path, request: Request) -> None:
    """Note that the job which is going on answers this request now."""
    entries = _entries(store)
    entries[-1]["request"] = dataclasses.replace(request, is_fresh=entries[-1]["request"]["is_fresh"]).to_json()
    write_whole(store / JOURNAL, entries)


def note_taking_over(store: Path, run_id: str) -> None:
    """Note that a run answers the latest request. It may be older than that, as a search in a scheduler's queue is."""
    entries = _entries(store)
    entries[-1]["run_id"] = run_id
    write_whole(store / JOURNAL, entries)


def latest(store: Path) -> Request | None:
    entries = _entries(store)
    return Request.from_json(entries[-1]["request"]) if entries else None


def answered_by(store: Path, run_id: str) -> Request | None:
    """Return the request that a run of a host's store was made for."""
    for entry in reversed(_entries(store)):
        if entry["after"] < run_id or entry.get("run_id") == run_id:
            return Request.from_json(entry["request"])
    return None


def _entries(store: Path) -> list[dict[str, Any]]:
    return list(read_if_there(store / JOURNAL) or [])
