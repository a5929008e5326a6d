"""This module writes whole explanations as lines of text, for the terminal and the report alike."""

import math
import shlex
from collections.abc import Sequence

from sweeper.analysis.flags import row_flags
from sweeper.analysis.ranking.best_points import what_is_ranked
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.analysis.why import explain, kernel_sentences
from sweeper.analysis.why.effects import LEAST_TOLD_RATIO, effects
from sweeper.analysis.why.explain import Record
from sweeper.analysis.why.kernel import signal_in_words
from sweeper.analysis.why.kernels import Kernels
from sweeper.analysis.why.pairs import SAME_RATIO
from sweeper.analysis.wording import joined_with_and, ratio_in_words
from sweeper.model import CPU, TIME_PER_CALL, TOTAL_TIME, Status, as_text
from sweeper.profilers.vocabulary.signals import SIGNALS
from sweeper.text.display import printable, quantity
from sweeper.text.short_names import shorten

_NAME_CHARACTERS = 60
_PAIRED_NAME_CHARACTERS = 40  # two names share a line


def of_point(kernels: Kernels, row: int) -> list[str]:
    """Return the explanation of one point: its result, and what holds each of its kernels back."""
    table = kernels.table
    result = _result_in_words(table, row, what_is_ranked(table, row), table.objective_by_row[row])
    return [result, *of_kernels_at(kernels, row)]


def of_kernels_at(kernels: Kernels, row: int) -> list[str]:
    """Return a paragraph for each kernel that matters at a point, each after an empty line."""
    records = explain.of_point(kernels, row)
    if not records:
        return [_why_no_kernels(kernels.table, [row])]

    short_names = shorten([record["name"] for record in records], _NAME_CHARACTERS)
    lines = []
    for record in records:
        lines += ["", *kernel_sentences.of_kernel(record, short_names[record["name"]], with_share=len(records) > 1)]
    return lines + how_to_collect(kernels, records, [row])


def of_two(kernels: Kernels, row: int, other: int) -> list[str]:
    """Return why one point is worse than another. Where one is the better, their order makes no difference."""
    table = kernels.table
    better, worse = _better_first(kernels, row, other)
    lines = _comparison_lines(kernels, better, worse)
    if table.at_row(table.points.twin, better) == table.at_row(table.points.twin, worse):
        return [*lines, "They run the same machine code in the same way, so any difference is noise."]

    records = explain.of_two(kernels, better, worse, with_evidence=False)
    if not records or _any_failed(table, [better, worse]):
        return [*lines, _why_no_kernels(table, [better, worse])]

    names: list[str] = []
    for record in records:
        names += filter(None, [record["name"], record["other_name"]])
    short_names = shorten(names, _PAIRED_NAME_CHARACTERS)
    better_label = _label(table, better)
    worse_label = _label(table, worse)
    for record in records:
        lines += ["", *kernel_sentences.of_pair(record, short_names, better_label, worse_label)]
    return lines + how_to_collect(kernels, records, [better, worse])


def of_parameters(kernels: Kernels, row: int) -> list[str]:
    """Return what each parameter does near a point, after an empty line and a heading."""
    lines = effect_lines(kernels, row)
    return ["", "This is what each parameter does, starting from this point:", *lines] if lines else []


def effect_lines(kernels: Kernels, row: int) -> list[str]:
    """Return a line for each of the largest moves of each parameter near a point."""
    table = kernels.table
    lines = []
    for effect in effects(kernels, row):
        parameter = effect["parameter"]
        if effect["steps"]:
            lines += [printable(f"  {_move_in_words(table, effect, move)}") for move in effect["steps"]]
        elif math.isnan(table.objective_by_row[row]):
            lines.append(f"  Changing {parameter} makes little difference to the kernels.")
        else:
            lines.append(f"  No single change of {parameter} moves the objective by {LEAST_TOLD_RATIO - 1:.0%}.")
    return lines


def how_to_collect(kernels: Kernels, records: Sequence[Record], rows: Sequence[int]) -> list[str]:
    """Return an empty line, the metrics that the records lack and the way to get them; or nothing, if none lack any."""
    missing = dict.fromkeys(metric for record in records for metric in record["missing"])
    if not missing:
        return []
    return [
        "",
        f"Too few metrics are stored to tell more. These are missing: {', '.join(missing)}.",
        _way_to_collect(kernels, rows),
    ]


def _way_to_collect(kernels: Kernels, rows: Sequence[int]) -> str:
    table = kernels.table
    is_imported = not kernels.current.run.config
    if is_imported:
        return "Profile the program with `ncu --set full` or `nvprof --metrics all`, and import that."
    if table.frame.loc[rows, "device"].isin([CPU]).any() or not table.launched_by_row[list(rows)].all():
        return "On a machine with a GPU, run the campaign with metrics=explain."

    points = [_as_argument(table, row) for row in rows]
    command = printable(shlex.join(["sweeper", "explain", kernels.current.store.shown, *points, "--measure"]))
    return f"Collect them for all points with metrics=explain, or for just these with: {command}"


def _as_argument(table: RankedTable, row: int) -> str:
    """Return the word that names a point on the command line."""
    if not table.varying:
        return "best"
    values = table.values(row)
    return ",".join(f"{name}={as_text(values[name])}" for name in table.varying)


def _any_failed(table: RankedTable, rows: Sequence[int]) -> bool:
    return bool((table.frame.loc[rows, "status"] != Status.OK).any())


def _why_no_kernels(table: RankedTable, rows: Sequence[int]) -> str:
    if _any_failed(table, rows):
        return "To see what a point printed before it failed, use `sweeper output`."
    return "No kernel is stored here. On a machine with a GPU and a profiler, run the campaign with metrics=explain."


def _label(table: RankedTable, row: int) -> str:
    """Return a point's name in a sentence, with its device if the table has several."""
    label = table.point(row) or "the only point"
    if table.frame["device"].nunique() > 1:
        label += f" on {printable(str(table.frame.at[row, 'device']))}"
    return label


def _objective_in_words(table: RankedTable, value: float) -> str:
    return quantity(value, table.units.get(table.objective, ""))


def _result_in_words(table: RankedTable, row: int, measure: str, value: float) -> str:
    """Return a sentence that gives a point's value of `measure`, or says why it has none."""
    place = f"At {_label(table, row)}"
    status = table.frame.at[row, "status"]
    if status != Status.OK:
        return f"{place}, the status is {status} ({printable(str(table.frame.at[row, 'message']))})."
    if not math.isnan(value):
        return f"{place}, {measure} is {_objective_in_words(table, value)}."
    flags = [flag for flag in row_flags.NOT_RANKED if flag in str(table.frame.at[row, "flags"])]
    if flags:
        return f"{place}, the result is not ranked ({', '.join(flags)})."
    return f"{place}, the program was not timed."


def _better_or_worse(table: RankedTable, ratio: float) -> str:
    """Return a ratio of two values of the objective as a phrase such as "2 times slower"."""
    is_better = (ratio > 1) == table.goal.maximize
    if table.units.get(table.objective) == "s":
        direction = "faster" if is_better else "slower"
    else:
        direction = "better" if is_better else "worse"
    return f"{ratio_in_words(max(ratio, 1 / ratio))} {direction}"


def _better_first(kernels: Kernels, row: int, other: int) -> tuple[int, int]:
    """Return two rows with the better point's first, or as they were given if neither is the better."""
    value, other_value = kernels.compared_values(row, other)
    other_is_better = other_value > value if kernels.table.goal.maximize else other_value < value
    return (other, row) if other_is_better else (row, other)


def _comparison_lines(kernels: Kernels, better: int, worse: int) -> list[str]:
    """Return the sentences that set two points' results against each other."""
    table = kernels.table
    better_value, worse_value = kernels.compared_values(better, worse)
    measure = "time per call" if kernels.compares_per_call(better, worse) else what_is_ranked(table, better)
    have_ratio = better_value > 0 and worse_value > 0
    if not have_ratio:
        measure = what_is_ranked(table, better) if math.isnan(better_value + worse_value) else measure
        return [
            _result_in_words(table, worse, measure, worse_value),
            _result_in_words(table, better, measure, better_value),
        ]

    ratio = worse_value / better_value
    if max(ratio, 1 / ratio) >= SAME_RATIO:
        claim = f"{_label(table, worse)} is {_better_or_worse(table, ratio)} than {_label(table, better)}"
    else:
        claim = f"{_label(table, worse)} and {_label(table, better)} are within {SAME_RATIO - 1:.0%} of each other"
    values = f"{_objective_in_words(table, worse_value)} against {_objective_in_words(table, better_value)}"
    lines = [f"{claim}: {measure} {values}."]
    if kernels.differ_in_calls(better, worse):
        lines.append(_other_time_in_words(kernels, better, worse))
    return lines


def _other_time_in_words(kernels: Kernels, better: int, worse: int) -> str:
    """Return a sentence with the totals of two points that are compared by one call, or the reverse."""
    rows = [worse, better]
    calls = " against ".join(f"{count:,.0f}" for count in kernels.loop_calls[rows])
    if kernels.compares_per_call(better, worse):
        totals = " against ".join(quantity(total, "s") for total in kernels.table.objective_by_row[rows])
        return (
            f"That compares one call with one, because the numbers of calls differ: it has {calls}, which take "
            f"{totals} in all. If the calls split the same work, add --objective {TOTAL_TIME}."
        )
    times = " against ".join(quantity(kernels.time_per_call(row), "s") for row in rows)
    return (
        f"That compares the totals, although the numbers of calls differ: it has {calls}, which take {times} each. "
        f"If each call does the whole work, add --objective {TIME_PER_CALL}."
    )


def _move_in_words(table: RankedTable, effect: Record, move: Record) -> str:
    """Return the sentences that say what one move of a parameter does to the objective and to the kernel."""
    subject = f"Changing {effect['parameter']} from {as_text(move['from'])} to {as_text(move['to'])}"
    changes = [
        f"{SIGNALS[signal].meaning} from {signal_in_words(signal, old)} to {signal_in_words(signal, new)}"
        for signal, (old, new) in move["changes"].items()
    ]
    if move["ratio"]:
        what = "one call" if move["per_call"] else "the result"
        sentences = [f"{subject} makes {what} {_better_or_worse(table, move['ratio'])}."]
        if changes:
            sentences.append(f"It takes {joined_with_and(changes)}.")
        if move["causes"]:
            sentences.append(_main_causes_in_words(move["causes"]))
    else:
        sentences = [f"{subject} takes {joined_with_and(changes)}."]
    if not effect["others_fixed"]:
        sentences.append("Other parameters differ between these two points too.")
    return " ".join(sentences)


def _main_causes_in_words(causes: Sequence[str]) -> str:
    if len(causes) == 1:
        return f"The cause of the difference is {causes[0]}."
    return f"The main cause of the difference is {causes[0]}, and the next is {causes[1]}."
