"""This module asks git which paths it ignores, in a repository or in a folder that is none."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from sweeper.errors import SweeperError

_NOTHING_MATCHED = 1  # the exit status of check-ignore when it finds no path ignored
_ANY_NAME = "a-name-that-no-rule-spells-out"
# A hook has these set, and they would lead git to the hook's repository from every folder.
_VARIABLES_OF_ONE_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


class _NoRepository(SweeperError):
    """A folder is in no repository."""


@contextmanager
def empty_repository() -> Iterator[Path | None]:
    """Yield a repository through which git can judge a folder that has none, or None if git is not installed."""
    if not shutil.which("git"):
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="sweeper-") as folder:
        _git(Path(folder), ["init", "--quiet", "--bare", "--template="])
        yield Path(folder)


class GitRules:
    """These rules hold in a folder and below it, down to the next repository."""

    def __init__(self, folder: Path, stand_in: Path | None) -> None:
        """`stand_in` is what `empty_repository` has given."""
        self.folder = folder
        self._has_git = stand_in is not None
        self._options: list[str] = []
        self._tracked: set[str] = set()  # with the folders above them
        if not self._has_git:
            self._require_no_rules_in(folder.parents)
        elif not self._take_repository():
            self._options = [f"--git-dir={stand_in}", f"--work-tree={folder}"]

    def _take_repository(self) -> bool:
        """Note the tracked files, which git never ignores. Return false if no repository has a say in the folder."""
        try:
            tracked_files = _git(self.folder, ["ls-files", "-z"])
        except _NoRepository:
            return False
        self._tracked.update(tracked_files)
        for parent in {PurePosixPath(file.rpartition("/")[0]) for file in tracked_files}:
            self._tracked.update(map(str, [parent, *parent.parents]))
        # A folder that a repository ignores whole, as one of dotfiles does all projects, is no part of it.
        is_disowned = not tracked_files and not (self.folder / ".git").exists() and self.ignored_among([_ANY_NAME])
        return not is_disowned

    def ignored_among(self, paths: Sequence[str]) -> set[str]:
        """Return those of some paths that git ignores. They start from the folder, and have forward slashes."""
        if not self._has_git:
            self._require_no_rules_in([self.folder / path.rpartition("/")[0] for path in paths])
            return set()
        # Without the ./, git would take a name that starts with a colon for an instruction.
        untracked = [f"./{path}" for path in paths if path not in self._tracked]
        if not untracked:
            return set()
        ignored = _git(self.folder, [*self._options, "check-ignore", "--no-index", "--stdin", "-z"], untracked)
        return {path.removeprefix("./") for path in ignored}

    @staticmethod
    def _require_no_rules_in(folders: Sequence[Path]) -> None:
        for folder in set(folders):
            if (folder / ".gitignore").exists():
                raise SweeperError(
                    f"{folder / '.gitignore'} says which files stay here, and only git can read it. Install git."
                )


def _git(folder: Path, arguments: Sequence[str], given: Sequence[str] = ()) -> list[str]:
    """Run git in a folder, and return the paths that it prints."""
    environment = {name: value for name, value in os.environ.items() if name not in _VARIABLES_OF_ONE_REPOSITORY}
    finished = subprocess.run(
        ["git", *arguments],
        input=b"".join(os.fsencode(path) + b"\0" for path in given),
        capture_output=True,
        cwd=folder,
        env={**environment, "LC_ALL": "C"},
        check=False,
    )
    if finished.returncode in (0, _NOTHING_MATCHED):
        return [os.fsdecode(path) for path in finished.stdout.split(b"\0") if path]
    complaint = finished.stderr.decode(errors="replace").strip()
    if "not a git repository" in complaint:
        raise _NoRepository(complaint)
    raise SweeperError(f"git cannot say which files of {folder} it ignores: {complaint}")
