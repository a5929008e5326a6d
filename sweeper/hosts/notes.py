"""The small files of JSON by which home and a host remember what is going on are read and written here."""

import json
from pathlib import Path
from typing import Any


def write_whole(path: Path, content: object) -> None:
    """Write JSON so that a reader sees the old file or the new one. A file has one writer at a time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.tmp")
    temporary.write_text(json.dumps(content), encoding="utf-8")
    temporary.replace(path)


def read_if_there(path: Path) -> Any:
    """Return what `write_whole` has written, or None if there is no such file or a crash has left it empty."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
