"""This module presents a history as records, as tables and in sentences."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sweeper.analysis.history.checks import Check
from sweeper.analysis.history.gate import KernelChange
from sweeper.analysis.history.runs import FACTS
from sweeper.analysis.history.series import History
from sweeper.analysis.history.shared_steps import Moment, Step, shared_steps, steps_of, what_else_changed
from sweeper.analysis.history.steps import FEWEST_RUNS
from sweeper.analysis.ranking.statistics import ChangeVerdict
from sweeper.analysis.wording import finite_or_none, joined_with_and, ratio_in_words
from sweeper.errors import counted
from sweeper.frames import without_categories
from sweeper.model import RowKind
from sweeper.profilers.vocabulary.kernel_names import bare_name
from sweeper.text.display import listed, printable

Record = dict[str, Any]

# These keep the sentences few enough to read.
_MOST_LINES = 20  # of steps, of series that are worse, and of points that fail
_MOST_EXAMPLES = 3  # of names in one sentence, and of the verdicts that pass
_MOST_STEPS_SEARCHED = 50  # of the series that share a step, for what else changed there
_COMMIT_CHARACTERS = 10


class Judged(NamedTuple):
    """This is one verdict on the latest run, in the form that JUnit XML is written from."""

    name: str
    verdict: str
    reason: str


def records(history: History) -> list[Record]:
    """Return a record for each series, as `history --format json` prints it."""
    table = history.table
    runs = [{"run_id": run_id, **facts} for run_id, facts in history.runs.to_dict("index").items()]
    checks = {} if history.direction is None else history.checks
    device_by_row = table.frame["device"].astype(object).sort_index().to_numpy()
    device_by_row = np.where(pd.isna(device_by_row), None, device_by_row)

    series_records = []
    for position, rows in enumerate(history.series):
        last_row = rows[-1]
        measured = zip(
            history.run_positions[rows].tolist(), device_by_row[rows], history.values[rows].tolist(), strict=True
        )
        record = {
            "name": table.frame.at[last_row, "name"],
            "device": device_by_row[last_row],
            "metric": history.metric,
            "noise": finite_or_none(history.fits[position].noise),
            "runs": [{**runs[order], "device": device, "value": value} for order, device, value in measured],
            "changes": _step_records(history, position),
            "verdict": checks[position].verdict.value if position in checks else None,
        }
        keys = table.parameter_headings(beside=record)
        parameters = {keys[table.parameters[name]]: value for name, value in table.values(last_row).items()}
        series_records.append(parameters | record)
    return series_records


def _step_records(history: History, position: int) -> list[Record]:
    return [
        {"at": start, "ratio": finite_or_none(step.ratio), "changed": what_else_changed(history, step)}
        for start, step in zip(history.fits[position].steps, steps_of(history, position), strict=True)
    ]


def every_run(history: History) -> pd.DataFrame:
    """Return a row for each run of each series. `step` is the ratio of the levels, at the first run after a step."""
    step_ratios = np.full(len(history.values), np.nan)
    for position in range(len(history.series)):
        for step in steps_of(history, position):
            step_ratios[step.row_after] = step.ratio

    rows = np.concatenate(history.series)
    runs = history.runs.iloc[history.run_positions[rows]]
    columns = {
        "run_id": runs.index,
        **{name: runs[name].to_numpy() for name in FACTS},
        "value": history.values[rows],
        "step": step_ratios[rows],
    }
    return _beside_points(history, rows, columns)


def overview(history: History, *, checked: bool) -> pd.DataFrame:
    """Return a row for each series. If it is `checked`, that has the verdict on the latest run too."""
    first_rows = [rows[0] for rows in history.series]
    last_rows = [rows[-1] for rows in history.series]
    columns: Record = {
        "runs": [len(rows) for rows in history.series],
        "first": history.values[first_rows],
        "latest": history.values[last_rows],
        "noise": [fit.noise for fit in history.fits],
        "steps": [len(fit.steps) for fit in history.fits],
    }
    if checked:
        checks = [history.checks.get(position) for position in range(len(history.series))]
        columns["ratio"] = [check.ratio if check else None for check in checks]
        columns["allowed"] = [check.allowed if check else None for check in checks]
        columns["verdict"] = [check.verdict.value if check else None for check in checks]
    return _beside_points(history, last_rows, columns)


def _beside_points(history: History, rows: Sequence[int] | np.ndarray, columns: Record) -> pd.DataFrame:
    """Return some columns after their rows' parameters. A parameter whose name is taken gets a prefix."""
    points = without_categories(history.table.frame.loc[rows, [*history.table.parameters.values(), "name", "device"]])
    return points.rename(columns=history.table.parameter_headings(beside=columns)).assign(**columns)


def series_name(history: History, row: int, kernel: str | None = None) -> str:
    """Return what a row's series is called: its point, its kernel, and its device if there are several."""
    table = history.table
    row_name = table.frame.at[row, "name"]
    if not kernel and table.kernels.kind[row] != RowKind.PROCESS:
        kernel = bare_name(row_name)
    has_several_devices = len(table.frame["device"].cat.categories) > 1
    device = f"on {table.frame.at[row, 'device']}" if has_several_devices else None
    name = " ".join(filter(None, [table.point(row), kernel, device]))
    return printable(name or row_name)


def _run_name(history: History, row: int) -> str:
    """Return the label of a row's run, or its run_id if it has none."""
    run = history.runs.iloc[history.run_positions[row]]
    return printable(run["label"] or run.name)


def steps_in_words(history: History) -> list[str]:
    """Return the lines that tell the steps, and say of how many series it is too early to tell."""
    short_series_count = sum(len(rows) < FEWEST_RUNS for rows in history.series)
    if not short_series_count:
        return _found_steps_in_words(history)
    needed = f"It takes {FEWEST_RUNS} runs to tell a step from noise"
    if short_series_count == len(history.series):
        return [f"{needed}, and no series has that many yet."]
    left_out = f"{needed}, so this leaves out {short_series_count:,} of the {len(history.series):,} series."
    return [*_found_steps_in_words(history), left_out]


def _found_steps_in_words(history: History) -> list[str]:
    """Return a line for each step, oldest first. One that several series take together is told once."""
    by_moment = shared_steps(history)
    if not by_moment:
        return [f"No step of {history.threshold * 100:g}% or more stands out from the noise."]

    most_shared = sorted(by_moment, key=lambda moment: (len(by_moment[moment]), moment), reverse=True)
    lines = ["These steps stand out from the noise:"]
    for moment in sorted(most_shared[:_MOST_LINES]):
        lines.append(printable(f"  {_step_in_words(history, moment, by_moment[moment])}"))
    if len(most_shared) > _MOST_LINES:
        lines.append(f"  ... and {len(most_shared) - _MOST_LINES:,} others, which --format json lists.")
    return lines


def _step_in_words(history: History, moment: Moment, steps: Sequence[Step]) -> str:
    """Return the sentences that say when some series stepped, how far, and what else changed then."""
    # A straggler's own step is a run early or late, so what changed there is beside the point.
    punctual = [step for step in steps if history.occasion[step.row_after] == moment.occasion] or steps
    when = f"At {_run_name(history, punctual[0].row_after)}"

    subject = listed([series_name(history, step.row_after) for step in steps[: _MOST_EXAMPLES + 1]], _MOST_EXAMPLES)
    if len(steps) > 1:
        subject = f"{len(steps):,} of {len(history.series):,} series ({subject})"
    if history.direction is None:
        movement = "went up" if moment.is_up else "went down"
    else:
        movement = "got better" if moment.is_up == history.direction else "got worse"

    size = _size_in_words([step.ratio for step in steps])
    return f"{when}, {subject} {movement}: {size}. {_circumstances_in_words(history, punctual)}"


def _size_in_words(ratios: Sequence[float]) -> str:
    """Return a clause with the ratios of new levels to old ones. A ratio is NaN where the old level was 0."""
    known = [ratio for ratio in ratios if not math.isnan(ratio)]
    if not known:
        return "the old level was 0"
    typical = ratio_in_words(float(np.median(known)))
    least = ratio_in_words(min(known))
    most = ratio_in_words(max(known))
    if least == most:
        return f"the new level is {typical} the old"
    return f"the new level is typically {typical} the old, and ranges from {least} to {most}"


def _circumstances_in_words(history: History, steps: Sequence[Step]) -> str:
    """Return a sentence that says what else changed where some series stepped."""
    changes = defaultdict(list)
    for step in steps[:_MOST_STEPS_SEARCHED]:
        for fact, old_and_new in what_else_changed(history, step).items():
            changes[fact].append(old_and_new)
    if not changes:
        return "Nothing that is recorded changed there."
    return f"At the same time, {joined_with_and([_change_in_words(fact, changes[fact]) for fact in changes])}."


def _change_in_words(fact: str, changes: Sequence[list[Any]]) -> str:
    """Return a clause with a fact's old and new values in the first series, which says if others differ from it."""
    old, new = changes[0]
    if fact == "commit":
        return f"the code changed (commits {old[:_COMMIT_CHARACTERS]}..{new[:_COMMIT_CHARACTERS]})"
    clause = f"the {'GPU' if fact == 'gpu' else fact} changed from {old} to {new}"
    if any(change != changes[0] for change in changes):
        clause += " (or between other values, in some series)"
    return clause


def verdicts(history: History) -> list[Judged]:
    """Return the verdicts on the latest run: first on the totals of points whose kernels changed, then on series."""
    judged = [_total_judged(history, change) for change in history.kernel_changes]
    for position, check in history.checks.items():
        name = series_name(history, history.series[position][-1])
        judged.append(Judged(name=name, verdict=check.verdict.value, reason=_check_in_words(check)))
    return judged


def _total_judged(history: History, change: KernelChange) -> Judged:
    names = history.table.frame["name"]
    differences = []
    for adjective, rows in (("gone", change.gone), ("new", change.new)):
        if rows:
            differences.append(f"{adjective}: {listed([bare_name(names[row]) for row in rows], _MOST_EXAMPLES)}")
    return Judged(
        name=series_name(history, [*change.gone, *change.new][0], "all kernels"),
        verdict=change.check.verdict.value,
        reason=printable(f"{_check_in_words(change.check)} ({'; '.join(differences)})"),
    )


def _check_in_words(check: Check) -> str:
    if math.isnan(check.allowed):
        return check.reason
    if math.isnan(check.ratio):
        clause = "its usual level is 0"
    else:
        clause = f"it is {ratio_in_words(check.ratio)} its usual level"
    clause += f", and its history allows a change of {check.allowed:.1%}"
    return f"{clause}; {check.reason}" if check.reason else clause


def verdict_in_words(history: History) -> list[str]:
    """Return the lines that end a check: a count of the verdicts, all that fails it, and a few of the others."""
    judged = verdicts(history)
    of_totals = judged[: len(history.kernel_changes)]
    worse = [case for case in judged if case.verdict == ChangeVerdict.WORSE]
    passing_totals = [case for case in of_totals if case.verdict in (ChangeVerdict.BETTER, ChangeVerdict.SAME)]
    undecided = [case for case in judged if case.verdict == ChangeVerdict.UNDECIDED]

    lines = [f"The latest run, {_latest_run_name(history)}: {_counts_in_words(history, judged)}."]
    lines += [f"  not judged: {reason}." for reason in history.unjudged]
    for case in [*worse[:_MOST_LINES], *passing_totals[:_MOST_EXAMPLES], *undecided[:_MOST_EXAMPLES]]:
        lines.append(f"  {case.verdict}: {case.name}: {case.reason}.")
    frame = history.table.frame
    for row in history.failing[:_MOST_LINES]:
        lines.append(printable(f"  {frame.at[row, 'status']}: {history.table.point(row)}: {frame.at[row, 'message']}"))
    return lines


def _latest_run_name(history: History) -> str:
    latest = history.latest.run
    if latest.config:
        return printable(latest.label or latest.run_id)
    return _run_name(history, int(history.run_positions.argmax()))  # an import may have made several runs


def _counts_in_words(history: History, judged: Sequence[Judged]) -> str:
    counts = Counter(case.verdict for case in judged)
    worst_first = (ChangeVerdict.WORSE, ChangeVerdict.BETTER, ChangeVerdict.SAME, ChangeVerdict.UNDECIDED)
    parts = [f"{counts[verdict]:,} {verdict}" for verdict in worst_first]
    if history.failing:
        parts.append(f"{counted(len(history.failing), 'point')} that no longer worked")
    return ", ".join(parts)
