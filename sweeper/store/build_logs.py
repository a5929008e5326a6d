"""The message of a failed build names its log. This module finds that in a store, wherever the store was then."""

import re
from pathlib import Path, PurePath

from sweeper.store.folder import Store

MENTION_OF_LOG = r" \(see (.*)\)$"


def log_named_in(message: str, store: Store) -> Path | None:
    """Return the place in a store of the log that a message names, or None if it names none."""
    mention = re.search(MENTION_OF_LOG, message)
    last_parts = PurePath(mention[1]).parts[-2:] if mention else ()
    if len(last_parts) < 2 or last_parts[0] in ("..", "/") or last_parts[1] != "build.log":
        return None
    return store.builds.joinpath(*last_parts)


def naming(message: str, log: Path) -> str:
    """Return a failed build's message with another path for its log."""
    return re.sub(MENTION_OF_LOG, lambda _: f" (see {log})", message)
