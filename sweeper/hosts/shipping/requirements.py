"""This module refuses a campaign that names a file which a host would not get."""

import json
import os
import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from sweeper.config.schema import Campaign
from sweeper.dependencies.files import status_of
from sweeper.dependencies.places import Places, is_installed_code
from sweeper.errors import SweeperError
from sweeper.hosts.shipping.named_paths import NamedPath, Use
from sweeper.hosts.shipping.own_output import WrittenAtHome
from sweeper.hosts.shipping.selection import Reason, Selection, is_under_ignore, steps_to
from sweeper.text.display import printable

_WAYS_OUT = {
    Reason.CREDENTIAL: "Pass the secret under env, or keep the file on the host and name its absolute path there.",
    Reason.ENVIRONMENT: "Make one on the host, and activate it in the host's `setup`.",
    Reason.LINK_ABOVE: "Link to only what the campaign needs.",
    Reason.UNREADABLE: "Allow reading it.",
}
_USUAL_WAY_OUT = "Copy it to another place in the campaign's folder."


def require_inside(campaign: Campaign, named_paths: Sequence[NamedPath]) -> None:
    """Raise if a relative path leaves the campaign's folder. On a host it would lead to something else."""
    for named in named_paths:
        if named.leaves_folder and (named.use is not Use.MENTIONED or os.path.lexists(campaign.root / named.path)):
            raise SweeperError(
                f"{named.key}: '{printable(named.path)}' is outside {campaign.root}, and only that folder goes to a "
                "host. Set root to a folder that holds both, or put a symbolic link to it in this one and name the "
                "link. For a file that is on the host, write its absolute path."
            )


def require_function_inside(campaign: Campaign, key: str, file: Path) -> None:
    """Raise if a function's file could not be imported on a host as it is here."""
    root = campaign.root
    if not file.is_relative_to(root):
        if campaign.is_dictionary and file.is_file() and not is_installed_code(str(file)):
            raise SweeperError(
                f"{key}: {file} is outside {root}, and only that folder goes to a host. Set root to a folder that "
                "holds it."
            )
        return
    folders = [folder for folder in file.parents if folder.is_relative_to(root)]
    if all((folder / "__init__.py").exists() for folder in folders):
        raise SweeperError(
            f"{key}: {file.name} is in the package {root.name}, and a host gets only what is within that folder, "
            "under another name. Set root to the folder above the package."
        )


def require_sent(
    campaign: Campaign, named_paths: Sequence[NamedPath], selection: Selection, written: WrittenAtHome
) -> None:
    """Raise if the campaign needs something that is here, and that the selection leaves out."""
    places = Places(campaign.root, campaign.root, campaign.ignore)
    outputs = {step for named in named_paths if named.use is Use.WRITTEN for step in steps_to(named.path)}

    def is_missed(named: NamedPath, obstacle: str) -> bool:
        status = status_of(campaign.root / named.path)
        if not status or named.use is Use.WRITTEN:
            return False
        if named.use is Use.NEEDED:
            return True
        is_output = named.path in outputs or written.is_output(str(campaign.root / named.path), status)
        is_for_results = selection.left_out[obstacle] is Reason.OUTPUTS and named.path == obstacle
        return not (is_output or is_for_results or is_under_ignore(places, named.path))

    for named in named_paths:
        obstacle = selection.obstacle_to(named.path)
        if obstacle and is_missed(named, obstacle):
            raise SweeperError(_refusal(campaign, named, obstacle, selection.left_out[obstacle]))


def _refusal(campaign: Campaign, named: NamedPath, obstacle: str, reason: Reason) -> str:
    subject = "it" if obstacle == named.path else f"'{obstacle}'"
    message = f"{named.key}: '{named.path}' is not sent to a host, since {subject} {reason}. "
    override = _override_that_adds_input(campaign, named.path)
    if reason.yields_to_inputs:
        message += f"To send it, list it under inputs, as in {override}."
        if named.key == "command" and named.use is Use.NEEDED:
            message += " To make it on each host instead, add build."
    elif reason is Reason.CREDENTIAL_BY_NAME:
        message += f"If it holds none, list it under inputs by its whole name, as in {override}."
    else:
        message += _WAYS_OUT.get(reason, _USUAL_WAY_OUT)
    if named.use is Use.MENTIONED:
        message += " If the program does not read it, list it under ignore."
    return printable(message)


def _override_that_adds_input(campaign: Campaign, path: str) -> str:
    """Return the word to type so that `inputs` has a path, besides what it has already."""
    entries = [*(pattern.text for pattern in campaign.inputs), path]
    written = [
        entry if re.fullmatch(r"[\w./-]+", entry) else json.dumps(entry, ensure_ascii=False) for entry in entries
    ]
    return shlex.quote(f"inputs=[{','.join(written)}]")


def folders_to_write_in(root: Path, named_paths: Sequence[NamedPath], selection: Selection) -> list[str]:
    """Return the folders that are left out, but that the campaign names as places for new files. They go empty."""
    possible_folders = {folder for named in named_paths for folder in (named.path, posixpath.dirname(named.path))}
    folders = set()
    for folder in possible_folders:
        obstacle = selection.obstacle_to(folder)
        if obstacle is None or obstacle not in steps_to(folder):  # it is sent, or lies behind a link
            continue
        if selection.left_out[obstacle].yields_to_inputs and os.path.isdir(root / folder):  # noqa: PTH112
            folders.update(steps_to(folder))
    return sorted(folders)
