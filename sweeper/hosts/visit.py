"""A visit has one host begin a job, and follows that to its end. It connects again if the link drops."""

import logging
import shlex
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sweeper.errors import SweeperError
from sweeper.hosts import edits, jobs, queued_tasks
from sweeper.hosts.connecting import connect
from sweeper.hosts.homecoming import Abandoned, Homecoming
from sweeper.hosts.jobs import Ending, Sight
from sweeper.hosts.known_hosts import KnownHost
from sweeper.hosts.link import Link, Unreachable
from sweeper.hosts.mirroring import Mirroring
from sweeper.hosts.requests import Request
from sweeper.planning.progress import Counts
from sweeper.store.folder import Store
from sweeper.text.display import printable

log = logging.getLogger("sweeper")

# These figures are set by judgement.
PAUSES_BEFORE_RECONNECTING = (1.0, 3.0, 6.0)  # in seconds
_STEADY_LINK_SECONDS = 60  # a link that has lasted this long earns those attempts anew
_SECONDS_BETWEEN_LOOKS = 1.0
_MAX_SHARE_OF_TIME_FOR_FETCHING = 1 / 4  # to list a large store is work for the machine that is measuring


class Cancelled(SweeperError):
    """`sweeper cancel` has ended a host's job."""


class OutOfSight(SweeperError):
    """Home can no longer follow a host's job, which goes on."""


def how_to_return(store: Store) -> str:
    """Return the advice for a user who has left a job behind on a host."""
    folder = shlex.quote(store.shown)
    return (
        f"Take it up with the same command, see it with `sweeper status {folder}`, or end it with "
        f"`sweeper cancel {folder}`."
    )


class Visit:
    """A subclass says in `begin` which job the host is to have. One thread calls `carry_out`."""

    def __init__(self, known: KnownHost, homecoming: Homecoming) -> None:
        self.known = known
        self.homecoming = homecoming
        self._has_job = False  # the host's job is the one that this visit is for
        self.progress: Counts | None = None
        self._messages_seen = 0
        self._has_connected = False
        self._had_link = False  # at the latest attempt
        self._is_left = threading.Event()

    def begin(self, link: Link, mirroring: Mirroring) -> None:
        """Start the job, or find that it is going on. If the link drops meanwhile, this is called again."""
        raise NotImplementedError

    def carry_out(self) -> Any:
        """Return what the job's function has returned, or raise its error."""
        try:
            ending = self._follow_over_any_link()
        except SweeperError as error:
            if not self._has_job:
                raise
            raise OutOfSight(f"{error}\nThe run goes on there. {how_to_return(self.homecoming.store)}") from None
        if ending.get("is_cancelled"):
            raise Cancelled("the run was cancelled. What it stored is kept.")
        if "error" in ending:
            raise SweeperError(ending["error"])
        return ending.get("answer")

    def _follow_over_any_link(self) -> Ending:
        pauses = list(PAUSES_BEFORE_RECONNECTING)
        while True:
            began = time.monotonic()
            try:
                return self._follow_over_one_link()
            except Unreachable:
                if self._had_link and time.monotonic() - began > _STEADY_LINK_SECONDS:
                    pauses = list(PAUSES_BEFORE_RECONNECTING)
                if not self._has_connected or not pauses or self._is_left.wait(pauses.pop(0)):
                    raise
                if self._had_link:
                    log.warning(f"{self.known.name}: the link has dropped. Connecting again.")

    def leave(self) -> None:
        """End the visit from another thread. The job goes on."""
        self._is_left.set()

    def _follow_over_one_link(self) -> Ending:
        self._had_link = False
        with connect(self.known.host, self._is_left) as link:
            self._had_link = True
            self._has_connected = True
            mirroring = Mirroring(link, self.known, self.homecoming.changing)
            if not self._has_job:
                self.begin(link, mirroring)
                self._has_job = True
            ending = self.follow(link, mirroring)
            self.note_ending(link, ending)
        return ending

    def note_ending(self, link: Link, ending: Ending) -> None:
        self.known.note_ending()
        if not self.may_have_queued_tasks(link, ending):
            self.known.note_at_rest()

    def may_have_queued_tasks(self, link: Link, _ending: Ending) -> bool:
        """Return whether `status` and `cancel` must still ask the host. Tasks outlive a job that fails or is killed."""
        try:
            return any(queue["tasks"] for queue in link.call(queued_tasks.queues, self.known.workspace))
        except SweeperError:
            return True

    def bring_up_to_date(self, link: Link, mirroring: Mirroring) -> None:
        """Make the mirror and the store of a host that has no job alike, with home's edits in both."""
        edits.catch_up(link, self.homecoming.store, self.known.workspace)
        mirroring.update()

    def start(
        self,
        link: Link,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        *,
        request: Request | None = None,
        errand: str = "",
        variables: Mapping[str, str] | None = None,
    ) -> None:
        """Start a job that sets some variables, and calls a module's function with the workspace and the arguments.

        A later visit knows the job by its `request` if it is a run, and else by the name in `errand`.
        """
        if self._is_left.is_set():
            raise Abandoned
        self.known.note_at_work()
        self._messages_seen = 0
        call = {
            "module": function.__module__,
            "function": function.__name__,
            "arguments": arguments,
            "variables": variables or {},
            "errand": errand,
        }
        link.call(jobs.start, self.known.workspace, call, request.to_json() if request else None)

    def follow(self, link: Link, mirroring: Mirroring) -> Ending:
        """Pass on the messages, the progress and the results of the host's job until that has ended."""
        next_fetching_time = 0.0
        while True:
            sight = link.call(jobs.look, self.known.workspace, self._messages_seen, _SECONDS_BETWEEN_LOOKS)
            self._messages_seen += len(sight["messages"])
            for level, message in sight["messages"]:
                log.log(level, f"{self.known.name}: {self._for_home(message, sight)}")
            self.progress = Counts(*sight["progress"]) if sight["progress"] else None

            began = time.monotonic()
            if not sight["is_running"] or began >= next_fetching_time:
                mirroring.update()
                next_fetching_time = began + (time.monotonic() - began) / _MAX_SHARE_OF_TIME_FOR_FETCHING
            if not sight["is_running"]:
                ending = sight["ending"] or {"error": "its folder for this run has been removed."}
                return {"error": self._for_home(ending["error"], sight)} if "error" in ending else ending

    def _for_home(self, message: str, sight: Sight) -> str:
        """Return a host's message with paths that the user can open here."""
        for folder in ("logs", "jobs"):
            message = message.replace(f"{sight['store']}/{folder}", str(self.known.mirror / folder))
        message = message.replace(sight["store"], self.homecoming.store.shown).replace(f"{sight['files']}/", "")
        return "\n".join(map(printable, message.splitlines()))
