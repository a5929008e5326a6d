"""ssh runs this module to ask a question, so that the questions of several hosts take turns at the terminal.

The answer goes from the terminal to ssh, and is kept nowhere. This module needs only the standard library.
"""

import contextlib
import getpass
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

TERMINAL = "/dev/tty"
# These files are in the folder of one ssh process.
MESSAGES = "messages"  # its stderr
ASKING = "asking"  # this exists while a question is open, or waits for its turn
_SHOWN = "shown"  # how many bytes of the messages the user has seen


def take_unshown_messages(folder: Path) -> list[str]:
    """Return the lines that ssh has printed and the user has not seen, such as the instructions for a second factor."""
    record = folder / _SHOWN
    shown_bytes = int(record.read_text() or 0) if record.exists() else 0
    messages = (folder / MESSAGES).read_bytes()
    record.write_text(str(len(messages)))
    return [line for line in messages[shown_bytes:].decode(errors="replace").splitlines() if line.strip()]


def main(turn_file: str, folder: str, host_name: str, question: str = "") -> None:
    """Ask the question once no other host does, and print the answer."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that getpass turns the terminal's echo on again
    kind = os.environ.get("SSH_ASKPASS_PROMPT")
    with contextlib.suppress(KeyboardInterrupt, EOFError), _turn(Path(turn_file), Path(folder)):
        lines = [*take_unshown_messages(Path(folder)), *question.strip("\n").splitlines()] or [""]
        prompt = "\n" + "\n".join(f"{host_name}: {line}" for line in lines)
        if kind == "none":  # a notice, such as to touch a key
            Path(TERMINAL).write_text(prompt + "\n")
        elif kind == "confirm" or "(yes/no" in question or "'yes'" in question:
            print(_ask_openly(prompt))
        else:
            print(getpass.getpass(prompt))
        return
    raise SystemExit(1)


@contextlib.contextmanager
def _turn(turn_file: Path, folder: Path) -> Iterator[None]:
    (folder / ASKING).touch()
    try:
        with turn_file.open("a") as lock:
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(lock, fcntl.LOCK_EX)
            yield
    finally:
        (folder / ASKING).unlink(missing_ok=True)


def _ask_openly(prompt: str) -> str:
    Path(TERMINAL).write_text(prompt)
    with Path(TERMINAL).open() as terminal:
        return terminal.readline().strip() or "no"


if __name__ == "__main__":
    main(*sys.argv[1:])
