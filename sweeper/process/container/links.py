"""A link may lead into a folder that is mounted under another path. Only a container can tell, so one is asked."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from sweeper.dependencies.places import is_within

_SCRIPT = str(Path(__file__).with_name("links.sh"))
_PATHS_PER_QUESTION = 4000  # by judgement, they fit in a command line


class Links:
    """This finds where paths lead in a run's containers, and asks about each path only once."""

    def __init__(self, store: Path) -> None:
        self._store = str(store)  # each launch has new paths there, and none of them is an input
        self._destinations: dict[str, str] = {}

    def follow(self, output_of: Callable[[Sequence[str]], str], paths: Collection[str]) -> Mapping[str, str] | None:
        """Return where some paths lead, or None if that is not known. `output_of` runs a command in a container."""
        paths = [path for path in paths if not is_within(path, self._store)]
        new_paths = sorted(set(paths) - self._destinations.keys())
        for start in range(0, len(new_paths), _PATHS_PER_QUESTION):
            asked = new_paths[start : start + _PATHS_PER_QUESTION]
            answers = output_of(["/bin/sh", _SCRIPT, *asked]).split("\0")[:-1]
            if len(answers) != len(asked):
                return None
            self._destinations.update(zip(asked, answers, strict=True))
        return {path: self._destinations[path] for path in paths}
