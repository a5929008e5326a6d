"""This module carries the submitter's environment to a task, past a scheduler that would show it or change it.

Grid Engine and PBS print a job's variables in `qstat`, to other users too. Grid Engine also drops LD_LIBRARY_PATH and
cuts a value at 10,000 characters, and a task's login shell may reset PATH. So the secrets, and the variables that steer
a launch, go in a file that only its owner can read. No stored file may hold a secret, so that file is masked with a
random key, which only the job has. Run as a program, this module prints the shell lines that set those variables.
"""

import hashlib
import os
import re
import secrets
import shlex
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from sweeper.config.secrets import is_secret_name
from sweeper.dependencies.variables import can_matter, steers

FILE_NAME = "environment"

_KEY = "SWEEPER_JOB_MASK"
_LIBRARY_PATH = "SWEEPER_JOB_LIBRARY_PATH"  # Python itself may need the submitter's LD_LIBRARY_PATH in order to start
_SCHEDULERS_PREFIXES = ("PBS_", "SGE_", "LSF_", "LSB_")
_SUBMITTERS_GPUS = "CUDA_VISIBLE_DEVICES"  # on a node, it would pass for the scheduler's choice
_URL_WITH_PASSWORD = re.compile(r"://[^/\s]*:[^/\s]+@")
_MIN_PART_CHARACTERS = 8  # by judgement, a shorter value would be found within a secret by chance
_UNREADABLE = 2  # the exit status, as for any other wrong set-up


def seal(environment: Mapping[str, str], path: Path, hidden_values: Collection[str]) -> dict[str, str]:
    """Write the file for a run's tasks, and return the variables that the scheduler may see."""
    variables = {name: value for name, value in environment.items() if name != _SUBMITTERS_GPUS}
    withheld = {name for name, value in variables.items() if _must_withhold(name, value, hidden_values)}
    carried = [name for name in variables if name in withheld or name == "PATH" or (steers(name) and can_matter(name))]
    lines = [f"export {name}={shlex.quote(variables[name])}\n" for name in carried if _is_shell_name(name)]

    key = secrets.token_hex()
    path.touch(0o600)
    path.write_bytes(_masked(os.fsencode("".join(lines)), key))
    shown = {name: value for name, value in variables.items() if name not in withheld}
    return {**shown, _KEY: key, _LIBRARY_PATH: variables.get("LD_LIBRARY_PATH", "")}


def _is_shell_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def _must_withhold(name: str, value: str, hidden_values: Collection[str]) -> bool:
    """Return whether a variable is a secret, or has a value that a scheduler would garble."""
    if name.startswith(_SCHEDULERS_PREFIXES):  # its own commands need these
        return False
    if is_secret_name(name) or name == "SWEEPER_SUBMITTED" or _URL_WITH_PASSWORD.search(value):
        return True
    if "\n" in value and _is_shell_name(name):
        return True
    if name in ("HOME", "PYTHONPATH", "LD_LIBRARY_PATH") or not can_matter(name):  # commands need these to start
        return False
    is_long = len(value) >= _MIN_PART_CHARACTERS
    return any(hidden in value or (is_long and value in hidden) for hidden in hidden_values)


def _masked(data: bytes, key: str) -> bytes:
    """Return data combined with a stream of bytes that follows from the key. Doing that twice gives the data back."""
    stream = hashlib.shake_256(key.encode()).digest(len(data))
    return bytes(byte ^ mask for byte, mask in zip(data, stream, strict=True))


def lines_that_restore(folder: Path) -> list[str]:
    """Return the lines of a script that set the variables which were sealed in this folder."""
    command = shlex.join([sys.executable, "-m", __name__, str(folder / FILE_NAME)])
    return [
        f'sweeper_environment=$(LD_LIBRARY_PATH="${_LIBRARY_PATH}" {command}) || exit {_UNREADABLE}',
        'eval "$sweeper_environment"',
    ]


def main(path: str) -> None:
    if _KEY not in os.environ:
        raise SystemExit(f"The job did not get the variable {_KEY}. The scheduler must pass on the environment.")
    sys.stdout.buffer.write(_masked(Path(path).read_bytes(), os.environ[_KEY]))
    sys.stdout.buffer.write(f"unset {_KEY} {_LIBRARY_PATH}\n".encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
