"""This module carries out a run that has `hosts`: each host measures every point, and the results come home."""

import contextlib
import json
import logging
import shlex
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from sweeper.config import secrets
from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError, counted
from sweeper.executors.registry import queues_of, require_no_tasks
from sweeper.hashing import digest
from sweeper.hosts import jobs, requests, together
from sweeper.hosts.homecoming import Homecoming, Proposal, request_behind
from sweeper.hosts.jobs import Ending
from sweeper.hosts.known_hosts import KnownHost, known_hosts, known_or_new
from sweeper.hosts.link import Link, Unreachable
from sweeper.hosts.mirroring import Mirroring
from sweeper.hosts.orders import order_of
from sweeper.hosts.requests import Request
from sweeper.hosts.shipping import campaigns, sending
from sweeper.hosts.shipping.missed_files import warn_of_missed_files
from sweeper.hosts.shipping.shipment import Shipment, pack
from sweeper.hosts.visit import Cancelled, Visit
from sweeper.hosts.workspace import Workspace
from sweeper.store.claims import claim
from sweeper.store.counted_rows import Current
from sweeper.store.differences import KEYS_OF_ARRANGEMENT, KEYS_OF_POINTS
from sweeper.store.folder import Store, unique_name
from sweeper.store.status import Completion

log = logging.getLogger("sweeper")

_KEYS_BESIDE_THE_BASIS = {*KEYS_OF_POINTS, *KEYS_OF_ARRANGEMENT}
_KEYS_OF_HOME = {"hosts", "root"}


class Answer(TypedDict):
    """This is what a host's run returns to home."""

    queued: bool  # some of its work is left with a scheduler


RunOnHost = Callable[[Workspace, Mapping[str, Any], bool], Answer]  # takes the campaign's message, and --fresh


@dataclass(frozen=True)
class Gathered:
    """This says how a run on hosts has ended."""

    queued: bool  # some host has left its work with a scheduler, and none has failed
    has_host_failed: bool


@dataclass(frozen=True)
class _Task:
    """A task is all that each host is given."""

    campaign: Campaign
    shipment: Shipment
    proposal: Proposal
    run_on_host: RunOnHost


def run_on_hosts(campaign: Campaign, store: Store, run_on_host: RunOnHost, *, fresh: bool) -> Gathered:
    """Have each host call `run_on_host`, and gather the results. Raise only if no host has measured for the request."""
    store.layout_for(campaign.space.parameters, campaign.partition_by)  # which refuses a store that does not fit
    shipment = pack(campaign, store)
    request = _request_for(campaign, shipment, fresh=fresh)
    new_folders = [folder for folder in (store.path, *store.path.parents) if not folder.exists()]
    try:
        with claim(store, None):
            require_no_tasks(store)
            proposal = Proposal(request, order_of(campaign, store))
            answers = _visit_all(_Task(campaign, shipment, proposal, run_on_host), store)
    finally:
        if new_folders and not known_hosts(store):  # no host was reached
            shutil.rmtree(store.path, ignore_errors=True)
            with contextlib.suppress(OSError):
                for parent in new_folders[1:]:
                    parent.rmdir()

    errors = together.errors_among(answers)
    is_set_up_wrong = [_is_fault_of_set_up(answer) for answer in answers.values()]
    if all(is_set_up_wrong) or (errors and not store.runs):
        raise SweeperError("\n".join(errors))
    for error in errors:
        log.warning(error)
    warn_of_missed_files(campaign, store, shipment.selection)
    is_queued = not errors and any(answer["queued"] for answer in answers.values())
    return Gathered(queued=is_queued, has_host_failed=bool(errors))


def answer_for_home(current: Current, own_status: Completion, *, queued: bool) -> Answer:
    """Return what home needs to know of a run that has ended on this host, and name the logs of its dead tasks."""
    requests.note_taking_over(current.store.path, current.run.run_id)
    queues = queues_of(current.store) if own_status.pending or queued else []
    dead_logs = [path for queue in queues for path in queue.logs]
    if dead_logs and own_status.pending:
        log.warning(f"{counted(len(dead_logs), 'task')} ended early. The first one's log is {dead_logs[0]}")
    return {"queued": any(queue.tasks for queue in queues)}


class _Dropped(SweeperError):
    """The link has dropped while the host had a job, which goes on."""


def _is_fault_of_set_up(answer: object) -> bool:
    return isinstance(answer, SweeperError) and not isinstance(answer, _Dropped | Cancelled)


def _request_for(campaign: Campaign, shipment: Shipment, *, fresh: bool) -> Request:
    hidden = {name: secrets.fingerprint(name, campaign.env[name].text) for name in campaign.hidden}

    def hash_without(left_out: set[str]) -> str:
        keys = {key: value for key, value in campaign.resolved.items() if key not in left_out}
        return digest(shipment.digest, json.dumps([keys, hidden], sort_keys=True, default=str))

    return Request(
        token=unique_name(),
        identity=hash_without(_KEYS_OF_HOME),
        basis=hash_without(_KEYS_BESIDE_THE_BASIS),
        is_fresh=fresh,
        hosts=[host.name for host in campaign.hosts],
    )


def _visit_all(task: _Task, store: Store) -> dict[str, Any]:
    with contextlib.closing(Homecoming(store)) as homecoming:
        visits = [_RunVisit(known_or_new(store, host), homecoming, task) for host in task.campaign.hosts]
        try:
            return together.carry_out(visits, homecoming.gather)
        except KeyboardInterrupt:
            names = [visit.known.name for visit in visits if visit.known.may_be_at_work]
            if names:
                log.warning(f"The run is still going on at {', '.join(names)}. {_how_to_return(store)}")
            raise


def _how_to_return(store: Store) -> str:
    folder = shlex.quote(store.shown)
    return (
        f"Rejoin it with the same command, see it with `sweeper status {folder}`, or end it with "
        f"`sweeper cancel {folder}`."
    )


class _RunVisit(Visit):
    """This visit has a host run the campaign, or rejoins the run that it is making."""

    def __init__(self, known: KnownHost, homecoming: Homecoming, task: _Task) -> None:
        super().__init__(known, homecoming)
        self._task = task

    def carry_out(self) -> Any:
        try:
            return super().carry_out()
        except Unreachable as error:
            if not self.has_job:
                raise
            raise _Dropped(f"{error}\nThe run goes on there. {_how_to_return(self.homecoming.store)}") from None

    def begin(self, link: Link, mirroring: Mirroring) -> None:
        known = self.known
        task = self._task
        known.save()
        sight = link.call(jobs.look, known.workspace)
        if sight["is_running"] and self._may_rejoin(sight["request"]):
            log.info(f"{known.name}: rejoining the run that is going on there.")
            known.note_at_work()
            task.proposal.write(known.folder)
            link.call(jobs.rejoin, known.workspace, task.proposal.request.to_json())
            return
        if sight["is_running"]:
            self._wait_for_earlier_job(link, mirroring)

        self.bring_up_to_date(link, mirroring)
        is_fresh = task.proposal.request.is_fresh and not self._has_begun_afresh()
        sending.send(link, task.shipment, known.workspace, fresh=is_fresh)
        message = campaigns.for_host(task.campaign, task.shipment)
        task.proposal.write(known.folder)
        self.start(link, task.run_on_host, [message, is_fresh], request=task.proposal.request)

    def note_ending(self, ending: Ending) -> None:
        if "answer" not in ending or not ending["answer"]["queued"]:
            super().note_ending(ending)

    def _may_rejoin(self, stored_request: Mapping[str, Any] | None) -> bool:
        if not stored_request:
            return False
        running = Request.from_json(stored_request)
        wanted = self._task.proposal.request
        return running.identity == wanted.identity and (running.is_fresh or not wanted.is_fresh)

    def _wait_for_earlier_job(self, link: Link, mirroring: Mirroring) -> None:
        """Follow another request's job to its end, since its files must not change under it."""
        log.warning(
            f"{self.known.name}: an earlier run is going on there, with other files or settings. This one starts when "
            f"that has ended. To start at once, press Ctrl-C and run `sweeper cancel {self.homecoming.store.shown}`."
        )
        if self.follow(link, mirroring).get("is_cancelled"):
            self.known.note_at_rest()
            raise Cancelled("the earlier run was cancelled, so this one has not been started.")

    def _has_begun_afresh(self) -> bool:
        """Return whether this same fresh run was begun before and home never saw its end. It then only carries on."""
        answered = request_behind(self.known)
        is_last_request = answered is not None and answered == requests.latest(self.known.mirror)
        if not answered or not is_last_request or not self.known.may_be_at_work:
            return False
        return answered.is_fresh and answered.identity == self._task.proposal.request.identity
