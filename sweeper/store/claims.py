"""Keeps two runs from doing the same work in one store. The locks are the system's, so a kill releases them."""

import contextlib
import getpass
import os
import platform
import time
from collections.abc import Iterator

from sweeper.errors import SweeperError
from sweeper.store.folder import Store

_WHOLE = "0-of-1"


@contextlib.contextmanager
def claim(store: Store, shard: tuple[int, int] | None, what: str = "another run") -> Iterator[None]:
    """The whole campaign, or one shard. Only different shards of the same split can be held at once."""
    from filelock import FileLock, Timeout

    folder, own = store.path / ".claims", "{}-of-{}".format(*shard) if shard else _WHOLE
    with contextlib.ExitStack() as held:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "gate", timeout=60):
                rivals = [path.stem for path in folder.glob("*.txt") if not path.stem.endswith(own[own.index("-") :])]
                for name in (*rivals, own):
                    try:
                        lock = FileLock(folder / f"{name}.lock", timeout=0).acquire()
                    except Timeout:
                        raise SweeperError(
                            f"{store.shown} is in use by {(folder / f'{name}.txt').read_text(encoding='utf-8')}. "
                            "Wait for it or stop it. A second run can have another --out, or its own shard=I/N."
                        ) from None
                    if name == own:
                        held.enter_context(lock)
                    else:
                        lock.lock.release()
                (folder / f"{own}.txt").write_text(_holder(shard, what), encoding="utf-8")
        except (NotImplementedError, Timeout):
            pass  # a file system without working locks
        except OSError as error:
            raise store.cannot_write(error) from None
        yield


def _holder(shard: tuple[int, int] | None, what: str) -> str:
    user = "?"
    with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
        user = getpass.getuser()
    what = "shard {}/{} of a run".format(*shard) if shard else what
    return f"{what}: process {os.getpid()} of {user} on {platform.node()}, since {time.strftime('%Y-%m-%d %H:%M:%S')}"
