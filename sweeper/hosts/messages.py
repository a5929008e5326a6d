"""Home and a host exchange messages of this form: a line of JSON, and then the bytes that the line announces.

A message is data and never code, so a host cannot make home run anything. This module needs only the standard library.
"""

import json
from typing import IO, Any

_BYTES = "\0bytes"  # the only key of the object that stands for some bytes, whose value is their number


def write_message(stream: IO[bytes], message: Any) -> None:
    """Send anything that JSON can hold, with `bytes` allowed as values too."""
    attachments: list[bytes] = []

    def announce(value: object) -> dict[str, int]:
        if not isinstance(value, bytes):
            raise TypeError(f"A message cannot hold {type(value).__name__}.")
        attachments.append(value)
        return {_BYTES: len(value)}

    stream.write(json.dumps(message, default=announce).encode() + b"\n")
    stream.writelines(attachments)
    stream.flush()


def read_message(stream: IO[bytes]) -> Any:
    """Return the next message. Raise EOFError if the stream ends before that is whole."""

    def attach(members: dict[str, Any]) -> Any:
        if _BYTES not in members:
            return members
        content = stream.read(members[_BYTES])
        if len(content) < members[_BYTES]:
            raise EOFError
        return content

    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return json.loads(line, object_hook=attach)
