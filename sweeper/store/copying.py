"""A merge, an edit or a gathering copies the files that are not results between stores through these functions.

`target` is the folder where a replacement is being staged, and `beside` is the store that its files will join. A
gathering stages nothing, so there the two are one.
"""

import json
import os
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from sweeper.store import command_files
from sweeper.store.folder import Store
from sweeper.store.runs import Json


def rewrite_commands(source: Store, target: Store, change: Callable[[Json], Json]) -> None:
    """Copy all the launches' commands, each as a function changes it."""
    for path in command_files.files(source.command_folder):
        commands = [change(json.loads(line)) for line in command_files.whole_lines(path)]
        target.write_text(target.command_folder / path.name, command_files.as_lines(commands))


def copy_commands(source: Store, target: Store, beside: Store) -> None:
    """Copy the files of commands that the other two stores lack, or have fewer lines of."""
    for path in command_files.files(source.command_folder):
        copies = [store.command_folder / path.name for store in (target, beside)]
        if any(copy.exists() and copy.stat().st_size == path.stat().st_size for copy in copies):
            continue
        lines = command_files.whole_lines(path)
        if all(len(command_files.whole_lines(copy)) < len(lines) for copy in copies):
            target.write_text(target.command_folder / path.name, command_files.as_lines(map(json.loads, lines)))


def copy_plans_and_nodes(source: Store, target: Store, beside: Store) -> None:
    """Copy the files under plans/ and nodes/ that the other two stores lack, or have less of."""
    for path in [*source.plans.glob("[!.]*"), *source.node_folder.glob("[!.]*")]:
        name = path.relative_to(source.path)
        if _has_more(path, target.path / name) and _has_more(path, beside.path / name):
            with target.writing(target.path / name) as temporary:
                shutil.copyfile(path, temporary)


def _has_more(path: Path, copy: Path) -> bool:
    return not copy.exists() or copy.stat().st_size < path.stat().st_size


def copy_logs(source: Store, target: Store, launch_ids: Collection[str]) -> None:
    """Copy the logs of some launches. Those that shared a process have links to its folder, which is copied once."""
    _take_logs(source, target, launch_ids, shutil.copy2)


def link_logs(source: Store, target: Store, launch_ids: Collection[str]) -> None:
    """Do as `copy_logs` does, but let the two stores share the files where they can."""
    _take_logs(source, target, launch_ids, _link_or_copy)


def relink_shared_logs(source: Store, target: Store) -> None:
    """Bring up to date the logs that launches share. That of a service goes on growing after they are stored."""
    shared_names = {path.readlink().name for path in source.logs.glob("*") if path.is_symlink()}
    for name in shared_names:
        if (source.logs / name).is_dir() and (target.logs / name).is_dir():
            shutil.copytree(source.logs / name, target.logs / name, copy_function=_link_or_copy, dirs_exist_ok=True)


def link_store(source: Store, target: Store) -> None:
    """Make a new store that shares all of another's files. An edit of it replaces files, and so changes only it."""
    shutil.copytree(source.path, target.path, symlinks=True, copy_function=_link_or_copy)


def _link_or_copy(source: str, target: str) -> None:
    Path(target).unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:  # not every file system has hard links
        shutil.copy2(source, target)


def _take_logs(source: Store, target: Store, launch_ids: Collection[str], copy: Callable[[str, str], object]) -> None:
    for launch_id in {path.name for path in source.logs.glob("*")}.intersection(launch_ids):
        folder = (source.logs / launch_id).resolve()
        if not folder.is_dir():
            continue
        if not (target.logs / folder.name).exists():
            shutil.copytree(folder, target.logs / folder.name, copy_function=copy)
        if folder.name != launch_id:
            target.share_logs(folder.name, launch_id)
