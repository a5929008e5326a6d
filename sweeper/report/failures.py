"""Groups the points that failed by their cause, each with a log."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from sweeper.analysis.printed import launches_of, outputs
from sweeper.analysis.table import Table
from sweeper.config.secrets import Secrets
from sweeper.store.folder import Store
from sweeper.text.display import listed

_CAUSES, _LOG_LINES, _LOG_CHARACTERS = 50, 30, 4000
_BUILD_LOG = r" \(see (.*)\)$"
# What differs between points that fail for one cause. Any other number, such as an error's code, tells causes apart.
_INCIDENTAL = re.compile(rf"[0-9][0-9.,]* ?(threads|bytes|registers|[KMG]i?B)\b|0x[0-9a-f]{{6,}}|{_BUILD_LOG}")
_CHECKED = re.compile(r"(?<=' fails).*")


def _cause(message: str, values: list[Any]) -> str:
    def unless_a_code(match: re.Match[str]) -> str:
        return "#" if not match[1] and match[2] in map(str, values) else match[0]

    message = _INCIDENTAL.sub("#", _CHECKED.sub("", message))
    return re.sub(
        r"((?:error|code|with|signal|status|failed)\W*)?\b([0-9]+)\b", unless_a_code, message, flags=re.IGNORECASE
    )


def _log(store: Store, rows: pd.DataFrame, point: pd.Series) -> str:
    """The end of the build's log, or of what the program printed."""
    if built := re.search(_BUILD_LOG, str(point["message"])):
        path = store.builds.joinpath(*Path(built[1]).parts[-2:])
        text = path.read_text("utf-8", "replace") if path.is_file() else ""
    else:
        text = "".join(outputs(store, launches_of(rows, point)["launch_id"][:1].tolist()).values())
    return "\n".join(text.splitlines()[-_LOG_LINES:])[-_LOG_CHARACTERS:]


def failures(store: Store, rows: pd.DataFrame, table: Table, secrets: Secrets) -> list[dict[str, Any]]:
    frame = table.frame
    bad = frame[(frame["status"] != "ok") | frame["flags"].str.contains("incomplete", na=False)]
    bad = bad[bad.index.isin(table.first_rows)].fillna({"message": ""})
    values = bad[list(table.parameters.values())].to_numpy(dtype=object).tolist()
    causes = pd.Series(list(map(_cause, bad["message"], values)), bad.index, dtype=object)
    return [
        {
            "status": "incomplete" if status == "ok" else status,
            "count": len(points),
            "message": secrets.hide(points["message"].iloc[0]),
            "points": listed([table.point(row) for row in points.index[:5]], 4),
            "log": secrets.hide(_log(store, rows, points.iloc[0])),
        }
        for (status, _), points in sorted(bad.groupby(["status", causes]), key=lambda group: -len(group[1]))[:_CAUSES]
    ]
