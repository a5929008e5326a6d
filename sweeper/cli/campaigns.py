"""run, status and cancel."""

import logging
import shlex
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import pandas as pd

from sweeper.analysis.caveats import caveats_of, differences_of
from sweeper.analysis.pivot import table_of
from sweeper.analysis.ranking import why_no_best
from sweeper.analysis.table import RankedTable
from sweeper.cli import output
from sweeper.cli.export import export, require_writable
from sweeper.cli.plan import campaign_from
from sweeper.cli.tables import print_results
from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError, counted
from sweeper.executors import EXECUTORS
from sweeper.executors.base import Queue
from sweeper.model import CPU
from sweeper.planning import exported
from sweeper.planning.invocation import store_for
from sweeper.planning.tools import AUTO
from sweeper.runner import run_campaign
from sweeper.store.current import open_current
from sweeper.store.entries import STATUS_COLUMNS
from sweeper.store.folder import Store
from sweeper.store.layout import column_of
from sweeper.store.status import Status, status_of
from sweeper.text.display import describe, printable

log = logging.getLogger("sweeper")

_ROWS_AFTER_A_RUN = 200
_CAUSES = 10


def run(arguments: Namespace) -> int:
    if not (campaign := campaign_from(arguments)):
        return 0
    options = _options_of(arguments)
    if options:
        campaign = replace(campaign, typed=(*campaign.typed, *options))
    file = None if arguments.output is None else Path(arguments.output)
    if file:
        require_writable(file)
        exported.require_no_input(campaign, store_for(campaign, arguments.out), file)
    outcome = run_campaign(campaign, arguments.out, fresh=arguments.fresh)
    store = outcome.current.store
    found = outcome.own_status
    if outcome.queued:
        if file and found.pending:
            log.info(f"{file} was not written, since the jobs have not ended. When they have: {_show(store, file)}")
        elif file:
            _write_table(campaign, store, table_of(outcome.current), file)
        return 0
    table = table_of(outcome.current)
    if file:
        _write_table(campaign, store, table, file)
    print_results(outcome.current, table, arguments.format, at_most=_ROWS_AFTER_A_RUN, status=outcome.status)
    logs = _task_logs(found, _queues(store)) if found.pending else []
    log.info("\n".join([f"{found} The results are in {store.shown}.", *_causes(store, found), *logs]))
    if found.failed:
        log.info("Add retry=true to run the failures again.")
    if found.pending:
        log.info("The same command takes up what is pending.")
    no_gpu = campaign.profiler == AUTO and (outcome.current.live_entries["device"].dropna() == CPU).all()
    return int(bool(found.failed or found.pending or (why_no_best(table) and not no_gpu)))


def _options_of(arguments: Namespace) -> list[str]:
    """Return the options that a corrected command has to repeat, besides --out."""
    options = ["--fresh"] if arguments.fresh else []
    if arguments.output:
        options += ["--output", arguments.output]
    if arguments.format != "table":
        options += ["--format", arguments.format]
    return options


def _write_table(campaign: Campaign, store: Store, table: RankedTable, file: Path) -> None:
    new_folders = [folder for folder in file.absolute().parents if not folder.exists()]
    try:
        export(table.public(), file, table.all_units)
    except (SweeperError, OSError) as error:
        raise SweeperError(
            f"{file} was not written: {error}\nThe results are stored. To try again: {_show(store, file)}"
        ) from None
    exported.note_as_outputs(campaign, store, [file, *new_folders])
    log.info(f"Wrote {file}.")


def _show(store: Store, file: Path) -> str:
    return shlex.join(["sweeper", "show", store.shown, "--output", str(file)])


def _queues(store: Store) -> list[Queue]:
    return [executor.queue(store) for executor in EXECUTORS.values()]


def _points(store: Store, problems: pd.DataFrame) -> pd.DataFrame:
    return problems[[*map(column_of, store.layout.parameters), "status", "pass_name", "message", "launch_id"]]


def _causes(store: Store, found: Status) -> list[str]:
    lines = []
    causes = sorted(
        found.problems.groupby(["status", "message"], dropna=False),
        key=lambda group: (group[0][0] == "invalid", -len(group[1])),
    )
    for (status, message), rows in causes[:_CAUSES]:
        first = rows.iloc[:1].to_dict("records")[0]
        point = describe(
            {name: None if pd.isna(value := first[column_of(name)]) else value for name in store.layout.parameters}
        )
        folder = (
            f" (log: {store.shown}/logs/{first['launch_id']})" if (store.logs / first["launch_id"]).exists() else ""
        )
        others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        lines.append(f"  {status}{' at ' + point if point else ''}{others}: {printable(str(message))}{folder}")
    if len(causes) > _CAUSES:
        lines.append(
            f"  ... and {counted(len(causes) - _CAUSES, 'other cause')}: `sweeper status {store.shown} --format "
            "csv` lists them."
        )
    return lines


def _task_logs(found: Status, queues: list[Queue]) -> list[str]:
    paths = [path for queue in queues for path in queue.logs if found.pending]
    return [f"  A task ended before its points were done. Its log is {path}" for path in paths[:_CAUSES]]


def status(arguments: Namespace) -> int:
    store = Store.open(arguments.directory)
    queues = _queues(store)
    current = open_current(store, [*STATUS_COLUMNS, *map(column_of, store.layout.parameters)])
    found = status_of(current)
    lines = [str(found), *(queue.description for queue in queues if queue.tasks)]
    lines += caveats_of(current, replace(found, pending=0))
    if arguments.format == "json":
        facts = {name: getattr(found, name) for name in ("points", "done", "failed", "invalid", "pending", "stale")}
        facts["differences"] = differences_of(current)
        facts["queued_tasks"] = sum(queue.tasks for queue in queues)
        facts["task_logs"] = [str(path) for queue in queues for path in queue.logs]
        output.print_json({**facts, "problems": output.records(_points(store, found.problems))})
    elif arguments.format == "table":
        print("\n".join([*lines, *_causes(store, found), *_task_logs(found, queues)]))
    else:
        output.print_frame(_points(store, found.problems), arguments.format)
        output.print_notes([*lines, *_task_logs(found, queues)], arguments.format)
    return 0


def cancel(arguments: Namespace) -> int:
    store = Store.open(arguments.directory)
    count = sum(executor.cancel(store) for executor in EXECUTORS.values())
    print(
        f"Cancelled {counted(count, 'task')}. What they stored is kept."
        if count
        else "This campaign has no jobs in the queue."
    )
    return 0
