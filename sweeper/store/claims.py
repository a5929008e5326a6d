"""Keeps two runs from doing the same work in one store. The locks are the system's, so a kill releases them."""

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

_WHOLE = "0-of-1"
_GATE_SECONDS = 60  # the gate is held only while a claim is being made


@contextlib.contextmanager
def claim(store: Store, shard: tuple[int, int] | None, what: str = "another run") -> Iterator[None]:
    """Hold the whole campaign, or one shard. Only different shards of the same split can be held at once."""
    folder = store.path / ".claims"
    share = "{}-of-{}".format(*shard) if shard else _WHOLE
    holder = _holder(shard, what)
    with contextlib.ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            cause = why_no_lock(folder / "gate")
            if cause:
                log.warning(
                    f"{store.shown} is on a file system without locks ({cause}), so a second run on another machine "
                    "would not be refused."
                )
                held.enter_context(_noted(store, folder, share, holder))
            else:
                _lock(store, folder, share, holder, held)
        except OSError as error:
            raise store.cannot_write(error) from None
        yield


def _rivals(folder: Path, share: str, suffix: str) -> list[str]:
    """Return the shares that have been claimed and that overlap this one: those of other splits, and then itself."""
    split = share[share.index("-") :]
    return [*(path.stem for path in folder.glob(f"*{suffix}") if not path.stem.endswith(split)), share]


def _in_use(store: Store, holder: str) -> SweeperError:
    return SweeperError(
        f"{store.shown} is in use by {holder}. "
        "Wait for it or stop it. A second run can have another --out, or its own shard=I/N."
    )


def _lock(store: Store, folder: Path, share: str, holder: str, held: contextlib.ExitStack) -> None:
    from filelock import FileLock, Timeout

    # A process that was stopped within the gate must not keep all others out.
    with contextlib.suppress(Timeout), FileLock(folder / "gate", timeout=_GATE_SECONDS):
        for rival in _rivals(folder, share, ".txt"):
            try:
                lock = FileLock(folder / f"{rival}.lock", timeout=0).acquire()
            except Timeout:
                raise _in_use(store, (folder / f"{rival}.txt").read_text(encoding="utf-8")) from None
            if rival == share:
                held.enter_context(lock)
            else:
                lock.lock.release()
        (folder / f"{share}.txt").write_text(holder, encoding="utf-8")


@contextlib.contextmanager
def _noted(store: Store, folder: Path, share: str, holder: str) -> Iterator[None]:
    """With no locks, a claim is a note of its process. Only on its own machine can that be seen to be alive."""
    for rival in _rivals(folder, share, ".json"):
        path = folder / f"{rival}.json"
        try:
            note = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            continue
        if note["node"] != platform.node():
            log.warning(
                f"{store.shown} was left in use by {note['holder']}. If that is still running, stop one of them."
            )
        elif _start_of(note["pid"]) == note["started"]:
            raise _in_use(store, note["holder"])
        path.unlink(missing_ok=True)

    path = folder / f"{share}.json"
    note = {"node": platform.node(), "pid": os.getpid(), "started": _start_of(os.getpid()), "holder": holder}
    path.write_text(json.dumps(note), encoding="utf-8")
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            path.unlink()


def _start_of(pid: int) -> float | None:
    """Return when a living process began, which tells it from a later one with the same number."""
    import psutil

    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE:
            return process.create_time()
    return None


def _holder(shard: tuple[int, int] | None, what: str) -> str:
    user = "?"
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        user = getpass.getuser()
    what = "shard {}/{} of a run".format(*shard) if shard else what
    return f"{what}: process {os.getpid()} of {user} on {platform.node()}, since {time.strftime('%Y-%m-%d %H:%M:%S')}"
