"""An errand adds to what a host has measured, as `explain --measure` and `history --confirm` do.

It sends no files. The host still has those that its results were measured with.
"""

import contextlib
import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sweeper.config import secrets
from sweeper.errors import SweeperError
from sweeper.hashing import digest
from sweeper.hosts import jobs, together
from sweeper.hosts.homecoming import Homecoming
from sweeper.hosts.known_hosts import KnownHost, known_hosts
from sweeper.hosts.link import Link
from sweeper.hosts.mirroring import Mirroring
from sweeper.hosts.visit import Visit
from sweeper.planning.recorded_campaign import campaign_to_repeat
from sweeper.store.claims import claim
from sweeper.store.folder import Store, unique_name
from sweeper.store.runs import Run

log = logging.getLogger("sweeper")


def run_errands(store: Store, function: Callable[..., None], arguments_by_host: Mapping[str, Sequence[Any]]) -> None:
    """Call a function on each host, with its workspace and its arguments, and gather the results.

    Raise if any host fails, but only once the others are done.
    """
    known_by_name = {known.name: known for known in known_hosts(store)}
    for name in arguments_by_host:
        if name not in known_by_name:
            raise SweeperError(
                f"this was measured on {name} for another store, and merged into {store.shown}. Use that store."
            )
    latest_run = store.latest_run
    variables = _variables_behind_hidden_values(latest_run) if latest_run else {}

    with claim(store, None), contextlib.closing(Homecoming(store)) as homecoming:
        visits = [
            _Errand(known_by_name[name], homecoming, function, arguments, variables)
            for name, arguments in arguments_by_host.items()
        ]
        errors = together.errors_among(together.carry_out(visits, homecoming))
    if errors:
        raise SweeperError("\n".join(errors))


def _variables_behind_hidden_values(run: Run) -> dict[str, str]:
    """Return the variables that a host needs in order to make a run's campaign again from its record."""
    if not run.hidden or not run.config:
        return {}
    campaign = campaign_to_repeat(run)
    variables: dict[str, str] = {}
    for name in run.hidden:
        stand_in = run.config["env"][name]
        variables |= {other: os.environ[other] for other in secrets.variables_in(stand_in) if other in os.environ}
        if stand_in == secrets.reference_to(name):
            variables.setdefault(name, campaign.env[name].text)
    return variables


class _Errand(Visit):
    """This visit has a host call one function, or takes up the same call that an earlier command has left."""

    def __init__(
        self,
        known: KnownHost,
        homecoming: Homecoming,
        function: Callable[..., None],
        arguments: Sequence[Any],
        variables: Mapping[str, str],
    ) -> None:
        super().__init__(known, homecoming)
        self._function = function
        self._arguments = arguments
        self._variables = variables
        self._call_hash = digest(function.__name__, json.dumps(arguments))
        self._name = f"{self._call_hash}.{unique_name()}"  # no other errand has it
        self._was_at_work = known.may_be_at_work  # before this visit, whose own start says so even if that is lost

    def begin(self, link: Link, mirroring: Mirroring) -> None:
        sight = link.call(jobs.look, self.known.workspace)
        if sight["errand"] == self._name:  # this visit has started it, but the link has lost the answer
            return
        is_same_call = sight["errand"].partition(".")[0] == self._call_hash
        has_unseen_answer = self._was_at_work and "answer" in (sight["ending"] or {})
        if is_same_call and (sight["is_running"] or has_unseen_answer):
            log.info(f"{self.known.name}: Taking up the measurement that was begun there.")
            return
        if sight["is_running"]:
            raise SweeperError(
                f"it is still measuring. Wait for that, or end it with `sweeper cancel {self.homecoming.store.shown}`."
            )
        self.bring_up_to_date(link, mirroring)
        self.start(link, self._function, self._arguments, errand=self._name, variables=self._variables)
