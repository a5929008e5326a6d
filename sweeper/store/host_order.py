"""A run's id has the time by its own machine's clock, and a host's may be hours off. This module orders by home's."""

from collections.abc import Sequence

from sweeper.store.runs import Run, Standing


def times_at_home(runs: Sequence[Run]) -> dict[str, str]:
    """Return, by run_id, a text by which a store's runs sort as they were asked for. They are given by their ids.

    A host's run comes just after the gathering that it answered. One that answered none stays with its host's last.
    """
    gathering_of_answer: dict[str, str] = {}
    for gathering in runs:
        for host, run_id in gathering.host_runs.items():
            if gathering.standings[host] == Standing.CURRENT:
                gathering_of_answer.setdefault(run_id, gathering.run_id)

    times = {}
    last_gathering_of_host: dict[str, str] = {}
    for run in runs:
        gathering_id = gathering_of_answer.get(run.run_id, last_gathering_of_host.get(run.host))
        if gathering_id:
            last_gathering_of_host[run.host] = gathering_id
        times[run.run_id] = f"{gathering_id} {run.run_id}" if gathering_id else run.run_id
    return times
