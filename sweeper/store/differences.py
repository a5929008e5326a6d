"""These functions say how the campaigns and the machines of two runs differ, in more than their choice of points."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from sweeper.store.runs import Node, Run

# These choose the points, or say where and in what order the work is done. Any other key may bear on a result.
KEYS_OF_POINTS = ("params", "points", "where", "search", "shard")
KEYS_OF_ARRANGEMENT = ("name", "root", "hosts", "executor", "seed", "retry", "partition_by", "ignore")

# These are the facts of two machines that are worth comparing.
_COMPARED_FACTS = ("sweeper", "host", "cpu", "device", "driver")
_COMPARED_GROUPS = ("git", "files", "compilers", "profilers", "container", "environment")
_COMPARED_GPU_SETTINGS = ("max_sm_clock_mhz", "power_limit_w", "ecc")

# A notebook's function is pickled into each part's own store, under a name that is made from what the function does.
_FOLDER_OF_PICKLE = re.compile(r'"[^"]*[/\\]\.functions[/\\]+(?=[0-9a-f]+\.pickle:)')
_UNSET: tuple[object, ...] = (None, "", [], {})


def changed_keys(run: Run, other: Run, besides: Sequence[str] = KEYS_OF_POINTS) -> list[str]:
    """Return the keys in which two runs' campaigns differ."""
    first = _comparable_campaign(run)
    second = _comparable_campaign(other)
    keys = [key for key in {**first, **second} if first.get(key) != second.get(key)]
    return [key for key in keys if key not in besides and key not in KEYS_OF_ARRANGEMENT]


def _comparable_campaign(run: Run) -> dict[str, Any]:
    """Return the keys that a run's campaign sets, as they would be after storing it and reading it back."""
    config = {key: value for key, value in (run.config or {}).items() if value not in _UNSET}
    if run.hidden:
        config["env"] = {**config["env"], **run.hidden}
    if run.label:
        config["label"] = run.label
    text = _FOLDER_OF_PICKLE.sub('"', json.dumps(config, default=str))
    if run.host and config.get("root"):  # absolute paths lead into the host's workspace, which has the root
        workspace = str(PurePosixPath(config["root"]).parent)
        text = text.replace(json.dumps(workspace)[1:-1], "")
    return dict(json.loads(text))


def changed_files(records: Sequence[Run | Node]) -> list[str]:
    """Return the program's files of which these runs or tasks saw more than one version."""
    hashes_by_path: dict[str, set[str]] = {}
    for record in records:
        files: Mapping[str, str] = record.machine.get("files") or {}
        for path, content_hash in files.items():
            hashes_by_path.setdefault(path, set()).add(content_hash)
    return [path for path, hashes in hashes_by_path.items() if len(hashes) > 1]


def compared_facts(facts: Mapping[str, Any]) -> dict[str, Any]:
    """Return the facts that are worth comparing, in one flat mapping with names such as "git commit"."""
    compared = {name: facts[name] for name in _COMPARED_FACTS if name in facts}
    for group in _COMPARED_GROUPS:
        members = facts.get(group) or {}
        compared |= {f"{group} {name}": value for name, value in members.items()}
    if facts.get("gpus"):
        first_gpu = facts["gpus"][0]
        compared |= {name: first_gpu.get(name) for name in _COMPARED_GPU_SETTINGS}
    return compared
