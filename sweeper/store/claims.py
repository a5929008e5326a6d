"""A claim keeps two runs from doing the same work in one store.

It is a lock of the operating system, so a kill releases it. Where there are no locks, it is a note of its process.
What is claimed is a share of the campaign, which is named as in "2-of-8". The whole campaign is "0-of-1".
"""

import contextlib
import getpass
import json
import logging
import os
import platform
import time
from collections.abc import Iterator
from pathlib import Path

from sweeper.errors import SweeperError
from sweeper.store.folder import Store
from sweeper.store.locks import why_no_lock

log = logging.getLogger("sweeper")

_WHOLE_CAMPAIGN = (0, 1)
_GATE = "gate"  # the file that is locked while a claim is being made, so that claims are made one at a time
# The gate is held only for a moment, so a wait this long, by judgement, means that its holder has been stopped.
_GATE_SECONDS = 60


class InUse(SweeperError):
    """Another process has claimed the store."""


@contextlib.contextmanager
def claim(store: Store, shard: tuple[int, int] | None, what: str = "another run") -> Iterator[None]:
    """Hold the whole campaign, or one shard. Only different shards of the same split can be held at once.

    `what` is how the holder is described to whoever is refused.
    """
    folder = store.path / ".claims"
    number, shard_count = shard or _WHOLE_CAMPAIGN
    share = f"{number}-of-{shard_count}"
    holder = _describe_holder(f"shard {number}/{shard_count} of a run" if shard else what)
    with contextlib.ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            cause = why_no_lock(folder / _GATE)
            if cause:
                log.warning(
                    f"{store.shown} is on a file system without locks ({cause}), so a second run on another machine "
                    "would not be refused."
                )
                held.enter_context(_claim_by_note(store, folder, share, holder))
            else:
                _claim_by_lock(store, folder, share, holder, held)
        except OSError as error:
            raise store.cannot_write(error) from None
        yield


def _claim_by_lock(store: Store, folder: Path, share: str, holder: str, held: contextlib.ExitStack) -> None:
    """Lock a share for as long as `held` is open, and write beside the lock who has it."""
    from filelock import FileLock, Timeout

    # A process that was stopped within the gate must not keep all others out.
    with contextlib.suppress(Timeout), FileLock(folder / _GATE, timeout=_GATE_SECONDS):
        for rival in _overlapping_shares(folder, share, ".txt"):
            try:
                acquired = FileLock(folder / f"{rival}.lock", timeout=0).acquire()
            except Timeout:
                raise _in_use(store, (folder / f"{rival}.txt").read_text(encoding="utf-8")) from None
            if rival == share:
                held.enter_context(acquired)
            else:
                acquired.lock.release()
        (folder / f"{share}.txt").write_text(holder, encoding="utf-8")


@contextlib.contextmanager
def _claim_by_note(store: Store, folder: Path, share: str, holder: str) -> Iterator[None]:
    """Hold a share by a file that says which process has it."""
    for rival in _overlapping_shares(folder, share, ".json"):
        _remove_note_unless_alive(store, folder / f"{rival}.json")

    path = folder / f"{share}.json"
    note = {"node": platform.node(), "pid": os.getpid(), "started": _start_time(os.getpid()), "holder": holder}
    path.write_text(json.dumps(note), encoding="utf-8")
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            path.unlink()


def _remove_note_unless_alive(store: Store, path: Path) -> None:
    """Remove another's claim, or raise if its process is alive. That can be seen only on its own machine."""
    try:
        note = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return
    if note["node"] != platform.node():
        log.warning(f"{store.shown} was left in use by {note['holder']}. If that is still running, stop one of them.")
    elif _start_time(note["pid"]) == note["started"]:
        raise _in_use(store, note["holder"])
    path.unlink(missing_ok=True)


def _overlapping_shares(folder: Path, share: str, suffix: str) -> list[str]:
    """Return the shares of other splits that have ever been claimed, and then this share itself."""
    split = share[share.index("-") :]
    of_other_splits = [path.stem for path in folder.glob(f"*{suffix}") if not path.stem.endswith(split)]
    return [*of_other_splits, share]


def _in_use(store: Store, holder: str) -> InUse:
    return InUse(
        f"{store.shown} is in use by {holder}. "
        "Wait for it or stop it. A second run can have another --out, or its own shard=I/N."
    )


def _start_time(pid: int) -> float | None:
    """Return when a living process began, which tells it from a later one with the same number."""
    import psutil

    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return process.create_time()
    return None


def _describe_holder(what: str) -> str:
    """Return the words by which a user can find this process."""
    user = "?"
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        user = getpass.getuser()
    return f"{what}: process {os.getpid()} of {user} on {platform.node()}, since {time.strftime('%Y-%m-%d %H:%M:%S')}"
