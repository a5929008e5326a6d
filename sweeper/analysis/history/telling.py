"""A history as records, as a table, and in words."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sweeper.analysis.history.measurements import FACTS
from sweeper.analysis.history.series import History
from sweeper.analysis.history.steps import Check
from sweeper.errors import counted
from sweeper.frames import without_categories
from sweeper.profilers.names import bare_name
from sweeper.text.display import listed, printable

Record = dict[str, Any]
_TOLD = 20  # steps in words, and series that a check names


def _known(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _ratio(history: History, at: int, step: int) -> float:
    before, after = history.fits[at].levels[step : step + 2]
    return after / before if before else math.nan


def subject(history: History, row: int, name: str | None = None) -> str:
    table, frame = history.table, history.table.frame
    name = name or (bare_name(frame.at[row, "name"]) if table.kernels.kind[row] != "process" else "")
    device = f"on {frame.at[row, 'device']}" if len(frame["device"].cat.categories) > 1 else ""
    return printable(" ".join(filter(None, [table.point(row), name, device])) or frame.at[row, "name"])


def run_name(history: History, row: int) -> str:
    run = history.invoked.iloc[history.order[row]]
    return printable(run["label"] or run.name)


def what_changed(history: History, before: int, after: int) -> dict[str, list[Any]]:
    """Between two rows of a series."""

    def facts(row: int) -> Record:
        own = {name: history.table.frame.at[row, name] for name in ("device", "profiler")}
        found = {**history.invoked.iloc[history.order[row]], **own, "registers": history.registers[row]}
        found |= history.warm_ups[history.sound.at[row, "run"]]
        return {name: int(v) if name == "registers" else v for name, v in found.items() if pd.notna(v)}

    old, new = facts(before), facts(after)
    return {k: [old[k], new[k]] for k in old if k in new and old[k] != new[k] and k not in ("label", "dirty")}


def records(history: History) -> list[Record]:
    invoked = [{"run_id": run_id, **facts} for run_id, facts in history.invoked.to_dict("index").items()]
    frame, found = history.table.frame, []
    checks = {} if history.direction is None else history.checks
    devices = frame["device"].astype(object).sort_index().to_numpy()
    devices = np.where(pd.isna(devices), None, devices)
    for at, (rows, fit) in enumerate(zip(history.series, history.fits, strict=True)):
        runs = zip(history.order[rows].tolist(), devices[rows], history.values[rows].tolist(), strict=True)
        record = {"name": frame.at[rows[-1], "name"], "device": devices[rows[-1]], "metric": history.metric}
        record["noise"] = _known(fit.noise)
        record["runs"] = [{**invoked[order], "device": device, "value": value} for order, device, value in runs]
        record["changes"] = [
            {
                "at": step,
                "ratio": _known(_ratio(history, at, n)),
                "changed": what_changed(history, rows[step - 1], rows[step]),
            }
            for n, step in enumerate(fit.steps)
        ]
        record["verdict"] = checks[at].verdict if at in checks else None
        values, columns = history.table.values(rows[-1]), history.table.parameters
        found.append({f"param_{k}" if k in record else columns[k]: value for k, value in values.items()} | record)
    return found


def _beside_points(history: History, rows: Sequence[int] | np.ndarray, columns: Record) -> pd.DataFrame:
    points = without_categories(history.table.frame.loc[rows, [*history.table.parameters.values(), "name", "device"]])
    return points.rename(columns={name: f"param_{name}" for name in columns}).assign(**columns)


def every_run(history: History) -> pd.DataFrame:
    """A row for each run of each series. `step` is the ratio of the levels, at the first run after one."""
    rows, step = np.concatenate(history.series), np.full(len(history.values), np.nan)
    for at, fit in enumerate(history.fits):
        step[history.series[at][fit.steps]] = [_ratio(history, at, n) for n in range(len(fit.steps))]
    invoked = history.invoked.iloc[history.order[rows]]
    facts = {"run_id": invoked.index, **{name: invoked[name].to_numpy() for name in FACTS}}
    return _beside_points(history, rows, {**facts, "value": history.values[rows], "step": step[rows]})


def overview(history: History, *, checked: bool) -> pd.DataFrame:
    """A row for each series."""
    first, last = ([rows[end] for rows in history.series] for end in (0, -1))
    columns = {"runs": list(map(len, history.series)), "first": history.values[first], "latest": history.values[last]}
    columns |= {"noise": [fit.noise for fit in history.fits], "steps": [len(fit.steps) for fit in history.fits]}
    if checked:
        checks = [history.checks.get(at) for at in range(len(history.series))]
        columns |= {name: [each and getattr(each, name) for each in checks] for name in ("ratio", "allowed", "verdict")}
    return _beside_points(history, last, columns)


def _change_in_words(name: str, pairs: Sequence[list[Any]]) -> str:
    old, new = pairs[0]
    if name == "commit":
        return f"commits {old[:10]}..{new[:10]}"
    others = ", among others" if any(pair != pairs[0] for pair in pairs) else ""
    return f"{'GPU' if name == 'gpu' else name} {old} to {new}{others}"


def steps_in_words(history: History) -> list[str]:
    """A step that several series take together is told once. Noise may put a series' own a run to either side."""
    taken: dict[tuple[int, bool], list[tuple[int, int]]] = defaultdict(list)
    for at, fit in enumerate(history.fits):
        for n, step in enumerate(fit.steps):
            taken[history.occasion[history.series[at][step]], fit.levels[n + 1] > fit.levels[n]].append((at, n))
    for key in sorted(taken, key=lambda key: len(taken[key])):
        for at, n in list(taken[key]):
            step = history.fits[at].steps[n]
            near = [(occasion, key[1]) for occasion in history.occasion[history.series[at][step - 1 : step + 2]]]
            if len(taken.get(most := max(near, key=lambda k: len(taken.get(k, ()))), ())) > 2 * len(taken[key]):
                taken[key].remove((at, n))
                taken[most].append((at, n))
    told = sorted((key for key in taken if taken[key]), key=lambda key: (len(taken[key]), key))[::-1]
    lines = [_step_in_words(history, *key, taken[key]) for key in sorted(told[:_TOLD])]
    if len(told) > _TOLD:
        lines.append(f"  ... and {len(told) - _TOLD:,} others, which --format json lists.")
    return (
        ["Steps:", *lines] if lines else [f"No step of {history.threshold * 100:g}% or more stands out from the noise."]
    )


def _way(history: History, *, is_up: bool) -> str:
    if history.direction is None:
        return "up" if is_up else "down"
    return "better" if is_up == history.direction else "worse"


def _step_in_words(history: History, occasion: int, is_up: bool, members: Sequence[tuple[int, int]]) -> str:
    edges = [history.series[at][history.fits[at].steps[n] - 1 :][:2] for at, n in members]
    exact = [edge for edge in edges if history.occasion[edge[1]] == occasion] or edges
    changes = defaultdict(list)
    for before, after in exact[:50]:
        for name, pair in what_changed(history, before, after).items():
            changes[name].append(pair)
    ratios = [_ratio(history, at, n) for at, n in members]
    size = f"{np.median(ratios):.3g}x" + (f" (from {min(ratios):.3g} to {max(ratios):.3g})" if ratios[1:] else "")
    where = listed([subject(history, after) for _, after in edges[:4]], 3)
    where = f"{len(members):,} of {len(history.series):,} series ({where})" if members[1:] else where
    changed = "; ".join(_change_in_words(name, pairs) for name, pairs in changes.items())
    return printable(
        f"  At {run_name(history, exact[0][1])}: {_way(history, is_up=is_up)}, {size}, "
        + f"in {where}. "
        + (f"What changed: {changed}." if changed else "Nothing that is recorded changed there.")
    )


def _check_in_words(check: Check) -> str:
    if math.isnan(check.allowed):
        return check.reason
    size = "off its level of 0" if math.isnan(check.ratio) else f"{check.ratio:.3g}x its level"
    found = f"{size}, where its history allows {check.allowed:.1%}"
    return f"{found}; {check.reason}" if check.reason else found


def verdicts(history: History) -> list[tuple[str, str, str]]:
    """On the latest run: what was judged, the verdict, and why."""
    found = []
    for total in history.totals:
        names = history.table.frame["name"]
        changes = [
            f"{what}: {listed([bare_name(names[row]) for row in rows], 3)}"
            for what, rows in (("gone", total.gone), ("new", total.new))
            if rows
        ]
        name = subject(history, [*total.gone, *total.new][0], "all kernels")
        found.append((name, total.check.verdict, printable(f"{_check_in_words(total.check)} ({'; '.join(changes)})")))
    return found + [
        (subject(history, history.series[at][-1]), check.verdict, _check_in_words(check))
        for at, check in history.checks.items()
    ]


def verdict_in_words(history: History) -> list[str]:
    judged, frame = verdicts(history), history.table.frame
    counts = Counter(verdict for _, verdict, _ in judged)
    said = [f"{counts[name]:,} {name}" for name in ("worse", "better", "same", "undecided")]
    if history.failing:
        said.append(f"{counted(len(history.failing), 'point')} that no longer worked")
    latest = history.latest.run
    name = printable(latest.label or latest.run_id) if latest.config else run_name(history, int(history.order.argmax()))
    lines = [f"The latest run, {name}: {', '.join(said)}."]
    lines += [f"  not judged: {reason}." for reason in history.unjudged]
    told = [each for each in judged if each[1] == "worse"][:_TOLD]
    told += [each for each in judged[: len(history.totals)] if each[1] in ("better", "same")][:3]
    told += [each for each in judged if each[1] == "undecided"][:3]
    lines += [f"  {verdict}: {name}: {why}." for name, verdict, why in told]
    for row in history.failing[:_TOLD]:
        lines.append(printable(f"  {frame.at[row, 'status']}: {history.table.point(row)}: {frame.at[row, 'message']}"))
    return lines
