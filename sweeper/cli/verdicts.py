"""compare and history."""

import logging
import re
from argparse import Namespace

import pandas as pd

from sweeper.analysis import compare as comparing
from sweeper.analysis import versions
from sweeper.analysis.history import telling
from sweeper.analysis.history.series import History, history_of
from sweeper.cli import output
from sweeper.cli.junit import print_junit
from sweeper.errors import SweeperError
from sweeper.text.display import describe, shorten

log = logging.getLogger("sweeper")

_IN_A_COMMENT = 50  # rows of Markdown; GitHub takes 65,536 characters
_LISTED_RUNS = 10


def _fraction(text: str) -> float:
    """5% and 0.05 are the same, and so is 5: no one means a threshold of 500%."""
    if not (match := re.fullmatch(r"([0-9]*\.?[0-9]+) ?(%?)", text)):
        raise SweeperError(f"--threshold '{text}' is not a size such as 2% or 0.02.")
    return float(match[1]) / (100 if match[2] or float(match[1]) >= 1 else 1)


def _print_for_people(frame: pd.DataFrame, form: str, units: dict[str, str], alike: list[str]) -> list[str]:
    """Returns notes on the table."""
    notes = []
    if form == "markdown" and len(frame) > _IN_A_COMMENT:
        notes.append(f"These are {_IN_A_COMMENT} of {len(frame):,} rows: those that changed come first.")
        calm = frame["verdict"].map({"worse": 0, "better": 1}) if "verdict" in frame else -frame["steps"]
        frame = frame.loc[calm.sort_values(kind="stable").index[:_IN_A_COMMENT]]
    if "name" in frame:
        frame = frame.assign(name=frame["name"].map(shorten(frame["name"].unique(), 40)))
    frame = frame.dropna(axis=1, how="all")
    output.print_frame(frame, form, units, [name for name in alike if name in frame])
    return notes


def _compared_cases(found: comparing.Comparison) -> list[tuple[str, str, str]]:
    cases, labels = [], list(found.frame)[: list(found.frame).index(f"{found.metric}_a")]
    for row in output.records(found.frame):
        message = f"B / A is {row['ratio']:.4g}" if row["ratio"] else "there is no ratio"
        if row["ratio_low"]:
            message += f", between {row['ratio_low']:.4g} and {row['ratio_high']:.4g}"
        cases.append((describe({name: row[name] for name in labels}), row["verdict"], message))
    return [*cases, *((point, "failed", why) for point, why in found.failures)]


def compare(arguments: Namespace) -> int:
    labels = (arguments.a, arguments.b) if arguments.b else versions.default_versions(arguments.a)
    a, b = map(versions.open_version, labels)
    found, form = (
        comparing.compare(a, b, arguments.metric, _fraction(arguments.threshold), arguments.better),
        arguments.format,
    )
    for warning in found.warnings:
        log.warning(warning)
    notes = [f"A is {labels[0]}, and B is {labels[1]}.", *found.summary]
    if form == "junit":
        print_junit("sweeper.compare", _compared_cases(found))
    elif form in ("csv", "json"):
        output.print_frame(found.frame, form)
    else:
        units = {f"{found.metric}_{which}": found.unit for which in "ab"}
        ratios = dict.fromkeys(("ratio", "ratio_low", "ratio_high"), "")
        notes += _print_for_people(found.frame, form, units | ratios, list(units))
    output.print_notes([*notes, *(found.warnings if form == "markdown" else [])], form)
    return int(found.regressed)


def _checked_cases(found: History) -> list[tuple[str, str, str]]:
    failures = [(found.table.point(row), "failed", str(found.table.frame.at[row, "message"])) for row in found.failing]
    gaps = [("the whole run", "failed", f"not judged: {reason}") for reason in found.unjudged]
    return [*telling.verdicts(found), *failures, *gaps]


def _print_history(found: History, form: str, *, checked: bool) -> list[str]:
    """The runs, with their values if there is one series; and then each series."""
    is_single = len(found.series) == 1
    runs = telling.every_run(found) if is_single else found.invoked.iloc[sorted(set(found.order))]
    runs = runs.loc[:, "run_id":] if is_single else runs.rename_axis("run_id").reset_index()
    commits = runs["commit"].map(lambda commit: commit[:10], na_action="ignore").astype(object)
    shown = runs.assign(commit=commits.mask(runs["dirty"].notna() & commits.notna(), commits.astype(str) + "+"))
    shown = shown.drop(columns=["dirty", "gpu", "host"])[-_IN_A_COMMENT if is_single else -_LISTED_RUNS :]
    output.print_lines(
        [f"The last {len(shown)} of {len(runs):,} runs:" if len(shown) < len(runs) else "Runs:", ""], form
    )
    _print_for_people(shown, form, {"value": found.unit, "step": ""}, [])
    what = f"total {found.metric}" if found.in_total else found.metric
    if found.direction is not None:
        what += f", where {'higher' if found.direction else 'lower'} is better"
    output.print_lines(["", f"{what}:", ""], form)
    units = {"first": found.unit, "latest": found.unit, "noise": "ratio", "ratio": "", "allowed": "ratio"}
    return _print_for_people(telling.overview(found, checked=checked), form, units, ["first", "latest"])


def history(arguments: Namespace) -> int:
    threshold, form = _fraction(arguments.threshold), arguments.format
    choice = arguments.where or [], arguments.kernel
    found = history_of(
        arguments.directories, arguments.metric, threshold, *choice, better=arguments.better, label=arguments.label
    )
    notes = [
        *found.notes,
        *telling.steps_in_words(found),
        *(telling.verdict_in_words(found) if arguments.check else ()),
    ]
    if form == "junit":
        print_junit("sweeper.history", _checked_cases(found))
    elif form == "json":
        output.print_json(telling.records(found))
    elif form == "csv":
        output.print_frame(telling.every_run(found), form)
    else:
        notes = [*_print_history(found, form, checked=arguments.check), *notes]
    output.print_notes(notes, form)
    return int(arguments.check and found.regressed)
