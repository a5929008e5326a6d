"""This module turns a campaign into a message at home, and that into the campaign which a host runs."""

import logging
import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from sweeper import bundled
from sweeper.config.keys import Holds
from sweeper.config.loading import (
    KEYS_OF_ONE_RUN,
    hidden_texts,
    load_written,
    with_hidden,
    with_interpolation_escaped,
    without_hidden,
)
from sweeper.config.schema import Campaign, keys_holding
from sweeper.config.template import Command, split
from sweeper.config.yaml_file import dump_yaml, map_text, parse_yaml
from sweeper.errors import SweeperError, under
from sweeper.hosts.shipping import attachments, manifest
from sweeper.hosts.shipping.attachments import FILES, GUIDE
from sweeper.hosts.shipping.home_paths import paths_into
from sweeper.hosts.shipping.shipment import Shipment
from sweeper.hosts.workspace import Workspace
from sweeper.planning.moved_paths import NAMES_AT_HOME, HomePaths
from sweeper.planning.provenance import git_state
from sweeper.store.runs import Json

log = logging.getLogger("sweeper")

# Private characters stand for the workspace, whose path only the host knows.
_WORKSPACE = "\ue001"
_QUOTED_WORKSPACE = "\ue002"  # within single quotes, which `shlex` puts round any word that has it
_ROOT = f"{_WORKSPACE}/{FILES}"
# These name points and runs, which are the same on every host. A path in a value is moved as a program gets it.
_KEYS_KEPT_AS_WRITTEN = ("params", "points", "derive", "where", "baseline", "label")


def for_host(campaign: Campaign, shipment: Shipment) -> Json:
    """Return the message from which a host loads the campaign. It has the hidden values, so no file may hold it."""
    paths = paths_into(campaign.root)
    written = without_hidden(campaign) | {
        key: campaign.resolved[key] for key in KEYS_OF_ONE_RUN if key in campaign.resolved
    }
    written.pop("hosts", None)
    written = _with_paths_moved(_with_commands_quoted(written, campaign, paths), campaign, paths)
    written["root"] = _ROOT

    for key, place in attachments.places_of_pickles(campaign).items():
        written[key] = f"{_WORKSPACE}/{place}:{campaign.functions[key].name}"
    if attachments.guiding_store(campaign):
        written["search"] = {**written["search"], "from": f"{_WORKSPACE}/{GUIDE}"}
    return {
        "campaign": dump_yaml(written),  # JSON would lose how a number was typed
        "hidden": {name: paths.moved(text, _ROOT) for name, text in hidden_texts(campaign).items()},
        "stand_ins": {name: campaign.resolved["env"][name] for name in campaign.hidden},
        "source": campaign.source,
        "typed": list(campaign.typed),
        "is_dictionary": campaign.is_dictionary,
        "file": _file_on_host(campaign.file, campaign.root),
        "points_file": _file_on_host(campaign.points_file, campaign.root),
        "facts": {"git": git_state(campaign.root), NAMES_AT_HOME: paths.names},  # no repository is sent
        "import_folders": _import_folders(campaign, shipment),
        "python_of_pickle": _python_release() if attachments.has_bytecode(campaign) else None,
    }


def _with_commands_quoted(written: dict[str, Any], campaign: Campaign, paths: HomePaths) -> dict[str, Any]:
    """Return a campaign in whose lines of words no absolute path can fall apart, as a host's may have spaces."""

    def has_path(command: Command) -> bool:
        return any(paths.occur_in(word.text) for word in command.words)

    def quoted(command: Command) -> str:
        words = [paths.moved(word.text, f"{_QUOTED_WORKSPACE}/{FILES}") for word in command.words]
        return with_interpolation_escaped(shlex.join(words))

    written = dict(written)
    for key, command in (("command", campaign.command), ("prefix", campaign.prefix)):
        if written.get(key) and has_path(command):
            written[key] = quoted(command)
    if campaign.service and has_path(campaign.service.command):
        written["service"] = {**written["service"], "command": quoted(campaign.service.command)}
    if campaign.container and any(map(paths.occur_in, campaign.container.args)):
        words = [with_interpolation_escaped(word) for word in campaign.container.args]
        written["container"] = {**written["container"], "args": words}
    for name, options in (campaign.resolved.get("profiler_args") or {}).items():
        if isinstance(options, str) and paths.occur_in(options):
            words = [with_interpolation_escaped(word) for word in split(options)]
            written["profiler_args"] = {**written["profiler_args"], name: words}
    for key, build in (("build", campaign.build), ("host_build", campaign.host_build)):
        if build and any(map(has_path, build.run)):
            other_keys = written[key] if isinstance(written[key], dict) else {}
            written[key] = {**other_keys, "run": list(map(quoted, build.run))}
    return written


def _with_paths_moved(written: dict[str, Any], campaign: Campaign, paths: HomePaths) -> dict[str, Any]:
    """Return a campaign whose absolute paths into its folder lead into the host's copy, except in names and values."""

    def moved(part: Any) -> Any:
        return map_text(part, lambda text: paths.moved(text, _ROOT))

    on_host = {key: part if key in _KEYS_KEPT_AS_WRITTEN else moved(part) for key, part in written.items()}
    if campaign.reference_values:
        on_host["verify"] = {**on_host["verify"], "against": written["verify"]["against"]}
    return on_host


def _file_on_host(file: str, root: Path) -> str:
    """Return where a host has one of the campaign's own files, or an empty text if that is outside its folder."""
    path = Path(os.path.normpath(file))
    if not file or not path.is_relative_to(root) or path.is_relative_to(bundled.CONF):
        return ""
    return f"{_ROOT}/{path.relative_to(root).as_posix()}"


def _import_folders(campaign: Campaign, shipment: Shipment) -> list[str]:
    """Return the sent folders that a Python caller imports from, which its function's process must import from too."""
    if not campaign.function or not campaign.is_dictionary:
        return []
    folders = [Path(entry).resolve() for entry in sys.path]
    places = [
        Path(FILES, folder.relative_to(campaign.root)).as_posix()
        for folder in folders
        if folder.is_relative_to(campaign.root)
    ]
    return [place for place in dict.fromkeys(places) if shipment.manifest.get(place) == manifest.Entry(manifest.FOLDER)]


def _python_release() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"


# ---- On the host ----


def load_on_host(message: Mapping[str, Any], workspace: Workspace) -> Campaign:
    """Return the campaign of a message, set in a workspace that has been sent its files."""
    top = workspace.path.resolve()
    sys.path += [str(top / folder) for folder in message["import_folders"] if str(top / folder) not in sys.path]

    def placed(text: str) -> str:
        if _WORKSPACE not in text and _QUOTED_WORKSPACE not in text:  # so that a number keeps how it was typed
            return text
        return text.replace(_WORKSPACE, str(top)).replace(_QUOTED_WORKSPACE, str(top).replace("'", "'\"'\"'"))

    written = parse_yaml(message["campaign"])
    with under(message["source"]):
        _require_same_python(message["python_of_pickle"])
        _require_plain_path(top, written)
        with _without_warnings():
            campaign = load_written(map_text(written, placed), message["source"])
    campaign = with_hidden(campaign, map_text(message["hidden"], placed), message["stand_ins"])
    return replace(
        campaign,
        file=placed(message["file"]),
        points_file=placed(message["points_file"]),
        typed=tuple(message["typed"]),
        is_dictionary=message["is_dictionary"],
        facts_from_home=message["facts"],
    )


def _require_same_python(release_at_home: str | None) -> None:
    if release_at_home and release_at_home != _python_release():
        raise SweeperError(
            f"function: it was defined in Python {release_at_home}, whose compiled code this host's Python "
            f"{_python_release()} cannot run. Put it in a file of its own and import it, or name a Python "
            f"{release_at_home} as the host's `python`."
        )


def _require_plain_path(top: Path, written: Mapping[str, Any]) -> None:
    """Raise if a path that goes into templates could be taken for a placeholder."""
    texts: list[str] = []
    map_text([written.get(key) for key in keys_holding(Holds.TEMPLATES)], texts.append)
    if "{" in str(top) and any(_WORKSPACE in text or _QUOTED_WORKSPACE in text for text in texts):
        raise SweeperError(
            f"its absolute paths cannot be moved to {top}, which has a brace. Write them as relative paths."
        )


@contextmanager
def _without_warnings() -> Iterator[None]:
    """Keep back what loading a campaign warns of, since home has told the user already."""

    def is_wanted(record: logging.LogRecord) -> bool:
        return record.levelno > logging.WARNING

    log.addFilter(is_wanted)
    try:
        yield
    finally:
        log.removeFilter(is_wanted)
