"""This module finds the files that the ranks of one job wrote, where each file states its rank in its content."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from sweeper.importer.file_names import from_root

# PyTorch's handler for TensorBoard names a trace after its worker and the time, and takes a folder for one job.
_TRACE_OF_WORKER = re.compile(r"(?P<worker>.+)\.[0-9]{13,}\.pt\.trace\.json(?:\.gz)?")
_NUMBER = re.compile(r"[0-9]+")
_SEPARATORS = "._- "
_BEFORE_RANK = re.compile(r"(?:(?:^|[._ -])rank)?[._ -]?$", re.IGNORECASE)


def job_names(ranks: Mapping[Path, int], names: Mapping[Path, str]) -> dict[Path, str]:
    """Return one name for all the files of each job, given each file's rank and its own name."""
    files_by_folder = defaultdict(list)
    for path in ranks:
        files_by_folder[from_root(path).parent].append(path)

    jobs = {}
    for folder, files in files_by_folder.items():
        workers = {path: _worker_of(path) for path in files}
        worker_names = {path: workers[path] or names[path] for path in files}
        without_ranks = _without_ranks(worker_names, ranks)
        jobs.update({path: name or folder.name for path, name in without_ranks.items()})

        other_workers = {path: worker for path, worker in workers.items() if worker and path not in without_ranks}
        if _has_one_worker_for_each_rank(other_workers, ranks):
            jobs.update(dict.fromkeys(other_workers, folder.name))
    return jobs


def _worker_of(path: Path) -> str | None:
    match = _TRACE_OF_WORKER.fullmatch(path.name)
    return match["worker"] if match else None


def _has_one_worker_for_each_rank(workers: Mapping[Path, str], ranks: Mapping[Path, int]) -> bool:
    """Return whether some traces are of one job. Two jobs would have two workers of the same rank."""
    pairs = {(worker, ranks[path]) for path, worker in workers.items()}
    return len(pairs) == len({rank for _worker, rank in pairs}) == len(set(workers.values())) > 1


def _without_ranks(names: Mapping[Path, str], ranks: Mapping[Path, int]) -> dict[Path, str]:
    """Return the shared part of each name that differs from another only in its rank, as trace_0 from trace_1."""
    numbers_by_rest: dict[tuple[str, str], dict[Path, int]] = defaultdict(dict)
    for path, name in names.items():
        for number in _NUMBER.finditer(name):
            numbers_by_rest[name[: number.start()], name[number.end() :]][path] = int(number[0])

    shared_names = {}
    for (before, after), numbers in numbers_by_rest.items():
        are_ranks = all(number == ranks[path] for path, number in numbers.items())
        if are_ranks and len(set(numbers.values())) > 1:
            shared_name = (_BEFORE_RANK.sub("", before) + after).strip(_SEPARATORS)
            shared_names.update(dict.fromkeys(numbers, shared_name))
    return shared_names
