"""This module walks the campaign's folder, and decides what goes to a host and what stays."""

import os
import posixpath
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from sweeper.config.schema import Campaign
from sweeper.dependencies.folder import is_environment, is_store
from sweeper.dependencies.places import Places
from sweeper.errors import SweeperError
from sweeper.hosts.shipping.credentials import has_name_of_credential
from sweeper.hosts.shipping.git_rules import GitRules, empty_repository
from sweeper.hosts.shipping.home_paths import is_of_one_machine
from sweeper.hosts.shipping.selection import File, Reason, Selection, is_under_ignore, steps_to
from sweeper.store.folder import Store
from sweeper.text.display import joined_by_and, printable, quantity
from sweeper.user_cache import usual_cache_folder

# By judgement, a folder past one of these limits holds far more than a campaign needs. `inputs` does not count.
MOST_FILES = 20_000
MOST_BYTES = 10**9

_NAMES_OF_TOOLS = frozenset({".git", ".hg", ".svn", "__pycache__", ".ipynb_checkpoints", ".DS_Store"})
_MOST_NAMED_IN_REFUSAL = 3


@dataclass(frozen=True)
class Wishes:
    """These are the paths that the campaign asks for."""

    inputs: Collection[str]  # the files that `inputs` matches
    inputs_by_name: Collection[str]  # its entries as they are written
    named: Collection[str]  # the files and folders that other keys name


@dataclass(frozen=True)
class _Folder:
    """This is a folder that the walk has yet to list."""

    path: str  # empty for the campaign's own
    real_path: Path
    rules: GitRules
    reason: Reason | None = None  # why all in it stays, apart from what `inputs` asks for


def select(campaign: Campaign, store: Store, wishes: Wishes) -> Selection:
    """Return what goes of the campaign's folder, as far as names can tell. Raise if that is too much."""
    if not campaign.root.is_dir():
        raise SweeperError(f"root: {campaign.root} is not a folder on this machine, from which a host gets its copy.")
    if _home_folder().is_relative_to(campaign.root):
        raise SweeperError(
            f"hosts: the campaign's folder is {campaign.root}, so your whole home folder would be sent. Move the "
            "campaign to a folder of its own, or name that folder under root."
        )
    with empty_repository() as stand_in:
        return _Walk(campaign, store, wishes, stand_in).run()


def _home_folder() -> Path:
    return Path(os.path.expanduser("~")).resolve()  # noqa: PTH111


def _with_folders_above(paths: Iterable[str]) -> set[str]:
    return {step for path in paths for step in steps_to(path)}


class _Walk:
    """A walk goes one level at a time, so that git is asked about many paths at once."""

    def __init__(self, campaign: Campaign, store: Store, wishes: Wishes, stand_in: Path | None) -> None:
        self._root = campaign.root
        self._places = Places(campaign.root, store.path, campaign.ignore)
        self._has_ignore = bool(campaign.ignore)
        self._stand_in = stand_in
        self._wishes = wishes
        self._inputs = _with_folders_above([*wishes.inputs, *wishes.inputs_by_name])
        self._inputs_by_name = _with_folders_above(wishes.inputs_by_name)
        self._named = _with_folders_above(wishes.named)
        self._reason_by_real_path = {
            self._root / "outputs": Reason.OUTPUTS,
            Path("outputs").resolve(): Reason.OUTPUTS,
            store.path.resolve(): Reason.STORE,
            usual_cache_folder().resolve(): Reason.TOOLS,
        }
        self._copies = {self._root: "."}  # where the content of each real folder is sent to
        self._selection = Selection()
        self._file_counts: Counter[str] = Counter()  # by the first name of the path, as are the sizes
        self._sizes: Counter[str] = Counter()

    def run(self) -> Selection:
        level = [_Folder("", self._root, GitRules(self._root, self._stand_in))]
        while level:
            folders_by_rules = defaultdict(list)
            for folder in level:
                folders_by_rules[folder.rules].append(folder)
            level = []
            for rules, folders in folders_by_rules.items():
                level += self._visit(rules, folders)
            self._require_within_limits()
        return self._selection

    def _visit(self, rules: GitRules, folders: list[_Folder]) -> list[_Folder]:
        """Decide on all that is in some folders, and return the subfolders that are to be listed."""
        children = {}
        for folder in folders:
            start = "".join(f"{part}/" for part in folder.real_path.relative_to(rules.folder).parts)
            for child in self._listing(folder):
                children[start + child.name] = (folder, child)
        ignored = rules.ignored_among(list(children))

        subfolders = []
        for path_for_git, (folder, child) in children.items():
            path = posixpath.join(folder.path, child.name)
            try:
                subfolder = self._take(path, child, folder, is_ignored=path_for_git in ignored)
            except OSError:
                self._selection.leave_out(path, Reason.UNREADABLE)
                continue
            if subfolder:
                subfolders.append(subfolder)
        return subfolders

    def _listing(self, folder: _Folder) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(folder.real_path) as children:
                return sorted(children, key=lambda child: child.name)
        except OSError as error:
            if not folder.path:
                raise SweeperError(f"root: {folder.real_path}: {error.strerror}.") from None
            self._selection.leave_out(folder.path, Reason.UNREADABLE)
            return []

    def _take(self, path: str, child: os.DirEntry[str], parent: _Folder, *, is_ignored: bool) -> _Folder | None:
        """Add a path to the selection, or say why not. Return the folder that it is, if that is to be listed."""
        real_path = os.path.realpath(child) if child.is_symlink() else child.path
        reason = (
            self._firm_reason(path, child, real_path)
            or parent.reason
            or self._soft_reason(path, real_path, is_ignored=is_ignored)
        )
        is_overruled = reason and reason.yields_to_inputs and path in self._inputs
        if reason and not is_overruled:
            self._selection.leave_out(path, reason)
            return None

        rules = parent.rules
        if child.is_symlink():
            target = self._target_on_host(path, child, Path(real_path))
            if target:
                self._selection.links[path] = target
                return None
        if not child.is_dir():
            self._take_file(path, child, real_path)
            return None

        self._selection.folders.append(path)
        if child.is_symlink():
            self._copies[Path(real_path)] = path
        if child.is_symlink() or Path(real_path, ".git").exists():
            rules = GitRules(Path(real_path), self._stand_in)
        return _Folder(path, Path(real_path), rules, reason)

    def _take_file(self, path: str, child: os.DirEntry[str], real_path: str) -> None:
        if not child.is_file():  # a socket, a pipe or a device
            self._selection.leave_out(path, Reason.TOOLS)
            return
        status = Path(real_path).stat()  # on Windows, a listing has no inode
        self._selection.files[path] = File(real_path, status)
        if path not in self._inputs:
            first_name = path.partition("/")[0]
            self._file_counts[first_name] += 1
            self._sizes[first_name] += status.st_size

    # ---- Why a path stays ----

    def _firm_reason(self, path: str, child: os.DirEntry[str], real_path: str) -> Reason | None:
        """Return why a path stays even if a pattern of `inputs` matches it."""
        if child.name in _NAMES_OF_TOOLS:
            return Reason.TOOLS
        is_folder = child.is_dir()
        if is_folder and (is_store(real_path) or Path(real_path, ".hosts").is_dir()):
            return Reason.STORE
        if is_folder and (child.name == ".venv" or is_environment(real_path)):
            return Reason.ENVIRONMENT
        if is_folder and child.is_symlink() and self._holds_too_much(Path(real_path)):
            return Reason.LINK_ABOVE
        reason_of_place = self._reason_by_real_path.get(Path(real_path)) if is_folder else None
        if reason_of_place and not reason_of_place.yields_to_inputs:
            return reason_of_place
        if self._is_named_as_credential(path, child, real_path):
            return Reason.CREDENTIAL_BY_NAME
        return None

    def _holds_too_much(self, folder: Path) -> bool:
        return folder in self._root.parents or _home_folder().is_relative_to(folder)

    def _is_named_as_credential(self, path: str, child: os.DirEntry[str], real_path: str) -> bool:
        """Return whether a path or its target has such a name. A name can mislead, so `inputs` may spell it out."""
        if path in self._inputs_by_name and (path in self._wishes.inputs_by_name) != child.is_dir():
            return False  # it is that very file, or a folder on the way to it
        if has_name_of_credential(path.split("/"), is_folder=child.is_dir()):
            return True
        if not child.is_symlink():
            return False
        own_parts = [part for part in Path(real_path).parts if part not in self._root.parts]
        return bool(own_parts) and has_name_of_credential(own_parts, is_folder=child.is_dir())

    def _soft_reason(self, path: str, real_path: str, *, is_ignored: bool) -> Reason | None:
        """Return why a path stays unless `inputs` asks for it."""
        if real_path.endswith("outputs") or path == "outputs":
            reason_of_place = Reason.OUTPUTS if path == "outputs" else self._reason_by_real_path.get(Path(real_path))
            if reason_of_place:
                return reason_of_place
        if is_ignored:
            return Reason.GIT
        if self._has_ignore and is_under_ignore(self._places, path) and not self._is_named(path):
            return Reason.IGNORE
        return None

    def _is_named(self, path: str) -> bool:
        return path in self._named or any(step in self._wishes.named for step in steps_to(path))

    # ---- Links ----

    def _target_on_host(self, path: str, link: os.DirEntry[str], real_path: Path) -> str | None:
        """Return what a link is to point to on the host, or None if what it leads to goes in its place."""
        written = os.readlink(link).replace(os.sep, "/")  # noqa: PTH115
        if not posixpath.isabs(written) and self._stays_in_its_copy(link, written):
            return written
        for real_folder, copy in self._copies.items():
            if real_path.is_relative_to(real_folder):
                target = PurePosixPath(copy, *real_path.relative_to(real_folder).parts)
                return posixpath.relpath(f"/{target}", f"/{posixpath.dirname(path)}")
        is_the_hosts_own = not real_path.exists() or is_of_one_machine(written, self._root)
        if posixpath.isabs(written) and is_the_hosts_own:
            return written
        link.stat()  # which raises if it leads nowhere
        return None

    def _stays_in_its_copy(self, link: os.DirEntry[str], written: str) -> bool:
        """Return whether a relative target never leaves the sent folder that its link is in."""
        folder = Path(link.path).parent
        top = max((real for real in self._copies if folder.is_relative_to(real)), key=lambda real: len(real.parts))
        target = posixpath.normpath(posixpath.join(folder.relative_to(top).as_posix(), written))
        return target.partition("/")[0] != ".."

    # ---- Limits ----

    def _require_within_limits(self) -> None:
        if self._sizes.total() > MOST_BYTES:
            limit = quantity(MOST_BYTES, "B")
            largest = [
                f"{name} ({quantity(size, 'B')})" for name, size in self._sizes.most_common(_MOST_NAMED_IN_REFUSAL)
            ]
        elif self._file_counts.total() > MOST_FILES:
            limit = f"{MOST_FILES:,} files"
            largest = [f"{name} ({count:,})" for name, count in self._file_counts.most_common(_MOST_NAMED_IN_REFUSAL)]
        else:
            return
        raise SweeperError(
            f"hosts: {self._root} has more than {limit} to send. The most is in "
            f"{printable(joined_by_and(largest))}. List what the campaign does not "
            "need in .gitignore or under ignore, and what it does need under inputs, which has no limit."
        )
