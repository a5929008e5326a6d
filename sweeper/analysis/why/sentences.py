"""This module writes whole explanations as lines of text, for the terminal and the report alike."""

import math
import shlex
from collections.abc import Sequence

from sweeper.analysis.flags import row_flags
from sweeper.analysis.json_record import Record
from sweeper.analysis.ranking.best_points import problem_of, what_is_ranked
from sweeper.analysis.table.compiled_kernels import idle_kernels_in_words
from sweeper.analysis.table.wide_table import RankedTable
from sweeper.analysis.why import effect_sentences, explain, kernel_sentences
from sweeper.analysis.why.causes import CAUSES, CauseName
from sweeper.analysis.why.effects import effects
from sweeper.analysis.why.kernels import Kernels
from sweeper.analysis.why.pairs import SAME_RATIO, is_about_one
from sweeper.analysis.why.results import better_or_worse, objective_in_words, why_it_may_be_noise
from sweeper.analysis.wording import joined_with_and
from sweeper.config.schema import AUTO
from sweeper.errors import counted
from sweeper.model import TIME_PER_CALL, TOTAL_TIME, Status, as_text
from sweeper.profilers import only_takes_times
from sweeper.store.host_devices import is_cpu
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
        return [_why_no_kernels(kernels, [row])]

    short_names = shorten([record["name"] for record in records], _NAME_CHARACTERS)
    lines = []
    for record in records:
        lines += ["", *kernel_sentences.of_kernel(record, short_names[record["name"]], with_share=len(records) > 1)]
    lines += _kernels_left_out(len(kernels.of_point(row)) - len(records))
    return lines + how_to_collect(kernels, records, [row])


def _kernels_left_out(count: int) -> list[str]:
    return ["", f"That leaves out {counted(count, 'lesser kernel')}."] if count else []


def of_two(kernels: Kernels, row: int, other: int) -> list[str]:
    """Return why one point is worse than another. Where one is the better, their order makes no difference."""
    table = kernels.table
    better, worse = _better_first(kernels, row, other)
    lines = _comparison_lines(kernels, better, worse)
    if table.at_row(table.points.twin, better) == table.at_row(table.points.twin, worse):
        return [*lines, "They run the same machine code in the same way, so any difference is noise."]

    if row_flags.has_partial_value(table, "duration")[[better, worse]].any():
        return [*lines, "A trace lacks some calls, so the times of their kernels cannot be set against each other."]

    records = explain.of_two(kernels, better, worse, with_evidence=False)
    if not records or _any_failed(table, [better, worse]):
        return [*lines, _why_no_kernels(kernels, [better, worse])]

    names: list[str] = []
    for record in records:
        names += filter(None, [record["name"], record["other_name"]])
    short_names = shorten(names, _PAIRED_NAME_CHARACTERS)
    better_label = table.point_on_device(better)
    worse_label = table.point_on_device(worse)
    for record in sorted(records, key=lambda record: record["slower"] == "first"):
        lines += ["", *kernel_sentences.of_pair(record, short_names, better_label, worse_label)]
    lines += _kernels_left_out(max(map(len, kernels.of_both(better, worse))) - len(records))
    return lines + how_to_collect(kernels, records, [better, worse])


def of_parameters(kernels: Kernels, row: int) -> list[str]:
    """Return what each parameter does near a point, after an empty line and a heading."""
    lines = effect_lines(kernels, row)
    return ["", "This is what each parameter does, starting from this point:", *lines] if lines else []


def effect_lines(kernels: Kernels, row: int) -> list[str]:
    """Return a line for each of the largest moves of each parameter near a point."""
    paragraphs = []
    for effect in effects(kernels, row):
        paragraphs += effect_sentences.of_effect(kernels.table, effect)
    return [printable(f"  {paragraph}") for paragraph in paragraphs]


def how_to_collect(kernels: Kernels, records: Sequence[Record], rows: Sequence[int]) -> list[str]:
    """Return an empty line, what the records cannot tell and the way to learn it; or nothing, if they tell all."""
    missing = dict.fromkeys(metric for record in records for metric in record["missing"])
    unseen = [cause for cause in CAUSES if any(cause in record["not_shown"] for record in records)]
    if not missing and not unseen:
        return []

    lines = [""]
    if missing:
        lines.append(f"Too few metrics are stored to tell more. These are missing: {', '.join(missing)}.")
    if unseen:
        lines.append(f"The stored figures can neither show nor rule out {joined_with_and(unseen)}.")
    return [*lines, _way_to_collect(kernels, rows, unseen)]


def _way_to_collect(kernels: Kernels, rows: Sequence[int], unseen: Sequence[str]) -> str:
    table = kernels.table
    is_imported = not kernels.current.run.config
    has_basic_metrics = not any(kernel.absent_metrics for row in rows for kernel in kernels.of_point(row)[:1])
    if is_imported or has_basic_metrics:
        return _way_to_see_all(unseen, is_imported=is_imported)
    keys = _keys_that_collect(kernels)
    if is_cpu(table.frame.loc[rows, "device"]).any() or not table.launched_by_row[list(rows)].all():
        return f"On a machine with a GPU, run the campaign with {keys}."

    points = [_as_argument(table, row) for row in rows]
    command = printable(shlex.join(["sweeper", "explain", kernels.current.store.shown, *points, "--measure"]))
    return f"Collect them for all points with {keys}, or for just these with: {command}"


def _keys_that_collect(kernels: Kernels) -> str:
    """Return the keys with which the campaign would collect the metrics that an explanation needs."""
    config = kernels.current.run.config or {}
    profiler = config.get("profiler", AUTO)
    if config.get("service") and (profiler == AUTO or only_takes_times(profiler)):  # a client gets only a named one
        return "profiler=ncu metrics=explain"
    return "profiler=auto metrics=explain" if only_takes_times(profiler) else "metrics=explain"


def _way_to_see_all(unseen: Sequence[str], *, is_imported: bool) -> str:
    """Return what would show the causes that an imported page, or the group `explain`, leaves open."""
    if not is_imported and list(unseen) == [CauseName.DEBUG_BUILD]:
        return "The static pass shows that, if cuobjdump and nvdisasm are installed."
    way = "Profile the program with `ncu --set full -o FILE`, and import that report: it has more than ncu prints."
    if CauseName.DEBUG_BUILD in unseen:
        way += " Its machine code is read if the extra [ncu-report] is installed."
    return f"{way} On a GPU that is too old for ncu, use `nvprof --metrics all`." if is_imported else way


def _as_argument(table: RankedTable, row: int) -> str:
    """Return the word that names a point on the command line."""
    values = table.values(row)
    pairs = [f"{name}={as_text(values[name])}" for name in table.varying]
    device = table.device_among_several(row)
    if device:
        pairs.append(f"device={device}")
    return ",".join(pairs) or "best"


def _any_failed(table: RankedTable, rows: Sequence[int]) -> bool:
    return bool((table.frame.loc[rows, "status"] != Status.OK).any())


def _why_no_kernels(kernels: Kernels, rows: Sequence[int]) -> str:
    if _any_failed(kernels.table, rows):
        return "To see what a point printed before it ended, use `sweeper output`."
    keys = _keys_that_collect(kernels)
    if (kernels.current.run.config or {}).get("service"):
        return f"No kernel is stored here, and a service is never profiled. If its client has kernels, run with {keys}."
    table = kernels.table.only(kernels.table.kernels.point[list(rows)])
    reason = idle_kernels_in_words(table, kernels.current.rows) or "No kernel is stored here."
    return f"{reason} On a machine with a GPU and a profiler, run the campaign with {keys}."


def _result_in_words(table: RankedTable, row: int, measure: str, value: float) -> str:
    """Return a sentence that gives a point's value of `measure`, or says why it has none."""
    place = f"At {table.point_on_device(row)}"
    status = table.frame.at[row, "status"]
    if status != Status.OK:
        return f"{place}, the status is {status} ({printable(str(table.frame.at[row, 'message']))})."
    if not math.isnan(value):
        return f"{place}, {measure} is {objective_in_words(table, value)}."
    flags = [flag for flag in row_flags.NOT_RANKED if flag in str(table.frame.at[row, "flags"])]
    if flags:
        return f"{place}, the result is not ranked ({', '.join(flags)})."
    return f"{place}, the program was not timed."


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
    do_differ = not is_about_one(ratio)
    worse_label = table.point_on_device(worse)
    better_label = table.point_on_device(better)
    if do_differ:
        claim = f"{worse_label} is {better_or_worse(table, ratio)} than {better_label}"
    else:
        claim = f"{worse_label} and {better_label} are within {SAME_RATIO - 1:.0%} of each other"
    values = f"{objective_in_words(table, worse_value)} against {objective_in_words(table, better_value)}"
    lines = [f"{claim}: {measure} {values}."]
    if do_differ and not kernels.differ_beyond_noise(better, worse):
        lines[0] += f" {why_it_may_be_noise(has_repeats=kernels.noise.has_repeats(better, worse))}"
    if table.problem_by_row[better] != table.problem_by_row[worse]:
        lines.append(
            f"They are not rivals, since one is {problem_of(table, worse)} and the other {problem_of(table, better)}. "
            "Any part of the difference may come from that."
        )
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
