"""How the campaigns of two runs differ, in more than their choice of points."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sweeper.store.runs import Node, Run

# These choose the points, or say where and in what order the work is done. Any other key may bear on a result.
KEYS_OF_POINTS = ("params", "points", "where", "search", "shard")
_KEYS_OF_ARRANGEMENT = ("name", "root", "executor", "seed", "retry", "partition_by", "ignore")


def changed_keys(run: Run, other: Run, besides: Sequence[str] = KEYS_OF_POINTS) -> list[str]:
    """Return the keys in which two runs' campaigns differ."""
    first = _comparable(run)
    second = _comparable(other)
    keys = [key for key in {**first, **second} if first.get(key) != second.get(key)]
    return [key for key in keys if key not in besides and key not in _KEYS_OF_ARRANGEMENT]


def _comparable(run: Run) -> dict[str, Any]:
    config = {key: value for key, value in (run.config or {}).items() if value not in (None, "", [], {})}
    if run.hidden:
        config["env"] = {**config["env"], **run.hidden}
    if run.label:
        config["label"] = run.label
    return dict(json.loads(json.dumps(config, default=str)))


def changed_files(records: Sequence[Run | Node]) -> list[str]:
    """Return the program's files of which these runs or tasks saw more than one version."""
    versions: dict[str, set[str]] = {}
    for record in records:
        files: Mapping[str, str] = record.machine.get("files") or {}
        for path, content in files.items():
            versions.setdefault(path, set()).add(content)
    return [path for path, contents in versions.items() if len(contents) > 1]
