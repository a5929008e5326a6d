"""These functions take apart the command line that a log records, whether it is from Linux or from Windows."""

import re
from pathlib import Path

_WINDOWS_FOLDER = re.compile(r'^"?[A-Za-z]:[/\\][^:]*?(?P<program>[^/\\]+\.exe)(?=["\s]|$)', re.IGNORECASE)
_PATH_SEPARATOR = re.compile(r"[/\\]")
_STARTS_WITH_FOLDER = re.compile(r"\S*[/\\]")
_PROGRAM = re.compile(r'^(?P<name>[^\s/\\"]+?)(?:\.exe)?"?(?=\s|$)', re.IGNORECASE)
_OPTION = re.compile(r"--?(?P<name>[A-Za-z][\w-]*)(?:=(?P<value>.*))?")


def bare_commands(command: str) -> list[str]:
    """Return the ways of writing a command without its program's folder, quotes and .exe, the likeliest first.

    A log does not quote a folder that holds spaces, so the program's name may start after any separator.
    """
    command = _WINDOWS_FOLDER.sub(r"\g<program>", command)
    starts = [0, *(separator.end() for separator in _PATH_SEPARATOR.finditer(command))]
    tails = [command[start:].lstrip('"').strip() for start in starts]
    return [_PROGRAM.sub(r"\g<name>", tail) for tail in tails if not _STARTS_WITH_FOLDER.match(tail)]


def bare_command(command: str) -> str:
    """Return the likeliest of `bare_commands`, or the command as it is if there is none."""
    return next(iter(bare_commands(command)), command)


def arguments_of(command: str) -> dict[str, str]:
    """Return a command's words by name: `program`, an option's name for its value, and arg1, arg2 for the others.

    An option that no value follows has the value "true".
    """
    program, *words = bare_command(command).split() or [""]
    arguments = {"program": program}
    awaiting_value = None
    position = 0
    for word in words:
        option = _OPTION.fullmatch(word)
        if option and option["value"] is not None:
            arguments[option["name"].replace("-", "_")] = option["value"]
            awaiting_value = None
        elif option:
            awaiting_value = option["name"].replace("-", "_")
            arguments[awaiting_value] = "true"
        elif awaiting_value:
            arguments[awaiting_value] = word
            awaiting_value = None
        else:
            position += 1
            arguments[f"arg{position}"] = word
    return arguments


def origin_of(path: Path, command: str | None) -> str:
    """Return what two launches of one point have in common: their command, or for want of one their log's folder."""
    if not command:
        return f"in {path.absolute().parent.name}"
    return " ".join(bare_command(command).split())
