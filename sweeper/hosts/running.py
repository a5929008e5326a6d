"""This module carries out a run that has `hosts`: each host measures every point, and the results come home."""

import contextlib
import functools
import json
import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypedDict

from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError, counted
from sweeper.executors.registry import queues_of, require_no_tasks
from sweeper.hashing import digest
from sweeper.hosts import jobs, requests, together
from sweeper.hosts.homecoming import Homecoming, Proposal, request_behind
from sweeper.hosts.jobs import Ending, Sight
from sweeper.hosts.known_hosts import KnownHost, known_hosts, known_or_new
from sweeper.hosts.link import Link
from sweeper.hosts.mirroring import Mirroring
from sweeper.hosts.orders import order_of
from sweeper.hosts.requests import Request
from sweeper.hosts.shipping import campaigns, sending
from sweeper.hosts.shipping.missed_files import note_missed_files
from sweeper.hosts.shipping.shipment import Shipment, pack
from sweeper.hosts.visit import Cancelled, OutOfSight, Visit
from sweeper.hosts.workspace import Workspace
from sweeper.planning.hidden_values import fingerprints_of
from sweeper.store.claims import claim
from sweeper.store.counted_rows import Current
from sweeper.store.differences import KEYS_OF_ARRANGEMENT, KEYS_OF_POINTS
from sweeper.store.folder import Store, unique_name
from sweeper.store.new_folders import folders_to_make, remove_new_store
from sweeper.store.status import Completion

log = logging.getLogger("sweeper")

_KEYS_BESIDE_THE_BASIS = {*KEYS_OF_POINTS, *KEYS_OF_ARRANGEMENT}
_KEYS_OF_HOME = {"hosts", "root"}
_SECONDS_BETWEEN_LOOKS_AT_FORERUNNER = 1.0  # by judgement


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
    unfinished_tokens: Collection[str]  # of the earlier requests whose end home has not seen on every host


def run_on_hosts(campaign: Campaign, store: Store, run_on_host: RunOnHost, *, fresh: bool) -> Gathered:
    """Have each host call `run_on_host`, and gather the results. Raise only if no host has measured for the request."""
    store.layout_for(campaign.space.parameters, campaign.partition_by)  # which refuses a store that does not fit
    shipment = pack(campaign, store)
    request = _request_for(campaign, shipment, fresh=fresh)
    warn_once = functools.cache(log.warning)
    with _claim_or_leave_nothing(store):
        require_no_tasks(store)
        proposal = Proposal(request, order_of(campaign, store, shipment.side_files))
        task = _Task(
            campaign=campaign,
            shipment=shipment,
            proposal=proposal,
            run_on_host=run_on_host,
            unfinished_tokens=_unfinished_tokens(store),
        )
        with contextlib.closing(Homecoming(store)) as homecoming:
            visits = [_RunVisit(known_or_new(store, host), homecoming, task) for host in campaign.hosts]
            answers = together.carry_out(visits, homecoming, warn_once)

    errors = together.errors_among(answers)
    is_set_up_wrong = [_is_fault_of_set_up(answer) for answer in answers.values()]
    if all(is_set_up_wrong) or (errors and not store.runs):
        raise SweeperError("\n".join(errors))
    for error in errors:
        warn_once(error)
    note_missed_files(campaign, store, shipment.selection)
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


@contextlib.contextmanager
def _claim_or_leave_nothing(store: Store) -> Iterator[None]:
    """Claim a store. If it is new, and no host is reached meanwhile, remove it again."""
    new_folders = folders_to_make(store)
    with claim(store, None):
        try:
            yield
        finally:
            if new_folders and not known_hosts(store) and not store.runs:
                remove_new_store(new_folders)


def _unfinished_tokens(store: Store) -> set[str]:
    proposals = [Proposal.read(known.folder) for known in known_hosts(store) if known.is_awaited]
    return {proposal.request.token for proposal in proposals if proposal}


def _is_fault_of_set_up(answer: object) -> bool:
    return isinstance(answer, SweeperError) and not isinstance(answer, OutOfSight | Cancelled)


def _request_for(campaign: Campaign, shipment: Shipment, *, fresh: bool) -> Request:
    hidden = fingerprints_of(campaign)
    # Of a scheduler's settings, these can change a result, as by loading another CUDA.
    task_environment = [campaign.executor.get("setup"), campaign.executor.get("template")]

    def hash_without(left_out: set[str]) -> str:
        keys = {key: value for key, value in campaign.resolved.items() if key not in left_out}
        return digest(shipment.digest, json.dumps([keys, hidden, task_environment], sort_keys=True, default=str))

    return Request(
        token=unique_name(),
        identity=hash_without(_KEYS_OF_HOME),
        basis=hash_without(_KEYS_BESIDE_THE_BASIS),
        is_fresh=fresh,
        hosts=[host.name for host in campaign.hosts],
    )


class _RunVisit(Visit):
    """This visit has a host run the campaign, or rejoins the run that it is making."""

    def __init__(self, known: KnownHost, homecoming: Homecoming, task: _Task) -> None:
        super().__init__(known, homecoming)
        self._task = task

    def begin(self, link: Link, mirroring: Mirroring) -> None:
        known = self.known
        task = self._task
        known.save()
        sight = link.call(jobs.look, known.workspace)
        if self._is_own_job(sight):
            return
        if sight["is_running"] and self._may_rejoin(sight["request"]):
            log.info(f"{known.name}: Rejoining the run that is going on there.")
            known.note_at_work()
            self._propose()
            link.call(jobs.rejoin, known.workspace, task.proposal.request.to_json())
            return
        if sight["is_running"]:
            self._wait_for_earlier_job(link, mirroring)
        self._wait_for_forerunner(link)

        self.bring_up_to_date(link, mirroring)
        is_fresh = task.proposal.request.is_fresh and not self._has_begun_afresh()
        sending.send(link, task.shipment, known.workspace, fresh=is_fresh)
        message = campaigns.for_host(task.campaign, task.shipment)
        self._propose()
        self.start(link, task.run_on_host, [message, is_fresh], request=task.proposal.request)

    def may_have_queued_tasks(self, link: Link, ending: Ending) -> bool:
        if "answer" in ending:
            return bool(ending["answer"]["queued"])
        return super().may_have_queued_tasks(link, ending)

    def _propose(self) -> None:
        self._task.proposal.write(self.known.folder)
        self.known.note_awaited()

    def _is_own_job(self, sight: Sight) -> bool:
        """Return whether this visit has started or rejoined the job already, but the link has lost the answer."""
        if not sight["request"] or not (sight["is_running"] or sight["ending"]):
            return False
        return Request.from_json(sight["request"]).token == self._task.proposal.request.token

    def _may_rejoin(self, stored_request: Mapping[str, Any] | None) -> bool:
        if not stored_request:
            return False
        running = Request.from_json(stored_request)
        wanted = self._task.proposal.request
        return running.identity == wanted.identity and (running.is_fresh or not wanted.is_fresh)

    def _wait_for_earlier_job(self, link: Link, mirroring: Mirroring) -> None:
        """Follow another request's job to its end, since its files must not change under it."""
        log.warning(
            f"{self.known.name}: An earlier run is going on there, with other files or settings. This one starts when "
            f"that has ended. To start at once, press Ctrl-C and run `sweeper cancel {self.homecoming.store.shown}`."
        )
        ending = self.follow(link, mirroring)
        self.progress = None
        if ending.get("is_cancelled"):
            self.note_ending(link, ending)
            raise Cancelled("the earlier run was cancelled, so this one has not been started.")

    def _wait_for_forerunner(self, link: Link) -> None:
        """Wait for the job of a store that was deleted or moved, since two runs would spoil each other's times."""
        process = link.call(jobs.process_of_forerunner, self.known.workspace)
        if process:
            log.warning(
                f"{self.known.name}: A run is still going on there for an earlier {self.homecoming.store.shown}, which "
                f"has been deleted or moved. This one starts when that has ended. To start at once, kill {process}."
            )
        while process:
            process = link.call(jobs.process_of_forerunner, self.known.workspace, _SECONDS_BETWEEN_LOOKS_AT_FORERUNNER)

    def _has_begun_afresh(self) -> bool:
        """Return whether this same fresh run was begun before and home never saw its end. It then only carries on."""
        answered = request_behind(self.known)
        if answered is None or answered != requests.latest(self.known.mirror):
            return False
        is_same_command = answered.is_fresh and answered.identity == self._task.proposal.request.identity
        return is_same_command and answered.token in self._task.unfinished_tokens
