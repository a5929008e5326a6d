"""This module finds the program that a command starts, and the script that an interpreter is given."""

import functools
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sweeper.config.schema import Campaign
from sweeper.config.template import Values
from sweeper.dependencies.places import folders_on, program_on
from sweeper.errors import SweeperError, did_you_mean
from sweeper.planning.placeholders import built_ins_as_marks, without_marks
from sweeper.specs import places
from sweeper.specs.places import Folders
from sweeper.text.display import describe

_LOOKS_LIKE_SCRIPT = re.compile(r"[^=-][^=]*\.(py|sh|pl|rb|jl|js|R|lua)")
_OPTIONS_IN_PLACE_OF_SCRIPT = ("-c", "-m")


def is_bare_name(word: str) -> bool:
    """Return whether a word has no folder in it, so that a program of that name is looked for on PATH."""
    return Path(word).name == word


@dataclass(frozen=True)
class Script:
    """A script is the file that an interpreter runs."""

    position: int  # of the command's word that names it
    path: Path


class ProgramFinder:
    """This finds a campaign's programs and scripts on this machine, or raises an error that says how to mend it."""

    def __init__(self, campaign: Campaign, folders: Folders, arch: str) -> None:
        self._campaign = campaign
        self._folders = folders
        self._arch = arch
        self._runs_elsewhere = bool(campaign.container or campaign.hosts)
        self._program_on = functools.cache(program_on)
        self._is_file = functools.cache(os.path.isfile)

        self.search_path: str | None = None  # the PATH that `env` gives every point, if it does
        template = campaign.env.get("PATH")
        if template and not template.names:
            self.search_path = os.pathsep.join(map(str, folders_on(template.render({}), campaign.root)))
        # Placeholders may lead each point to another program. So may a relative folder, which starts from `cwd`.
        self._path_by_point = template if template and (template.names or campaign.cwd) else None

    @property
    def depends_on_point(self) -> bool:
        """Return whether one bare name may lead to different programs at different points."""
        return bool(self._path_by_point) and not self._runs_elsewhere

    def is_found_elsewhere(self, word: str) -> bool:
        """Return whether a program is looked for in a container or on hosts, as all but the campaign's own are.

        If that leads to a file of this machine after all, the launch is seen to read it.
        """
        return self._runs_elsewhere and (is_bare_name(word) or self._is_outside_root(word))

    def is_left_to_hosts(self, path: str) -> bool:
        """Return whether a path is each host's own, so that a plan on this machine cannot look at it."""
        return bool(self._campaign.hosts) and self._is_outside_root(path)

    def _is_outside_root(self, word: str) -> bool:
        return Path(word).is_absolute() and not Path(word).is_relative_to(self._campaign.root)

    def locate(self, word: str, key: str = "command") -> str:
        """Return a program's absolute path. `key` is the campaign's key that names it, for an error.

        A bare name is looked for on PATH. Any other word is a path that starts from the campaign's root.
        """
        path = self._campaign.root / Path(word).expanduser()
        program = shutil.which(word if is_bare_name(word) else str(path), path=self.search_path)
        if not program:
            raise SweeperError(f"{key}: {self._why_not_found(word, path)}")
        return str(Path(program).absolute())

    def _why_not_found(self, word: str, path: Path) -> str:
        if is_bare_name(word):
            fix = f"Did you mean ./{word}?" if path.is_file() else "Install it, or give its path."
            return f"the program '{word}' is not on PATH. {fix}"
        if path.is_file():
            return f"'{word}' is not executable. Run chmod +x on it, or name its interpreter first."
        programs = [other.name for other in path.parent.glob("*") if other.is_file() and os.access(other, os.X_OK)]
        fix = did_you_mean(path.name, programs) or " Build it first."
        return f"the program '{word}' does not exist in {self._campaign.root}.{fix}"

    def first_word_at(self, word: str, values: Values, key: str = "command") -> str:
        """Return a command's first word as it is, or as a path if this point's own PATH leads to another program."""
        campaign = self._campaign
        name = self._without_marks(word)
        if not self._path_by_point or word == places.BINARY or not is_bare_name(name):
            return word

        placeholders = {**built_ins_as_marks(campaign), **values}
        cwd = campaign.root
        if campaign.cwd:
            cwd /= self._without_marks(campaign.cwd.render(placeholders))
        points_path = self._without_marks(self._path_by_point.render(placeholders))
        program = self._program_on(points_path, name, cwd)
        if not program:
            raise SweeperError(f"{key}: the program '{name}' is not on the PATH that env gives for {describe(values)}.")

        common_path = self.search_path or os.environ.get("PATH", os.defpath)
        usual_program = self._program_on(common_path, name, Path.cwd())
        return word if program == usual_program else program

    def script_in(self, argv: Sequence[str], cwd: str, key: str = "command") -> Script | None:
        """Return the script in an interpreter's command, which is the first of its arguments that names a file."""
        root = self._campaign.root
        for position, word in enumerate(argv[1:], start=1):
            if word in _OPTIONS_IN_PLACE_OF_SCRIPT or (self._runs_elsewhere and self._is_outside_root(word)):
                return None
            for folder in (cwd, root):
                if self._is_file(os.path.join(folder, word)):  # noqa: PTH118
                    return Script(position, Path(folder, word))
            if _LOOKS_LIKE_SCRIPT.fullmatch(word):
                raise SweeperError(f"{key}: the script '{self._without_marks(word)}' does not exist in {root}.")
        return None

    def _without_marks(self, text: str) -> str:
        return without_marks(text, self._folders, self._arch)
