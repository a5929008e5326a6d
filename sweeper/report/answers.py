"""This module writes the cards at the top of the page, which each give a problem's best point and why it wins."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from sweeper.analysis.ranking.best_points import Best, assurances, heading_of
from sweeper.analysis.table.printed_output import launches_of
from sweeper.analysis.why import sentences
from sweeper.analysis.why.kernels import Kernels
from sweeper.store import old_secrets
from sweeper.store.runs import Json
from sweeper.text.display import quantity

_LEAST_GAIN_RATIO = 1.005  # a smaller gain would be printed as 1


@dataclass(frozen=True)
class Answer:
    """An answer is what one card says of a best point."""

    heading: str
    point: str
    measure: str  # what `value` is, in words
    value: str
    gain: str | None  # how many times better than the median point
    rivals: int
    repeats: int
    assurances: list[str]  # sentences on what it has passed
    why: str
    twins: int
    ties: list[str]
    command: str | None  # runs the point in a shell, with no profiler


def answers(kernels: Kernels, bests: Sequence[Best]) -> list[Answer]:
    """Return an answer for each best point."""
    table = kernels.table
    tuned_parameters = [name for name in table.parameters if name not in table.goal.per]
    return [
        Answer(
            heading=heading_of(table, best),
            point=table.point(best.row, tuned_parameters),
            measure=best.measure,
            value=quantity(best.value, table.units.get(table.objective, "")),
            gain=f"{best.gain:.3g}" if best.gain >= _LEAST_GAIN_RATIO else None,
            rivals=best.rivals,
            repeats=best.repeats,
            assurances=assurances(best),
            why=_why(kernels, best),
            twins=best.twins,
            ties=[table.point(row) for row in best.ties],
            command=command,
        )
        for best, command in zip(bests, _commands(kernels, bests), strict=True)
    ]


def _why(kernels: Kernels, best: Best) -> str:
    """Return why a point beats the median one or, if it has no rival, what holds it back."""
    if best.is_one_of_two or not kernels.of_point(best.row):  # of two winners, neither is known to win
        return ""
    if best.rivals < 2:
        return "\n".join(sentences.of_kernels_at(kernels, best.row)).lstrip("\n")

    table = kernels.table
    is_rival = table.leads & (table.problem_by_row == table.problem_by_row[best.row])
    median_row = table.frame.index[is_rival & (table.rank_by_row == best.rivals // 2 + 1)][0]
    return "\n".join(sentences.of_two(kernels, best.row, median_row))


def _commands(kernels: Kernels, bests: Sequence[Best]) -> list[str | None]:
    """Return, for each best point, the command of a launch that counts, where one is stored."""
    current = kernels.current
    launch_ids = [_launch_id_at(kernels, best.row) for best in bests]
    stored_commands = current.store.commands([launch_id for launch_id in launch_ids if launch_id])

    def shell_command(launch_id: str | None) -> str | None:
        command = stored_commands.get(launch_id) if launch_id else None
        if not command:
            return None
        return _as_shell(old_secrets.command_to_show(command, current.stored.run_by_id.get(command["run_id"])))

    return [shell_command(launch_id) for launch_id in launch_ids]


def _launch_id_at(kernels: Kernels, row: int) -> str | None:
    """Return the id under which the command of one of a point's launches is stored."""
    current = kernels.current
    launches = launches_of(current.live_rows, kernels.table.frame.loc[row])
    if launches.empty:
        return None
    # Format 1 gave a new id to a launch that was read again, and has its command only under the first.
    launch = launches.iloc[0]
    entries = current.stored.entries
    copies = entries[(entries["point_id"] == launch["point_id"]) & (entries["started"] == launch["started"])]
    return str(copies.sort_values("order")["launch_id"].iloc[0])


def _as_shell(command: Json) -> str:
    """Return a stored command as a line for a shell, without its profiler or the locale that sweeper sets."""
    words = ["cd", shlex.quote(command["cwd"]), "&&"]
    for name, value in command["env"].items():
        if (name, value) != ("LC_ALL", "C"):
            words.append(f"{name}={shlex.quote(value)}")
    words.append(shlex.join(command["bare"]))
    if command["stdin"]:
        words += ["<", shlex.quote(command["stdin"])]
    return " ".join(words)
