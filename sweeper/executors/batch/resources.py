"""The keys for time, memory and GPUs are written as Slurm takes them. These functions read them for the others."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from sweeper.errors import SweeperError
from sweeper.executors.batch.scheduler import Job
from sweeper.executors.batch.settings import Settings

# These are the six forms in sbatch's manual.
_TIME_FORMS = (
    r"(?P<minutes>[0-9]+)(:(?P<seconds>[0-9]+))?",
    r"(?P<hours>[0-9]+):(?P<minutes>[0-9]+):(?P<seconds>[0-9]+)",
    r"(?P<days>[0-9]+)-(?P<hours>[0-9]+)(:(?P<minutes>[0-9]+)(:(?P<seconds>[0-9]+))?)?",
)
_SECONDS_IN = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_MEGABYTES_IN = {"K": 1 / 1024, "": 1, "M": 1, "G": 1024, "T": 1024**2}


def seconds_of(settings: Settings) -> int | None:
    """Return the time limit, or None if it is left to the site."""
    if settings.time is None:
        return None
    for form in _TIME_FORMS:
        match = re.fullmatch(form, str(settings.time))
        if match:
            seconds = sum(int(count) * _SECONDS_IN[unit] for unit, count in match.groupdict("0").items())
            if seconds:
                return seconds
    raise SweeperError(
        f"executor.time: '{settings.time}' is not a time limit. Write minutes, or HOURS:MINUTES:SECONDS, or null for "
        "the site's."
    )


def as_clock(seconds: int) -> str:
    """Return a time as HH:MM:SS."""
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def megabytes_of(settings: Settings) -> int | None:
    """Return the memory for each task. A bare number is in megabytes."""
    if settings.mem is None:
        return None
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?(?:([KMGT])(?:I?B)?)?", str(settings.mem).upper())
    if not match or not float(match[1]):
        raise SweeperError(f"executor.mem: '{settings.mem}' is not an amount of memory, such as 16G or 500M.")
    return math.ceil(float(match[1]) * _MEGABYTES_IN[match[2] or ""])


def cpus_of(settings: Settings) -> int | None:
    if settings.cpus_per_task is None:
        return None
    if not re.fullmatch("[1-9][0-9]*", str(settings.cpus_per_task)):
        raise SweeperError(f"executor.cpus_per_task: '{settings.cpus_per_task}' is not a whole number above 0.")
    return int(str(settings.cpus_per_task))


def gpus_of(job: Job) -> int:
    """Return how many GPUs each task asks for. Only Slurm has a way to name their type that every site shares."""
    gres = job.settings.gres
    if gres is not None:
        match = re.fullmatch("gpu(?::([0-9]+))?", str(gres))
        if not match:
            raise SweeperError(
                f"executor.gres: only Slurm knows '{gres}'. Set executor.gres=null, and ask for the type of GPU in "
                "your site's words, with executor.queue or an option of the scheduler's own."
            )
        return int(match[1] or 1)
    if job.gpus is False:
        return 0
    if not re.fullmatch("[0-9]+", str(job.gpus)):
        raise SweeperError(f"executor.gpus: '{job.gpus}' is not a number of GPUs.")
    return int(str(job.gpus))


def plain_word(key: str, value: object) -> str:
    """Return the name of a queue or an account. Schedulers differ in how they quote, so it must need no quotes."""
    if not re.fullmatch(r"[\w.@,*+=/:-]+", str(value)):
        raise SweeperError(f"executor.{key}: '{value}' is not a name that this scheduler can be given.")
    return str(value)


def is_plain_path(path: Path) -> bool:
    """Return whether a path means the same in the options of every scheduler, where : , % $ ^ and # are special."""
    return bool(re.fullmatch(r"[\w./+-]+", str(path), re.ASCII))


def own_options(key: str, options: Mapping[str, Any], reserved: Collection[str]) -> Iterator[tuple[str, str | None]]:
    """Yield each option under `qsub` or `bsub` with its dash, and with its value unless it is a flag."""
    for written_name, values in options.items():
        name = f"-{written_name.lstrip('-')}"
        if name in reserved:
            raise SweeperError(f"executor.{key}: sweeper sets {name} itself, or could not work with it. Remove it.")
        for value in values:
            if value is not False:
                yield name, None if value is True else str(value)


def quoted_option(key: str, name: str, value: str | None) -> str:
    """Return an option as PBS and LSF read it, which know quotes but no way to escape one."""
    if value is None:
        return name
    if re.fullmatch(r"[\w.@,+=/:-]+", value):
        return f"{name} {value}"
    for quote in "\"'":
        if quote not in value:
            return f"{name} {quote}{value}{quote}"
    raise SweeperError(f"executor.{key}: the value of {name} has both kinds of quote, which a script cannot hold.")


def refuse_keys_beside(option: str, settings: Settings, *keys: str) -> None:
    """Raise an error if a key is set whose request the user has also made in the scheduler's own words."""
    for key in keys:
        if getattr(settings, key) is not None:
            raise SweeperError(f"executor.{key} cannot be combined with {option}, which takes its place. Remove one.")
