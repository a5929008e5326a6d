"""calls."""

import logging
from argparse import Namespace
from pathlib import Path

from sweeper.analysis.listed_calls import beside_parameters, calls_at
from sweeper.cli import output
from sweeper.cli.export import export
from sweeper.cli.perfetto import write_trace
from sweeper.errors import SweeperError
from sweeper.profilers.timeline import CAP, CAPPED
from sweeper.store.folder import Store
from sweeper.text.display import shorten

log = logging.getLogger("sweeper")

_FOR_PEOPLE = 1000  # rows
_UNITS = {"start": "s", "duration": "s"}


def calls(arguments: Namespace) -> int:
    path = Path(arguments.output) if arguments.output else None
    if path and path.suffix.lower() not in (".json", ".csv", ".xlsx", ".parquet"):
        raise SweeperError(f"--output '{path}' must end in .json for Perfetto, or in .csv, .xlsx or .parquet.")
    table, found = calls_at(Store.open(arguments.directory), arguments.points, arguments.repeat)
    for row in (row for row in found if CAPPED in str(table.frame.at[row, "flags"])):
        log.warning(
            f"{table.point(row) or 'It'} made more calls than are kept, which is at most {CAP:,}. These are the first."
        )
    if path and path.suffix.lower() == ".json":
        devices = table.frame.loc[list(found), "device"]
        titles = {row: table.point(row) + (f" on {on}" if devices.nunique() > 1 else "") for row, on in devices.items()}
        write_trace(path, {titles[row]: own[own["repeat"] == own["repeat"].min()] for row, own in found.items()})
        log.info(f"Wrote {path}. Open it in Perfetto.")
    elif path:
        export(beside_parameters(table, found), path, _UNITS)
        log.info(f"Wrote {path}.")
    elif arguments.format in ("csv", "json"):
        output.print_frame(beside_parameters(table, found), arguments.format)
    else:
        frame = beside_parameters(table, {row: own[: _FOR_PEOPLE // len(found)] for row, own in found.items()})
        constant = [name for name in (*list(frame)[: len(table.parameters)], "repeat") if frame[name].nunique() < 2]
        frame = frame.assign(name=frame["name"].map(shorten(frame["name"].unique(), 40)))
        output.print_lines([f"At {'; '.join(map(table.point, found))}:", ""], arguments.format)
        output.print_frame(frame.drop(columns=constant).dropna(axis=1, how="all"), arguments.format, _UNITS)
        if len(frame) < (count := sum(map(len, found.values()))):
            output.print_notes(
                [f"These are {len(frame):,} of {count:,}. Use --format csv, or --output."], arguments.format
            )
    return 0
