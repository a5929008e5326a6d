"""A store remembers each host that it has been run on, in a folder of its own under .hosts/."""

import dataclasses
import platform
import re
from dataclasses import dataclass
from pathlib import Path

from sweeper.config.hosts_section import Host
from sweeper.hashing import digest
from sweeper.hosts.notes import read_if_there, write_whole
from sweeper.store.folder import Store, unique_name
from sweeper.store.host_marks import AT_WORK, hosts_folder

_NOTE = "host.json"
_AWAITED = "awaited"
_MAX_READABLE_CHARACTERS = 40  # of a name, within that of a folder
_HASH_CHARACTERS = 6  # which keep apart the names that differ only in what a folder's name cannot show


@dataclass(frozen=True)
class KnownHost:
    """This is a host, with the workspace that it has for one store and home's folder for it."""

    host: Host
    workspace: str
    folder: Path

    @property
    def name(self) -> str:
        return self.host.name

    @property
    def mirror(self) -> Path:
        return self.folder / "store"

    @property
    def may_be_at_work(self) -> bool:
        """Return whether the host had a job or queued tasks when home last heard of it."""
        return (self.folder / AT_WORK).exists()

    @property
    def is_awaited(self) -> bool:
        """Return whether the host was given a run, and home has not seen that end."""
        return (self.folder / _AWAITED).exists()

    def note_awaited(self) -> None:
        (self.folder / _AWAITED).touch()

    def note_ending(self) -> None:
        """Note that the host's job has ended. It may have left tasks in a queue."""
        (self.folder / _AWAITED).unlink(missing_ok=True)

    def note_at_work(self) -> None:
        self.save()
        (self.folder / AT_WORK).write_text(self.name, encoding="utf-8")

    def note_at_rest(self) -> None:
        (self.folder / AT_WORK).unlink(missing_ok=True)

    def save(self) -> None:
        write_whole(self.folder / _NOTE, {"host": dataclasses.asdict(self.host), "workspace": self.workspace})


def known_hosts(store: Store) -> list[KnownHost]:
    known = []
    for path in sorted(hosts_folder(store).glob(f"*/{_NOTE}")):
        note = read_if_there(path)
        if note:
            known.append(KnownHost(Host(**note["host"]), note["workspace"], path.parent))
    return known


def known_or_new(store: Store, host: Host) -> KnownHost:
    """Return a host as a store knows it, but with today's settings. Nothing is written."""
    folder = hosts_folder(store) / f"{_readable(host.name)}-{digest(host.name, length=_HASH_CHARACTERS)}"
    note = read_if_there(folder / _NOTE)
    return KnownHost(host, note["workspace"] if note else _new_workspace_name(store, host), folder)


def _new_workspace_name(store: Store, host: Host) -> str:
    """Return a name that no other store has. Up to its last hyphen, it is that of any store in the same place."""
    place = digest(platform.node(), str(store.path), host.name, length=_HASH_CHARACTERS)
    return f"{_readable(store.path.name)}-{place}-{unique_name()}"


def _readable(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:_MAX_READABLE_CHARACTERS]
