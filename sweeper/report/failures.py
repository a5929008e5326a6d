"""This module groups the points that failed by their cause, and finds a log for each cause."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from sweeper.analysis.table.printed_output import launches_of, outputs
from sweeper.analysis.table.wide_table import Table
from sweeper.config.secrets import Secrets
from sweeper.measure.answer_file import MISMATCH_START
from sweeper.model import Flag, Status
from sweeper.store import build_logs
from sweeper.store.folder import Store
from sweeper.text.display import listed

# These keep the page small.
_MOST_NAMED_POINTS = 4
_LOG_LINES = 30
_LOG_CHARACTERS = 4000

# These differ between points that fail for one cause. Any other number, such as an error's code, tells causes apart.
_SIZE = r"[0-9][0-9.,]* ?(threads|bytes|registers|[KMG]i?B)\b"
_ADDRESS = r"0x[0-9a-f]{6,}"
_INCIDENTAL = re.compile(f"{_SIZE}|{_ADDRESS}|{build_logs.MENTION_OF_LOG}")
_VALUES_OF_FAILED_CHECK = re.compile(rf"(?<=' fails).*|(?<=^{MISMATCH_START}against).*|(?<=takes at least ).*")
_NUMBER = re.compile(
    r"(?P<word_for_code>(?:error|code|with|signal|status|failed)\W*)?\b(?P<digits>[0-9]+)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class Failure:
    """A failure is one cause that some points share, with the message and the log of the first of them."""

    status: str
    count: int
    message: str
    points: str  # the first few, in words
    log: str


def causes_of_failure(table: Table) -> list[pd.DataFrame]:
    """Return a row for each point that failed or is incomplete, with a frame for each cause, the commonest first."""
    frame = table.frame
    is_faulty = (frame["status"] != Status.OK) | frame["flags"].str.contains(Flag.INCOMPLETE, na=False)
    faulty = frame[is_faulty & frame.index.isin(table.first_rows)].fillna({"message": ""})
    parameter_values = faulty[list(table.parameters.values())].to_numpy(dtype=object).tolist()
    causes = pd.Series(list(map(_cause_in, faulty["message"], parameter_values)), faulty.index, dtype=object)
    groups = [points for _, points in faulty.groupby(["status", causes])]
    return sorted(groups, key=len, reverse=True)


def failures(
    store: Store, stored_rows: pd.DataFrame, table: Table, causes: Sequence[pd.DataFrame], secrets: Secrets
) -> list[Failure]:
    """Return what the page says of each of some causes."""
    described = []
    for points in causes:
        first = points.iloc[0]
        names = [table.point_on_device(row, without_parameters="") for row in points.index[:_MOST_NAMED_POINTS]]
        described.append(
            Failure(
                status=Flag.INCOMPLETE if first["status"] == Status.OK else first["status"],
                count=len(points),
                message=secrets.hide(first["message"]),
                points=listed(names, _MOST_NAMED_POINTS, count=len(points)),
                log=secrets.hide(_end_of_log(store, stored_rows, first)),
            )
        )
    return described


def _cause_in(message: str, parameter_values: list[Any]) -> str:
    """Return a message without the details of its own point, so that points with one cause have the same text."""

    def hide_if_parameter(number: re.Match[str]) -> str:
        is_parameter = not number["word_for_code"] and number["digits"] in map(str, parameter_values)
        return "#" if is_parameter else number[0]

    message = _VALUES_OF_FAILED_CHECK.sub("", message)
    message = _INCIDENTAL.sub("#", message)
    return _NUMBER.sub(hide_if_parameter, message)


def _end_of_log(store: Store, stored_rows: pd.DataFrame, point: pd.Series) -> str:
    """Return the end of the log of a point's build if that failed, and otherwise of what its program printed."""
    build_log = build_logs.log_named_in(str(point["message"]), store)
    if build_log:
        text = build_log.read_text("utf-8", "replace") if build_log.is_file() else ""
    else:
        first_launch = launches_of(stored_rows, point)["launch_id"][:1].tolist()
        text = "".join(outputs(store, first_launch).values())
    return "\n".join(text.splitlines()[-_LOG_LINES:])[-_LOG_CHARACTERS:]
