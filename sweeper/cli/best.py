"""best."""

import logging
import shlex
from argparse import Namespace

import pandas as pd
import pyarrow as pa

from sweeper.analysis.winners import Winners, winners_of
from sweeper.cli import output
from sweeper.cli.header import header, identifiers
from sweeper.model import as_text
from sweeper.store.current import open_current
from sweeper.store.folder import Store

log = logging.getLogger("sweeper")


def _variables(winners: Winners, name: str | None) -> list[str]:
    """Several winners are numbered from 1."""
    (prefix,), several = identifiers([name or "best"]), len(winners.records) > 1
    lines = [f"{prefix.upper()}_COUNT={len(winners.records)}"] if several else []
    for number, record in enumerate(winners.records, 1):
        start = f"{prefix}_{number}" if several else prefix
        for key, value in zip(identifiers(record), record.values(), strict=True):
            lines.append(f"{start}_{key}".upper() + f"={shlex.quote('' if value is None else as_text(value))}")
    return lines


def best(arguments: Namespace) -> int:
    current = open_current(Store.open(arguments.directory)).with_time_as(arguments.objective)
    winners = winners_of(current, arguments.where or [])
    form = arguments.format
    for warning in winners.warnings:
        log.warning(warning)
    if form == "header":
        print(header(winners, arguments.name))
    elif form == "env":
        print("\n".join(_variables(winners, arguments.name)))
    elif form == "json":
        output.print_json(winners.records)
    else:
        frame = pa.Table.from_pylist(winners.records).to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
        output.print_frame(frame, form, winners.units)
    return 0
