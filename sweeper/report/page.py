"""Gathers a store's answer, data and provenance, and fills the page's template."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Any

import jinja2
from plotly.offline import get_plotlyjs

from sweeper.analysis import baseline, flags
from sweeper.analysis.caveats import caveats_of
from sweeper.analysis.pivot import table_of
from sweeper.analysis.printed import launches_of
from sweeper.analysis.ranking import (
    Best,
    best_points,
    front_in_words,
    heading_of,
    unanswered,
    why_no_best,
)
from sweeper.analysis.table import RankedTable
from sweeper.analysis.why import words
from sweeper.analysis.why.findings import findings
from sweeper.analysis.why.kernels import Kernels
from sweeper.config.yaml_file import dump_yaml
from sweeper.errors import counted
from sweeper.model import CPU, IMPORTED, NO_PROFILER
from sweeper.report.calls import calls_data
from sweeper.report.data import chart_data
from sweeper.report.failures import failures
from sweeper.report.history import history_data
from sweeper.store import old_secrets
from sweeper.store.current import Current, open_current
from sweeper.store.folder import Store
from sweeper.store.runs import Json, Node, Run
from sweeper.store.status import Status, status_of
from sweeper.text.display import listed, quantity
from sweeper.version import __version__

_HERE = Path(__file__).parent
_ANSWERS, _RUNS = 12, 20
_STALE_POINTS = 20  # that are named
_SCRIPTS = ("data", "space", "speedup", "front", "why", "history", "kernels", "time", "calls", "condition", "table")


def _command(launch: Json | None) -> str | None:
    if not launch:
        return None
    variables = [
        f"{name}={shlex.quote(value)}" for name, value in launch["env"].items() if (name, value) != ("LC_ALL", "C")
    ]
    stdin = ["<", shlex.quote(launch["stdin"])] if launch["stdin"] else []
    return " ".join(["cd", shlex.quote(launch["cwd"]), "&&", *variables, shlex.join(launch["bare"]), *stdin])


def _why(kernels: Kernels, best: Best) -> str:
    """Why it beats the median point; or, if it has no rival, what holds it back."""
    table = kernels.table
    if best.is_one_of_two or not kernels.of_point(best.row):  # of two winners, neither is known to win
        return ""
    is_rival = table.leads & (table.problem_by_row == table.problem_by_row[best.row])
    median = table.frame.index[is_rival & (table.rank_by_row == best.rivals // 2 + 1)]
    lines = words.of_two(kernels, best.row, median[0]) if best.rivals > 1 else words.of_point(kernels, best.row)[2:]
    return "\n".join(lines)


def _answer(kernels: Kernels, best: Best, command: Json | None) -> dict[str, Any]:
    table = kernels.table
    free = [name for name in table.parameters if name not in table.goal.per]
    return {
        "heading": heading_of(table, best),
        "point": table.point(best.row, free),
        "what": best.measure,
        "value": quantity(best.value, table.units.get(table.objective, "")),
        "gain": f"{best.gain:.3g}" if best.gain >= 1.005 else None,
        "rivals": best.rivals,
        "repeats": best.repeats,
        "why": _why(kernels, best),
        "twins": best.twins,
        "ties": [table.point(row) for row in best.ties],
        "command": _command(command),
    }


def _facts(record: Run | Node) -> dict[str, str]:
    machine = record.machine

    def joined(values: dict[str, Any] | None) -> str:
        return "\n".join(f"{name}: {value}" for name, value in list((values or {}).items())[:30] if value is not None)

    facts = {
        "Label": record.label if isinstance(record, Run) else "",
        "Imported": counted(len(record.imported), "file") if isinstance(record, Run) and record.imported else "",
        "Host": " / ".join(filter(None, (machine.get(key) for key in ("host", "system", "cpu")))),
        "GPUs": "\n".join(
            ", ".join(f"{key} {value}" for key, value in gpu.items() if value is not None)
            for gpu in machine.get("gpus", [])
        ),
        "Driver": machine.get("driver"),
        **{
            key.capitalize(): joined(machine.get(key))
            for key in ("compilers", "profilers", "modes", "git", "files", "environment", "scheduler")
        },
        "sweeper": record.sweeper,
    }
    return {name: text for name, text in facts.items() if text}


def _subtitle(current: Current, status: Status, table: RankedTable) -> list[str]:
    rows = current.live_rows
    statuses = table.frame.drop_duplicates("point_id")["status"].value_counts()
    parts = [
        counted(int(statuses.sum()), "point"),
        *(f"{count:,} {name}" for name, count in statuses.items() if name != "ok"),
    ]
    if current.run.budget:
        parts.append(f"chosen by a search with a budget of {current.run.budget:,}")
    if status.pending:
        parts.append(f"unfinished: {status.pending:,} pending")
    used = (value for column in ("device", "profiler", "arch") for value in rows[column].dropna().unique())
    parts += [value for value in used if value != NO_PROFILER]
    return [*parts, "imported from logs"] if (rows["revision"] == IMPORTED).any() else parts


def _stale_points(current: Current) -> list[str]:
    """Return a sentence that names them. Of the page, only the history has them."""
    stale = current.entries[current.entries["stale"]].drop_duplicates("point_id")[: _STALE_POINTS + 1]
    if stale.empty:
        return []
    table = table_of(current.only(stale))
    names = [table.point(row, list(table.parameters)) for row in table.first_rows]
    return [f"Stale, and so only in the history: {listed(names, _STALE_POINTS)}."]


def _commands(current: Current, table: RankedTable, bests: Sequence[Best]) -> list[Json | None]:
    """Return, for each winner, the command of a launch that counts."""
    by_best = [launches_of(current.live_rows, table.frame.loc[best.row]) for best in bests]
    launch_ids = [launches["launch_id"].iloc[0] if len(launches) else "" for launches in by_best]
    # Format 1 has no command under the id that it gave a launch which was read again.
    entries = current.stored.entries
    for number, launches in enumerate(by_best):
        if len(launches):
            same = entries[
                (entries["point_id"] == launches["point_id"].iloc[0])
                & (entries["started"] == launches["started"].iloc[0])
            ]
            launch_ids[number] = same.sort_values("order")["launch_id"].iloc[0]
    commands = current.store.commands(list(filter(None, launch_ids)))
    runs = current.stored.run_by_id
    chosen = [commands.get(launch_id) for launch_id in launch_ids]
    return [command and old_secrets.command_to_show(command, runs.get(command["run_id"])) for command in chosen]


def page(store: Store, objective: str | None = None) -> str:
    current = open_current(store).with_time_as(objective)
    status = status_of(current)
    rows = current.live_rows
    table = table_of(current, rows)
    secrets = old_secrets.secrets_in(store.runs)
    if secrets.values:
        table = replace(
            table, frame=table.frame.assign(message=table.frame["message"].map(secrets.hide, na_action="ignore"))
        )
    bests = best_points(table)
    kernels = Kernels(current, table)
    commands = _commands(current, table, bests[:_ANSWERS])
    config = old_secrets.config_to_show(current.run)
    records: list[Run | Node] = [*store.runs, *store.nodes()]
    records.sort(key=lambda record: record.run_id, reverse=True)
    data = json.dumps(
        chart_data(kernels, bests) | {"history": history_data(store), "calls": calls_data(store, rows, table, bests)},
        separators=(",", ":"),
        allow_nan=False,
    )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template("page.html").render(
        name=current.run.name,
        subtitle=_subtitle(current, status, table),
        caveats=[*caveats_of(current, status), *_stale_points(current)],
        answers=[_answer(kernels, best, command) for best, command in zip(bests, commands, strict=False)],
        unanswered=[*unanswered(table), *filter(None, [why_no_best(table)])],
        front=front_in_words(table),
        speedups=baseline.in_words(table),
        effects=words.of_parameters(kernels, bests[-1].row)[2:] if bests else [],
        effects_at=table.point(bests[-1].row) if bests else "",
        more_answers=len(bests) > _ANSWERS,
        on_host=bool((table.frame["device"] == CPU).any()),
        findings=[*findings(kernels, bests), *flags.advice(table)],
        failures=failures(store, rows, table, secrets),
        records=[(record.run_id, _facts(record)) for record in records[:_RUNS]],
        more_records=max(0, len(records) - _RUNS),
        config=config
        and dump_yaml({key: value for key, value in config.items() if key != "points" or len(value) <= 100}),
        version=__version__,
        data=data.replace("<", "\\u003c"),  # so that no value can end its script element
        style=(_HERE / "page.css").read_text(encoding="utf-8"),
        scripts=[
            get_plotlyjs(),
            *((_HERE / f"{name}.js").read_text(encoding="utf-8") for name in _SCRIPTS),
        ],
    )


@dataclass(frozen=True, repr=False)
class InlineReport:
    html: str

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self.html)}" style="width: 100%; height: 800px; border: 0"></iframe>'
