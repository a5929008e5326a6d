"""Explanations as lines of text, for the terminal and the report alike. Two spaces indent each level."""

import math
import re
import shlex
from collections.abc import Sequence

from sweeper.analysis import flags
from sweeper.analysis.ranking import what_is_ranked
from sweeper.analysis.why import explain
from sweeper.analysis.why.causes import CAUSES
from sweeper.analysis.why.effects import changes_in_words, effects
from sweeper.analysis.why.explain import Record
from sweeper.analysis.why.kernels import Kernels
from sweeper.analysis.why.pairs import SAME
from sweeper.model import CPU, TIME_PER_CALL, TOTAL_TIME, as_text
from sweeper.text.display import printable, quantity, shorten

_FACTORS = {
    "calls": "calls",
    "work": "instructions",
    "cycles": "cycles for each",
    "busy": "idle SMs",
    "sms": "number of SMs",
    "clock": "clock",
    "rest": "not accounted for",
}
_CODE = {
    "sass_instructions": "instructions",
    "sass_fp32": "single-precision",
    "sass_fp64": "double-precision",
    "sass_conversions": "conversions between the two",
    "sass_tensor": "on tensor cores",
    "sass_global": "global",
    "sass_shared": "shared",
    "sass_local": "local",
}
_ADVICE = 3


def _label(kernels: Kernels, row: int) -> str:
    frame = kernels.table.frame
    device = f" on {printable(str(frame.at[row, 'device']))}" if frame["device"].nunique() > 1 else ""
    return (kernels.table.point(row) or "the only point") + device


def _objective(kernels: Kernels, row: int, value: float) -> str:
    table = kernels.table
    if table.frame.at[row, "status"] != "ok":
        return f"{table.frame.at[row, 'status']} ({printable(str(table.frame.at[row, 'message']))})"
    if not math.isnan(value):
        return quantity(value, table.units.get(table.objective, ""))
    reasons = [flag for flag in flags.NOT_RANKED if flag in str(table.frame.at[row, "flags"])]
    return f"not ranked ({', '.join(reasons)})" if reasons else "not timed"


def _times(kernels: Kernels, ratio: float) -> str:
    goal, is_time = kernels.table.goal, kernels.table.units.get(kernels.table.objective) == "s"
    better, worse = ("faster", "slower") if is_time else ("better", "worse")
    return f"{max(ratio, 1 / ratio):.3g} times {better if (ratio > 1) == goal.maximize else worse}"


def _causes(causes: Sequence[Record], whole: str) -> list[str]:
    lines = []
    for number, each in enumerate(causes, 1):
        weight = f"about {each['weight']:.0%} of {whole}" if each["weight"] else "its cost was not measured"
        weight = weight if whole else ""
        lines.append(f"  {number}. {each['cause']}: {each['says']}{f' ({weight})' if weight else ''}.")
        figures = [f"{label} {value}" for label, value in each["figures"].items()]
        if len(figures) > 1 or "against" in "".join(figures):
            lines.append(f"     Seen in: {', '.join(figures)}.")
        gain = "Without that, it can be" if CAUSES[each["cause"]].is_limit else "That can make it"
        lines.append(
            f"     {each['advice']}"
            + (f" {gain} at most {each['gain']:.2g} times faster." if (each["gain"] or 0) >= 1.05 else "")
        )
    return lines


def how_to_collect(kernels: Kernels, records: Sequence[Record], rows: Sequence[int]) -> list[str]:
    if not (missing := list(dict.fromkeys(name for each in records for name in each["missing"]))):
        return []
    table, lines = (
        kernels.table,
        ["", f"Too few metrics are stored to tell more. These are missing: {', '.join(missing)}."],
    )
    if not kernels.current.run.config:
        return [*lines, "Profile the program with `ncu --set full` or `nvprof --metrics all`, and import that."]
    points = [
        ",".join(f"{name}={as_text(table.values(row)[name])}" for name in table.varying) or "best" for row in rows
    ]
    if table.frame.loc[rows, "device"].isin([CPU]).any() or not table.launched_by_row[list(rows)].all():
        return [*lines, "On a machine with a GPU, run the campaign with metrics=explain."]
    command = printable(shlex.join(["sweeper", "explain", kernels.current.store.shown, *points, "--measure"]))
    return [*lines, f"Collect them for all points with metrics=explain, or for just these with: {command}"]


def _no_kernels(kernels: Kernels, rows: Sequence[int]) -> list[str]:
    if (kernels.table.frame.loc[rows, "status"] != "ok").any():
        return ["`sweeper output` prints what a point that failed printed."]
    return ["No kernel is stored here. On a machine with a GPU and a profiler, run the campaign with metrics=explain."]


def of_point(kernels: Kernels, row: int) -> list[str]:
    records = explain.of_point(kernels, row)
    value = _objective(kernels, row, kernels.table.objective_by_row[row])
    lines = [
        f"At {_label(kernels, row)}: {what_is_ranked(kernels.table, row) + ' ' if value[0].isdigit() else ''}{value}."
    ]
    short = shorten([each["name"] for each in records], 60)
    for each in records:
        time = f": {quantity(each['time'], 's')}" if each["time"] else ""
        share = f", {each['share']:.0%} of the kernel time" if len(records) > 1 and each["share"] else ""
        lines += ["", f"{printable(short[each['name']])}{time}{share}", *_causes(each["causes"], "its time")]
        if not each["causes"] and not each["missing"]:
            lines.append("  No one cause stands out: no unit is saturated, and little is wasted.")
        lines += [f"  Also: {remark}." for remark in each["remarks"]]
        if code := each["machine_code"]:
            counts = ", ".join(f"{code[name]:,.0f} {words}" for name, words in _CODE.items() if name in code)
            width = (
                f"; global loads of {code['sass_load_bytes']:.3g} bytes on average" if "sass_load_bytes" in code else ""
            )
            lines.append(f"  Its machine code: {counts}{width}.")
        if hottest := [line for line in each["lines"] if line["share"] >= 0.05]:
            lines.append("  The hottest lines, with their share of the samples and what warps wait for there:")
            lines += [
                printable(f"    {at['file']}:{at['line']} ({at['share']:.0%}, {at['stall']}) {at['source'][:100]}")
                for at in hottest
            ]
        if advice := [said for said in each["profilers_advice"] if said["saving"] >= 0.1][:_ADVICE]:
            lines.append("  The profiler's own rules, with the share of the time that each might save:")
            lines += [f"    {said['saving']:.0%}: {printable(_opening(said['text']))}" for said in advice]
    return lines + (how_to_collect(kernels, records, [row]) if records else _no_kernels(kernels, [row]))


def _opening(text: str) -> str:
    """Its first sentences."""
    first, *others = re.split(r"(?<=\.) ?(?=[A-Z][a-z])", text)
    return " ".join([first, *others[:1]]) if len(first) < 110 else first


def of_two(kernels: Kernels, row: int, other: int) -> list[str]:
    """The same whichever is given first, where one is the better."""
    table = kernels.table
    a, b = kernels.compared_values(row, other)
    if a < b if table.goal.maximize else a > b:
        row, other, a, b = other, row, b, a
    records, names = (
        explain.of_two(kernels, row, other, with_evidence=False),
        [_label(kernels, at) for at in (row, other)],
    )
    is_per_call = kernels.compares_per_call(row, other)
    measure = "time per call" if is_per_call else what_is_ranked(table, row)
    values = f"{_objective(kernels, other, b)} against {_objective(kernels, row, a)}"
    if a > 0 and b > 0 and max(a / b, b / a) >= SAME:
        lines = [f"{names[1]} is {_times(kernels, b / a)} than {names[0]}: {measure} {values}."]
    else:
        lines = [f"{names[1]} and {names[0]}{' are within 2% of each other' if a > 0 and b > 0 else ''}: {values}."]
    if kernels.differ_in_calls(row, other) and a > 0 and b > 0:
        lines.append(_other_time_in_words(kernels, row, other))
    if table.at_row(table.points.twin, row) == table.at_row(table.points.twin, other):
        return [*lines, "They run the same machine code in the same way, so any difference is noise."]
    if (table.frame.loc[[row, other], "status"] != "ok").any() or not records:
        return lines + _no_kernels(kernels, [row, other])
    short = shorten([name for each in records for name in (each["name"], each["other_name"]) if name], 40)
    for each in records:
        lines += ["", printable(_pair_heading(each, short, names))]
        if moved := [
            f"{_FACTORS[name]} {value:.3g}"
            for name, value in each["factors"].items()
            if name != "rest" or abs(value - 1) > 0.03
        ]:
            lines.append(f"  Its factors: {' x '.join(moved)}.")
        if each["changes"]:
            lines.append(f"  What differs: {changes_in_words(each['changes'])}.")
        differs = not each["ratio"] or max(each["ratio"], 1 / each["ratio"]) >= SAME
        if each["causes"] and (not differs or (each["ratio"] or 1) < 1):
            lines.append(
                f"  At {names[(each['ratio'] or 1) >= 1]}" + (":" if differs else ", though it costs no time here:")
            )
        lines += _causes(each["causes"], "the extra time" if differs else "")
    return lines + how_to_collect(kernels, records, [row, other])


def _other_time_in_words(kernels: Kernels, row: int, other: int) -> str:
    """Return a sentence with the totals of two points that are compared by one call, or the reverse."""
    calls = " against ".join(f"{count:,.0f}" for count in kernels.loop_calls[[other, row]])
    if kernels.compares_per_call(row, other):
        totals = " against ".join(quantity(total, "s") for total in kernels.table.objective_by_row[[other, row]])
        return (
            f"That is for one call: it has {calls}, which take {totals} in all. If the calls split the same work, add "
            f"--objective {TOTAL_TIME}."
        )
    times = " against ".join(quantity(kernels.time_per_call(point), "s") for point in (other, row))
    return (
        f"That is for all calls: it has {calls}, which take {times} each. If each call does the whole work, add "
        f"--objective {TIME_PER_CALL}."
    )


def _pair_heading(record: Record, short: dict[str, str], points: Sequence[str]) -> str:
    name, other = short[record["name"]], short.get(record["other_name"])
    if not other or record["time"] == 0:
        return f"{name} runs only at {points[bool(other)]}"
    both = name if name == other else f"{other} against {name}"
    if not record["ratio"]:
        return both
    return (
        f"{both}: {record['ratio']:.3g} times the time ({quantity(record['other_time'], 's')} against "
        f"{quantity(record['time'], 's')})"
    )


def of_parameters(kernels: Kernels, row: int) -> list[str]:
    lines = []
    for effect in effects(kernels, row):
        name, others = effect["parameter"], "" if effect["others_fixed"] else " (other parameters differ too)"
        if not effect["steps"]:
            is_timed = not math.isnan(kernels.table.objective_by_row[row])
            lines.append(
                f"  {name}: "
                f"{'no step changes the objective by 5%' if is_timed else 'it changes little in the kernels'}."
            )
        for step in effect["steps"]:
            said = [_times(kernels, step["ratio"])] if step["ratio"] else []
            said = [f"{words} for one call" for words in said] if step["per_call"] else said
            said += [changes_in_words(step["changes"])] if step["changes"] else []
            said += [f"the cause is {', then '.join(step['causes'][:2])}"] if step["causes"] and step["ratio"] else []
            lines.append(
                printable(f"  {name} {as_text(step['from'])} to {as_text(step['to'])}{others}: {'; '.join(said)}.")
            )
    return ["", "What each parameter does, beside this point:", *lines] if lines else []
