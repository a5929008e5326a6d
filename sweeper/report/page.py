"""This module fills the page's template with a store's answer, data and provenance."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

from sweeper.analysis.flags import row_flags
from sweeper.analysis.ranking import baseline
from sweeper.analysis.ranking.best_points import Best, best_points, front_in_words, unanswered, why_no_best
from sweeper.analysis.ranking.loose_ends import loose_ends
from sweeper.analysis.table.caveats import caveats_of
from sweeper.analysis.table.pivot import table_of
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.analysis.why import sentences
from sweeper.analysis.why.findings import findings
from sweeper.analysis.why.kernels import Kernels
from sweeper.config.secrets import Secrets
from sweeper.errors import counted
from sweeper.model import IMPORTED, NO_PROFILER, Status
from sweeper.report.answers import answers
from sweeper.report.data import chart_data
from sweeper.report.failures import causes_of_failure, failures
from sweeper.report.history import history_data
from sweeper.report.provenance import provenance
from sweeper.report.single_calls import calls_data
from sweeper.store import old_secrets
from sweeper.store.counted_rows import Current, open_current
from sweeper.store.folder import Store
from sweeper.store.host_devices import is_cpu
from sweeper.store.status import completion_of
from sweeper.text.display import listed
from sweeper.version import __version__

_HERE = Path(__file__).parent
# These keep the page short enough to read.
_MOST_ANSWERS = 12
_MOST_STALE_POINTS = 20
_MOST_CAUSES = 50
# The scripts share one scope. Each may use the constants of those before it, and the last draws the page.
_SCRIPTS = (
    "data",
    "elements",
    "charts",
    "markers",
    "lines",
    "figure",
    "problems",
    "space",
    "importance",
    "speedup",
    "front",
    "occupancy",
    "roofline",
    "why",
    "history",
    "time",
    "timeline",
    "zoom",
    "extremes",
    "calls",
    "tokens",
    "condition",
    "filter",
    "table",
    "paper",
    "start",
)


@dataclass(frozen=True, repr=False)
class InlineReport:
    """A notebook displays this as the report, in a frame of its own."""

    html: str

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{escape(self.html)}" style="width: 100%; height: 800px; border: 0"></iframe>'


def page(store: Store, objective: str | None = None) -> str:
    """Return a store's report as HTML that needs no other file. `objective` says which time `duration` means."""
    current = open_current(store).with_time_as(objective)
    status = completion_of(current)
    secrets = old_secrets.secrets_in(store.runs)
    table = _with_secrets_hidden(table_of(current, current.live_rows), secrets)
    bests = best_points(table)
    kernels = Kernels(current, table)
    causes = causes_of_failure(table)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template("page.html").render(
        name=current.run.name,
        subtitle=_subtitle(current, table, status.pending),
        on_host=bool(is_cpu(table.frame["device"]).any()),
        caveats=[*caveats_of(current, status), *loose_ends(current, table), *_stale_points_in_words(current)],
        answers=answers(kernels, bests[:_MOST_ANSWERS]),
        more_answers=_problems_without_a_card(table, bests[:_MOST_ANSWERS]),
        unanswered=[*unanswered(table), *filter(None, [why_no_best(table)])],
        front=front_in_words(table),
        speedups=baseline.in_words(table),
        effects=sentences.effect_lines(kernels, bests[-1].row) if bests else [],
        effects_at=table.point_on_device(bests[-1].row) if bests else "",
        findings=[*findings(kernels, bests), *row_flags.advice(table)],
        failures=failures(store, current.live_rows, table, causes[:_MOST_CAUSES], secrets),
        rarer_causes=[len(points) for points in causes[_MOST_CAUSES:]],
        provenance=provenance(store, current.run),
        version=__version__,
        data=_data_as_json(kernels, bests),
        style=(_HERE / "page.css").read_text(encoding="utf-8"),
        scripts=[get_plotlyjs(), *map(_script, _SCRIPTS)],
    )


def _problems_without_a_card(table: RankedTable, with_cards: Sequence[Best]) -> int:
    """Return how many problems have a winner that no card at the top of the page names."""
    answered = set(table.problem_by_row[table.leads])
    return len(answered - {table.problem_by_row[best.row] for best in with_cards})


def _script(name: str) -> str:
    return (_HERE / "scripts" / f"{name}.js").read_text(encoding="utf-8")


def _with_secrets_hidden(table: RankedTable, secrets: Secrets) -> RankedTable:
    if not secrets.values:
        return table
    messages = table.frame["message"].map(secrets.hide, na_action="ignore")
    return replace(table, frame=table.frame.assign(message=messages))


def _data_as_json(kernels: Kernels, bests: Sequence[Best]) -> str:
    """Return all that the scripts draw, in a form that is safe within a script element."""
    current = kernels.current
    data = chart_data(kernels, bests)
    data["history"] = history_data(current.store)
    data["calls"] = calls_data(current, kernels.table)
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    return text.replace("<", "\\u003c")  # so that no value can end the element


def _subtitle(current: Current, table: RankedTable, pending: int) -> list[str]:
    """Return the phrases under the title: how many points there are, how they ended, and what measured them."""
    points_by_status = table.frame.drop_duplicates("point_id")["status"].value_counts()
    phrases = [counted(int(points_by_status.sum()), "point")]
    phrases += [f"{count:,} {status}" for status, count in points_by_status.items() if status != Status.OK]
    if current.run.budget:
        phrases.append(f"chosen by a search of at most {counted(current.run.budget, 'point')}")
    if pending:
        phrases.append(f"unfinished: {pending:,} pending")

    stored_rows = current.live_rows
    for column in ("device", "profiler", "arch"):
        phrases += [name for name in stored_rows[column].dropna().unique() if name != NO_PROFILER]
    if (stored_rows["revision"] == IMPORTED).any():
        phrases.append("imported from logs")
    return phrases


def _stale_points_in_words(current: Current) -> list[str]:
    """Return a sentence that names the stale points, if there are any. On the page, only the history has them."""
    stale = current.entries[current.entries["stale"]].drop_duplicates("point_id")
    if stale.empty:
        return []
    table = table_of(current.only(stale[:_MOST_STALE_POINTS]))
    names = [table.point(row, list(table.parameters)) for row in table.first_rows]
    return [f"Stale, and so only in the history: {listed(names, _MOST_STALE_POINTS, count=len(stale))}."]
