"""Two things that a campaign may need are in stores, and so in no folder that is sent. They go beside it."""

import os
import pickle
import posixpath
from dataclasses import replace
from pathlib import Path

from sweeper.config.schema import Campaign
from sweeper.dependencies.folder import is_store
from sweeper.errors import under
from sweeper.hosts.shipping.requirements import require_function_inside
from sweeper.hosts.workspace import Workspace
from sweeper.process.host import SentFunction
from sweeper.store.folder import Store


def _within_workspace(path: Path) -> str:
    return path.relative_to(_ANY_WORKSPACE.path).as_posix()


# These paths start from a workspace.
_ANY_WORKSPACE = Workspace("any")
FILES = _within_workspace(_ANY_WORKSPACE.files)
_FUNCTIONS = _within_workspace(Store(_ANY_WORKSPACE.store).functions)  # in a store, where no file counts as an input
GUIDE = "guide"  # the copy of the store that `search.from` names

_BYTES_THAT_NAME_THE_CLASS = 100  # of a pickle's start


def places_of_pickles(campaign: Campaign) -> dict[str, str]:
    """Return where in a workspace each function goes that is a pickle on this machine, by the campaign's key."""
    places = {}
    for key, function in campaign.functions.items():
        file = campaign.root / function.file
        if function.file.endswith(".pickle") and file.is_file():
            places[key] = f"{_FUNCTIONS}/{file.name}"
    return places


def pickle_for_host(campaign: Campaign, key: str) -> bytes:
    """Return the pickle of a key's function. If that names a file, it does so from where the pickle will be."""
    content = _pickle_of(campaign, key)
    sent = _function_in_file(content)
    if not sent:
        return content
    assert isinstance(sent.function, tuple)
    file = Path(sent.function[0]).resolve()
    require_function_inside(campaign, key, file)
    if not file.is_relative_to(campaign.root):
        return content
    on_host = posixpath.relpath(f"/{FILES}/{file.relative_to(campaign.root).as_posix()}", f"/{_FUNCTIONS}")
    return pickle.dumps(replace(sent, function=(on_host, sent.function[1])))


def has_bytecode(campaign: Campaign) -> bool:
    """Return whether a pickled function comes as compiled code, which only one release of Python runs."""
    return any(not _function_in_file(_pickle_of(campaign, key)) for key in places_of_pickles(campaign))


def _pickle_of(campaign: Campaign, key: str) -> bytes:
    return (campaign.root / campaign.functions[key].file).read_bytes()


def _function_in_file(content: bytes) -> SentFunction | None:
    """Return what a pickle holds, if that is only a function's file and name with the globals that it needs."""
    if SentFunction.__name__.encode() not in content[:_BYTES_THAT_NAME_THE_CLASS]:
        return None
    sent: SentFunction = pickle.loads(content)
    return None if isinstance(sent.function, bytes) else sent


def guiding_store(campaign: Campaign) -> Store | None:
    """Return the store on this machine that `search.from` names. Any other absolute path is the host's own."""
    if not campaign.search or campaign.search.from_ is None:
        return None
    path = campaign.root / os.path.expanduser(campaign.search.from_)  # noqa: PTH111
    if not is_store(path) and not path.is_relative_to(campaign.root):
        return None
    with under("search.from"):
        return Store.open(path)


def files_of_guide(store: Store) -> dict[str, Path]:
    """Return the files that a store's ranking is read from, by their places in a workspace."""
    folders = (store.run_folder, store.plans, store.node_folder, store.results, store.details, store.dropped)
    files = [file for folder in folders for file in sorted(folder.rglob("[!.]*")) if file.is_file()]
    return {f"{GUIDE}/{file.relative_to(store.path).as_posix()}": file for file in files}
