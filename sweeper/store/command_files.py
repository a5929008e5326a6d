"""The files under commands/ have a line of JSON for each launch, with its exact command.

Each writer appends to a file of its own, whose name is its run's id, a dash and a unique word.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from sweeper.store.runs import Json

_encode = json.JSONEncoder(default=str).encode


def as_lines(commands: Iterable[Mapping[str, Any]]) -> str:
    """Return some commands as the text of such a file."""
    return "".join(_encode(command) + "\n" for command in commands)


def append(folder: Path, writer: str, lines: str) -> None:
    folder.mkdir(exist_ok=True)
    with (folder / f"{writer}.jsonl").open("a", encoding="utf-8") as file:
        file.write(lines)


def files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.jsonl"))


def whole_lines(path: Path) -> list[str]:
    """Return a file's lines, without a last one that a kill has cut short. A missing file has none."""
    if not path.exists():
        return []
    return [line for line in path.read_text(encoding="utf-8").splitlines() if line.endswith("}")]


def read(folder: Path, launch_ids: Collection[str]) -> dict[str, Json]:
    """Return the commands of some launches by launch_id, each with its `run_id`."""
    commands = {}
    for path in files(folder):
        run_id = path.stem.rpartition("-")[0]
        for line in whole_lines(path):
            if any(launch_id in line for launch_id in launch_ids):  # this is quicker than parsing every line
                command = json.loads(line)
                commands[command["launch_id"]] = {**command, "run_id": run_id}
    return commands
