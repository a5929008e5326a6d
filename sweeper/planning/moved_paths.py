"""A host has its own copy of the campaign's folder. This module leads home's absolute paths into that copy."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from sweeper.config.schema import Campaign
from sweeper.model import Value
from sweeper.planning.points import PointColumns
from sweeper.store.runs import Run

NAMES_AT_HOME = "names_at_home"  # the fact, in a host's run, that lists what the campaign's folder is called at home

# A path begins a word, or follows a separator, a quote or an option such as -I.
_BEFORE_PATH = r"""(?P<before>^|[\s=:,;'"@(<>]|(?:^|(?<=[\s,='"]))-[A-Za-z]+|file://)"""
_REST_OF_PATH = r"""(?P<rest>[/\\][^\s:,;'")]*|(?=$|[\s:,;'")]))"""


class HomePaths:
    """This finds the absolute paths that start with one of the names which the campaign's folder has at home."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = sorted(sorted(names), key=len, reverse=True)
        self._pattern = re.compile(f"{_BEFORE_PATH}(?:{'|'.join(map(re.escape, self.names))}){_REST_OF_PATH}")
        is_windows = not any(name.startswith("/") for name in self.names)
        self._separator = "\\" if is_windows else "/"

    def moved(self, text: str, folder: str) -> str:
        """Return a text with another folder in place of the campaign's."""
        if not any(name in text for name in self.names):  # the quick way out, for a large table of points
            return text
        return self._pattern.sub(
            lambda path: path["before"] + folder + path["rest"].replace(self._separator, "/"), text
        )

    def occur_in(self, text: str) -> bool:
        return self.moved(text, "") != text


def with_paths_moved(points: PointColumns, campaign: Campaign) -> PointColumns:
    """Return the values that programs are to get. On a host, they lead into its copy of the folder.

    The points themselves keep home's paths, and so are the same points on every machine.
    """
    names = campaign.facts_from_home.get(NAMES_AT_HOME)
    if not names:
        return points
    paths = HomePaths(names)
    root = str(campaign.root)

    def moved(columns: Mapping[str, list[Value]]) -> dict[str, list[Value]]:
        return {
            name: [paths.moved(value, root) if isinstance(value, str) else value for value in values]
            for name, values in columns.items()
        }

    return PointColumns(points.size, moved(points.parameters), moved(points.derived))


def with_names_at_home(campaign: Campaign, run: Run) -> Campaign:
    """Return a campaign that was made again from what a run has stored, and that moves paths as the run did."""
    if NAMES_AT_HOME not in run.machine:
        return campaign
    return replace(campaign, facts_from_home={NAMES_AT_HOME: run.machine[NAMES_AT_HOME]})
