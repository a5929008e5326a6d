"""This module prints the answer of `sweeper history`."""

import pandas as pd

from sweeper.analysis.history import presentation, story, verdicts
from sweeper.analysis.history.names import point_name
from sweeper.analysis.history.series import History
from sweeper.cli.output_format import Format
from sweeper.cli.printing.frames import print_frame, print_json
from sweeper.cli.printing.sentences import print_lines, print_notes
from sweeper.cli.printing.verdict_table import MAX_ROWS_IN_A_COMMENT, print_verdict_table
from sweeper.formats.junit import JunitCase, junit_xml
from sweeper.model import Status

_MAX_RUNS_WITHOUT_VALUES = 10  # by judgement, a longer list would only push the series off the screen
_COMMIT_CHARACTERS = 10


def print_history(history: History, output_format: Format, *, checked: bool) -> None:
    """Print a history and where it changed. If it is `checked`, add the verdict on its latest run."""
    if checked:
        history.require_direction()
    notes = []
    if output_format is Format.JUNIT:
        print(junit_xml("sweeper.history", _junit_cases(history)))
    elif output_format is Format.JSON:
        print_json(presentation.records(history))
    elif output_format is Format.CSV:
        print_frame(presentation.every_run(history), output_format)
    else:
        _print_runs(history, output_format)
        notes += _print_series(history, output_format, checked=checked)

    notes += history.notes
    notes += story.story_of(history, checked=checked)
    if checked:
        notes += verdicts.verdict_in_words(history)
    print_notes(notes, output_format)


def _junit_cases(history: History) -> list[JunitCase]:
    """Return a case for each series, for each point that now fails, and for each reason that the run is unjudged."""
    cases = []
    for judged in verdicts.verdicts(history):
        cases.append(JunitCase(name=judged.name, verdict=judged.verdict, message=judged.reason))
    for row in history.failing:
        message = str(history.table.frame.at[row, "message"])
        cases.append(JunitCase(name=point_name(history, row), verdict=Status.FAILED, message=message))
    for reason in history.unjudged:
        cases.append(JunitCase(name="the whole run", verdict=Status.FAILED, message=f"not judged: {reason}"))
    return cases


def _print_runs(history: History, output_format: Format) -> None:
    """Print the latest runs, with their values if there is only one series."""
    if len(history.series) == 1:
        runs = presentation.every_run(history).loc[:, "run_id":]
        max_runs = MAX_ROWS_IN_A_COMMENT
    else:
        runs = history.runs.iloc[sorted(set(history.run_positions))].rename_axis("run_id").reset_index()
        max_runs = _MAX_RUNS_WITHOUT_VALUES
    has_hosts = any(run.host for store in history.stores for run in store.runs)
    unshown = ["dirty", "gpu"] if has_hosts else ["dirty", "gpu", "host"]
    latest = runs.assign(commit=_short_commits(runs)).drop(columns=unshown).tail(max_runs)

    title = f"The last {len(latest)} of {len(runs):,} runs:" if len(latest) < len(runs) else "Runs:"
    print_lines([title, ""], output_format)
    print_verdict_table(
        latest, output_format, {"value": history.unit, "again": history.unit, "step": ""}, alike=["value", "again"]
    )


def _short_commits(runs: pd.DataFrame) -> pd.Series:
    """Return the start of each run's commit, with a + if it had changes that were not committed."""
    commits = runs["commit"].map(lambda commit: commit[:_COMMIT_CHARACTERS], na_action="ignore").astype(object)
    has_changes = runs["dirty"].notna() & commits.notna()
    return commits.mask(has_changes, commits.astype(str) + "+")


def _print_series(history: History, output_format: Format, *, checked: bool) -> list[str]:
    """Print a row for each series, and return notes on that table."""
    title = f"total {history.metric}" if history.in_total else history.metric
    if history.direction is not None:
        title += f", where {'higher' if history.direction else 'lower'} is better"
    print_lines(["", f"{title}:", ""], output_format)

    units = {"first": history.unit, "latest": history.unit, "again": history.unit, "noise": "ratio"}
    if checked:
        units |= {"ratio": "", "allowed": "ratio"}
    overview = presentation.overview(history, checked=checked)
    changes = "verdict" if checked else "steps"
    return print_verdict_table(overview, output_format, units, alike=["first", "latest", "again"], changes=changes)
