"""A shipment is all that a campaign's hosts get. It is packed once, and each host is then sent what it lacks."""

import hashlib
import json
import logging
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sweeper import bundled
from sweeper.build.sources import Sources
from sweeper.config.schema import Campaign
from sweeper.config.secrets import Secrets, is_secret_name
from sweeper.dependencies.folder import is_for_people
from sweeper.errors import under
from sweeper.hashing import digest
from sweeper.hosts.shipping import attachments, credentials, manifest, own_output, requirements
from sweeper.hosts.shipping.attachments import FILES
from sweeper.hosts.shipping.contents import Content, Contents
from sweeper.hosts.shipping.home_paths import paths_into
from sweeper.hosts.shipping.manifest import Entry, Manifest
from sweeper.hosts.shipping.named_paths import NamedPath, NamedPaths, Use
from sweeper.hosts.shipping.selection import File, Reason, Selection, steps_to
from sweeper.hosts.shipping.side_files import SideFiles
from sweeper.hosts.shipping.walking import Wishes, select
from sweeper.planning.hidden_values import secrets_of
from sweeper.store.folder import Store
from sweeper.text.display import listed, printable

log = logging.getLogger("sweeper")

_MOST_LISTED = 8  # of the files that are held back, so that the message stays a line or two


@dataclass(frozen=True)
class Parcel:
    """A parcel is one content that a host may ask for."""

    source: Path | bytes
    size: int
    is_essential: bool  # without it, the host would not measure what the shipment's digest stands for


@dataclass
class Shipment:
    """A shipment says what a workspace is to hold, and where on this machine each content is."""

    purpose: str  # a hash of the campaign's keys
    digest: str = ""  # a hash of the files that results may depend on
    side_files: SideFiles = field(default_factory=SideFiles)  # the other files of the campaign's folder
    manifest: Manifest = field(default_factory=dict)
    parcels: dict[str, Parcel] = field(default_factory=dict)  # by their hashes
    selection: Selection = field(default_factory=Selection)  # of the campaign's folder, with what stays at home

    def add_file(self, path: str, source: Path | bytes, content: Content, *, is_essential: bool) -> None:
        self.manifest[path] = Entry(content.kind, content.sha256)
        if is_essential or content.sha256 not in self.parcels:
            self.parcels[content.sha256] = Parcel(source, content.size, is_essential)


def pack(campaign: Campaign, store: Store) -> Shipment:
    """Return what the campaign's hosts get. Raise if that is too much, or lacks something that the campaign names."""
    keys = {key: value for key, value in campaign.resolved.items() if key != "hosts"}
    shipment = Shipment(purpose=digest(json.dumps(keys, sort_keys=True, default=str)))
    contents = Contents(campaign.root)
    with under(campaign.source):
        _Packer(campaign, store, contents, shipment).pack_folder()
        _attach(campaign, contents, shipment)
    contents.save()
    return shipment


def _attach(campaign: Campaign, contents: Contents, shipment: Shipment) -> None:
    """Add pickled functions and a guiding store. A pickle's name stands for it, and a guide changes no result."""
    for key, place in attachments.places_of_pickles(campaign).items():
        pickled = attachments.pickle_for_host(campaign, key)
        content = Content(hashlib.sha256(pickled).hexdigest(), len(pickled), is_credential=False, kind=manifest.FILE)
        shipment.add_file(place, pickled, content, is_essential=True)
    guide = attachments.guiding_store(campaign)
    if guide:
        for path, file in attachments.files_of_guide(guide).items():
            shipment.add_file(path, file, contents.of(str(file), file.stat()), is_essential=True)


class _Packer:
    """A packer adds the campaign's folder to a shipment."""

    def __init__(self, campaign: Campaign, store: Store, contents: Contents, shipment: Shipment) -> None:
        self._campaign = campaign
        self._store = store
        self._contents = contents
        self._shipment = shipment
        self._written = own_output.WrittenAtHome(store, secrets_of(campaign))
        self._asked_for: set[str] = set()  # the paths that the campaign names, or that `inputs` matches

    def pack_folder(self) -> None:
        campaign = self._campaign
        collector = NamedPaths(campaign, paths_into(campaign.root))
        patterns = collector.input_patterns()
        named_paths = collector.collect() + [NamedPath("inputs", pattern, Use.NEEDED) for pattern in patterns]
        pickled_keys = attachments.places_of_pickles(campaign).keys()
        named_paths = [named for named in named_paths if named.key not in pickled_keys]
        for key, function in campaign.functions.items():
            if key not in pickled_keys:
                requirements.require_function_inside(campaign, key, campaign.root / function.file)
        requirements.require_inside(campaign, named_paths)

        selection = self._select(named_paths, patterns) if _needs_folder(campaign, named_paths) else Selection()
        contents = self._inspect(selection)
        requirements.require_sent(campaign, named_paths, selection, self._written)
        selection.folders += requirements.folders_to_write_in(campaign.root, named_paths, selection)
        _tell_what_is_held_back(selection)
        self._add(selection, contents)

    def _select(self, named_paths: Sequence[NamedPath], patterns: Sequence[str]) -> Selection:
        root = self._campaign.root
        sources = Sources(root)
        files = [file for pattern in patterns for file in sources.matching(pattern)]
        files += [file.resolve() for file in files]  # a link is of no use without its target
        inputs = {file.relative_to(root).as_posix() for file in files if file.is_relative_to(root)}
        named = {named.path for named in named_paths if named.use is not Use.WRITTEN}
        self._asked_for = inputs | named
        return select(self._campaign, self._store, Wishes(inputs=inputs, inputs_by_name=set(patterns), named=named))

    def _inspect(self, selection: Selection) -> dict[str, Content]:
        """Return the content of each file, after leaving out those that turn out to be no part of the campaign."""
        printed_to = own_output.files_printed_to()
        secrets = _secrets_by_name(self._campaign)
        contents = {}
        for path, file in list(selection.files.items()):
            is_printed_to = own_output.id_of(file.status) in printed_to
            if is_printed_to:
                self._contents.note_as_log(file.source, file.status)
            is_own_output = is_printed_to or self._written.is_output(file.source, file.status)
            if is_own_output and path not in self._asked_for:
                selection.leave_out(path, Reason.OWN_OUTPUT)
                continue
            try:
                contents[path] = self._contents.of(file.source, file.status)
                if contents[path].is_credential or _spells_out(secrets, file):
                    selection.leave_out(path, Reason.CREDENTIAL)
            except OSError:
                selection.leave_out(path, Reason.UNREADABLE)

        for path in list(selection.links):
            obstacle = selection.obstacle_to(path)
            if obstacle and selection.left_out[obstacle] is Reason.CREDENTIAL:
                selection.leave_out(path, Reason.CREDENTIAL)
        return contents

    def _add(self, selection: Selection, contents: dict[str, Content]) -> None:
        shipment = self._shipment
        shipment.selection = selection
        shipment.manifest[FILES] = Entry(manifest.FOLDER)
        for path in selection.folders:
            shipment.manifest[f"{FILES}/{path}"] = Entry(manifest.FOLDER)
        for path, target in selection.links.items():
            shipment.manifest[f"{FILES}/{path}"] = Entry(manifest.LINK, target)

        counted = list(selection.links)  # folders do not count, since --out and --output make some
        for path in sorted(selection.files, key=lambda path: selection.files[path].status.st_mtime_ns):
            file = selection.files[path]
            is_essential = self._may_be_read(path, file)
            shipment.add_file(f"{FILES}/{path}", Path(file.source), contents[path], is_essential=is_essential)
            if is_essential:
                counted.append(path)
            else:
                shipment.side_files.hashes[path] = contents[path].sha256
        shipment.side_files.exceptions.extend(path for path in counted if is_for_people(path.rpartition("/")[2]))
        shipment.digest = digest(json.dumps([(path, shipment.manifest[f"{FILES}/{path}"]) for path in sorted(counted)]))

    def _may_be_read(self, path: str, file: File) -> bool:
        """Return whether results may depend on a file. The campaign's own counts by its keys, and not by its text."""
        if path in self._asked_for:
            return True
        is_log = self._contents.was_log(file.source, file.status)
        if is_log or self._written.was_shown(file.source, file.status) or file.source == self._campaign.file:
            return False
        is_in_named_folder = not self._asked_for.isdisjoint(steps_to(path))
        return is_in_named_folder or not is_for_people(path.rpartition("/")[2])


def _needs_folder(campaign: Campaign, named_paths: Collection[NamedPath]) -> bool:
    """Return whether the campaign has any use for its folder. A bundled one has none, unless an override adds it."""
    is_bundled = Path(campaign.file).is_relative_to(bundled.CONF) and "{bundled}" in str(campaign.resolved)
    return not is_bundled or any(
        named.use is Use.NEEDED or os.path.lexists(campaign.root / named.path) for named in named_paths
    )


def _secrets_by_name(campaign: Campaign) -> Secrets:
    """Return the hidden values that are secrets. Others, such as a folder's name, only come from the environment."""
    return Secrets.among((name, campaign.env[name].text) for name in campaign.hidden if is_secret_name(name))


def _spells_out(secrets: Secrets, file: File) -> bool:
    """Return whether a file that the campaign may have been composed from has one of its secrets."""
    if not secrets.values or not file.source.endswith(credentials.YAML_SUFFIXES):
        return False
    content = Path(file.source).read_bytes()
    return any(os.fsencode(value) in content for value in secrets.values)


def _tell_what_is_held_back(selection: Selection) -> None:
    sentences = {
        "may hold credentials": (Reason.CREDENTIAL, Reason.CREDENTIAL_BY_NAME),
        "cannot be read": (Reason.UNREADABLE,),
        "link to a folder above the campaign's": (Reason.LINK_ABOVE,),
    }
    for cause, reasons in sentences.items():
        paths = sorted(path for path, reason in selection.left_out.items() if reason in reasons)
        if paths:
            log.info(
                f"These are not sent, since they {cause}: {printable(listed(paths, _MOST_LISTED, separator=', '))}."
            )
