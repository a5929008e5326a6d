"""Where the user names no parameters, they are guessed from what varies between the logs."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sweeper.importer import file_names
from sweeper.importer.command_lines import arguments_of, origin_of
from sweeper.importer.distributed_jobs import job_names
from sweeper.importer.launches import LoggedLaunch
from sweeper.importer.parameter_texts import Texts

_FILE = "file"  # the parameter that tells logs apart where their arguments do not


def guess_parameters(launches: Sequence[LoggedLaunch], stored_names: list[str] | None) -> list[Texts]:
    """Return each launch's parameters: the arguments that vary, or else its file's name.

    `stored_names` are the parameters of the store, if there is one.
    """
    arguments_by_launch = [arguments_of(launch.command) if launch.command else {} for launch in launches]
    names = _parameter_names(arguments_by_launch, stored_names)
    labels = _file_labels(launches)

    points = []
    for launch, arguments in zip(launches, arguments_by_launch, strict=True):
        texts = arguments
        if not arguments or names == [_FILE]:  # otherwise its arguments say which point it is, in whichever file
            texts = {_FILE: labels[launch.naming_path], **arguments}
        points.append({name: texts.get(name) for name in names})
    return points


def _parameter_names(arguments_by_launch: Sequence[dict[str, str]], stored_names: list[str] | None) -> list[str]:
    """Return the store's parameters if they fit these logs. Otherwise return what tells the logs apart."""
    commands = [arguments for arguments in arguments_by_launch if arguments]
    all_names = dict.fromkeys(name for arguments in commands for name in arguments)
    varying = [name for name in all_names if len({arguments.get(name) for arguments in commands}) > 1]
    varying = list({name.lower(): name for name in varying}.values())  # a store cannot have both n and N

    if stored_names is not None and set(varying) <= set(stored_names) <= {*all_names, _FILE}:
        return stored_names
    if not varying or len(commands) < len(arguments_by_launch):
        return [*varying, _FILE]
    return varying


def _file_labels(launches: Sequence[LoggedLaunch]) -> dict[Path, str]:
    """Return the value of `file` for each log: its name, with as much of its folder as tells it from the others."""
    names = file_names.bare_names(launch.naming_path for launch in launches)
    names |= job_names(_stated_ranks(launches), names)
    if not file_names.are_distinct(names):
        return file_names.with_folders(names)

    # One command's summary log and metrics log are one point. Two timings of it are probably of two versions.
    timing_names = {names[launch.naming_path] for launch in launches if launch.profile.kind.is_timed}
    if len(timing_names) == 1 and _have_one_command(launches):
        return dict.fromkeys(names, timing_names.pop())
    return names


def _stated_ranks(launches: Sequence[LoggedLaunch]) -> dict[Path, int]:
    """Return the rank of each file whose content states one, and no other."""
    ranks_by_file = defaultdict(set)
    for launch in launches:
        ranks_by_file[launch.naming_path].add(launch.profile.rank)
    only_ranks = {path: ranks.pop() for path, ranks in ranks_by_file.items() if len(ranks) == 1}
    return {path: rank for path, rank in only_ranks.items() if rank is not None}


def _have_one_command(launches: Sequence[LoggedLaunch]) -> bool:
    commands = {launch.command and origin_of(launch.naming_path, launch.command) for launch in launches}
    return len(commands) == 1 and None not in commands
