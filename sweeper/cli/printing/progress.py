"""This module tells how far a campaign has come and why points failed, for `status` and at the end of `run`."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from sweeper.analysis.table.caveats import caveats_of, differences_of
from sweeper.cli.output_format import Format
from sweeper.cli.printing.frames import print_frame, print_json, records_of
from sweeper.cli.printing.sentences import print_notes
from sweeper.errors import counted
from sweeper.executors.base import Queue
from sweeper.executors.registry import queues_of
from sweeper.model import WITHOUT_FAULT
from sweeper.store.counted_rows import Current
from sweeper.store.folder import Store
from sweeper.store.frame_columns import parameter_column, with_stored_names
from sweeper.store.status import Completion, completion_of
from sweeper.text.display import describe, printable

log = logging.getLogger("sweeper")

# By judgement, these keep what is printed to about a screen.
_MAX_CAUSES = 10
_MAX_TASK_LOGS = 10


def log_how_it_went(store: Store, progress: Completion, *, is_shard: bool) -> None:
    """Tell the user, at the end of a run, what is done, what went wrong and how to go on."""
    counts = f"This shard has {progress}" if is_shard else str(progress)
    lines = [f"{counts} The results are in {store.shown}.", *_causes_in_words(store, progress)]
    if progress.pending:
        lines += _task_logs_in_words(queues_of(store))
    log.info("\n".join(lines))
    if progress.failed:
        log.info("Add retry=true to run the failures again.")
    if progress.pending:
        log.info("The same command takes up what is pending.")


def print_status(current: Current, queues: Sequence[Queue], unfinished: Sequence[str], output_format: Format) -> None:
    """Print how many points are in each state, what is wrong with those that failed, and what is in a queue.

    `unfinished` has a sentence on each thing that the winners still lack.
    """
    store = current.store
    progress = completion_of(current)
    if output_format is Format.JSON:
        print_json(_as_json(current, progress, queues, unfinished))
        return

    lines = [str(progress), *unfinished, *(queue.description for queue in queues if queue.tasks)]
    lines += caveats_of(current, replace(progress, pending=0))  # the first line has said what is pending
    task_logs = _task_logs_in_words(queues) if progress.pending else []
    if output_format is Format.TABLE:
        print("\n".join([*lines, *_causes_in_words(store, progress), *task_logs]))
    else:
        print_frame(_problems(store, progress), output_format)
        print_notes([*lines, *task_logs], output_format)


def _as_json(
    current: Current, progress: Completion, queues: Sequence[Queue], unfinished: Sequence[str]
) -> dict[str, object]:
    return {
        "points": progress.points,
        "done": progress.done,
        "failed": progress.failed,
        "invalid": progress.invalid,
        "cut": progress.cut,
        "pending": progress.pending,
        "stale": progress.stale,
        "unfinished": list(unfinished),
        "differences": differences_of(current),
        "queued_tasks": sum(queue.tasks for queue in queues),
        "task_logs": _task_logs(queues),
        "problems": records_of(_problems(current.store, progress)),
    }


def _problems(store: Store, progress: Completion) -> pd.DataFrame:
    """Return a row for each point that failed, is invalid or was cut off."""
    columns = [*map(parameter_column, store.layout.parameters), "status", "pass_name", "message", "launch_id"]
    return with_stored_names(progress.problems[columns], store.layout)


def _causes_in_words(store: Store, progress: Completion) -> list[str]:
    """Return a line for each distinct problem: the commonest failure first, and those that are no failure last."""

    def lateness(rows: pd.DataFrame) -> tuple[bool, int]:
        return rows["status"].iloc[0] in WITHOUT_FAULT, -len(rows)

    causes = [rows for _, rows in progress.problems.groupby(["status", "message"], dropna=False)]
    causes.sort(key=lateness)
    lines = [_cause_in_words(store, rows) for rows in causes[:_MAX_CAUSES]]
    if len(causes) > _MAX_CAUSES:
        others = counted(len(causes) - _MAX_CAUSES, "other cause")
        lines.append(f"  ... and {others}: `sweeper status {store.shown} --format csv` lists them.")
    return lines


def _cause_in_words(store: Store, rows: pd.DataFrame) -> str:
    """Return a line such as "failed at n=1 and 2 more: exit status 1", for rows that share a status and a message."""
    first = rows.iloc[:1].to_dict("records")[0]
    values = {name: first[parameter_column(name)] for name in store.layout.parameters}
    point = describe({name: value for name, value in values.items() if pd.notna(value)})

    line = f"  {first['status']}"
    if point:
        line += f" at {point}"
    if len(rows) > 1:
        line += f" and {len(rows) - 1:,} more"
    line += f": {printable(str(first['message']))}"
    if (store.logs / first["launch_id"]).exists():
        line += f" (log: {store.shown}/logs/{first['launch_id']})"
    return line


def _task_logs(queues: Sequence[Queue]) -> list[str]:
    """Return the logs of the tasks that ended before their points were done."""
    return [str(path) for queue in queues for path in queue.logs]


def _task_logs_in_words(queues: Sequence[Queue]) -> list[str]:
    paths = _task_logs(queues)[:_MAX_TASK_LOGS]
    return [f"  A task ended before its points were done. Its log is {path}" for path in paths]
