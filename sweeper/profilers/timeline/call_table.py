"""This module gathers every call that a tool tells of into one frame, in the order in which the calls began."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sweeper.model import RowKind
from sweeper.profilers.vocabulary.kernel_names import demangle

WITHIN = " > "  # between the names of nested ranges
RESOURCES = ("registers", "static_shared_memory", "dynamic_shared_memory")

_NO_RANGE = 0  # the number that stands for being outside every range

_Columns = dict[str, NDArray[Any]]


class Subject(NamedTuple):
    """A subject is what was measured: a kernel in one shape on one device, or a copy, an API function or a range."""

    kind: RowKind
    name: str
    shape: str | None = None
    device: str | None = None
    arch: str | None = None


class _CallRow(NamedTuple):
    """This is one call while it waits to join a block. Every field can be turned into a float."""

    subject: int
    duration: float
    start: float | None
    stream: str | None
    gpu: int | None
    range: int
    process: int
    order: int


class CallLog:
    """A log takes calls singly or in blocks, in any order, and makes a frame of them.

    To keep a million calls small, it holds a number in place of each call's subject and of its path of ranges.
    """

    def __init__(self) -> None:
        self.has_exact_starts = True
        self.is_whole = True  # the log has not been cut short
        self._subject_numbers: dict[Subject, int] = {}
        self._range_numbers: dict[str | None, int] = {None: _NO_RANGE}
        self._rows: list[_CallRow] = []
        self._blocks: list[dict[str, Any]] = []  # a column is an array, or one value for all the block's calls

    def add(
        self,
        subject: Subject,
        duration: float,
        *,
        start: float | None = None,
        stream: str | None = None,
        gpu: int | None = None,
        within: str | None = None,
        order: int = 0,
    ) -> None:
        """Add one call, with its times in seconds.

        `within` is the path of the NVTX ranges round it. `order` sorts calls that have no start and come out of turn.
        """
        self._rows.append(
            _CallRow(
                subject=self._number_of_subject(subject),
                duration=duration,
                start=start,
                stream=stream if stream and stream.isdecimal() else None,
                gpu=gpu,
                range=self._number_of_range(within) if within else _NO_RANGE,
                process=0,
                order=order,
            )
        )

    def add_many(
        self,
        subjects: Sequence[Subject],
        subject_of_call: ArrayLike,
        within: pd.Categorical | None = None,
        **columns: ArrayLike,
    ) -> None:
        """Add a block of calls. `subject_of_call` has each call's index in `subjects`.

        The columns are `duration` and, where they are known, `start`, `stream`, `gpu`, `process` and the RESOURCES.
        """
        self._move_rows_to_a_block()
        block: dict[str, Any] = {"range": _NO_RANGE, "process": 0, "order": 0, **columns}
        subject_numbers = np.array([self._number_of_subject(subject) for subject in subjects], dtype=np.int32)
        block["subject"] = subject_numbers[np.asarray(subject_of_call)]
        if within is not None:
            range_numbers = [self._number_of_range(path) for path in within.categories]
            block["range"] = np.array([*range_numbers, _NO_RANGE])[within.codes]  # a null's code is -1
        self._blocks.append(block)

    def frame(self) -> pd.DataFrame | None:
        """Return a row for each call, or None if there are none.

        The columns are those of a Subject, then range, call, start, duration, stream, gpu, and any RESOURCES.
        `call` counts from 0 for each process, kind and name.
        """
        self._move_rows_to_a_block()
        if not self._subject_numbers:
            return None
        has_resources = any(RESOURCES[0] in block for block in self._blocks)
        resources = RESOURCES if has_resources else ()
        numbers = _in_order_of_start({name: self._column(name) for name in (*_CallRow._fields, *resources)})
        subjects = [_demangled(subject) for subject in self._subject_numbers]
        subject_of_call = numbers["subject"].astype(np.int32)

        columns = _subject_columns(subjects, subject_of_call)
        columns["range"] = _categorical(list(self._range_numbers), numbers["range"].astype(np.int32))
        columns["call"] = _call_numbers(subjects, subject_of_call, numbers["process"])
        for name in ("start", "duration", "stream", "gpu", *resources):
            columns[name] = numbers[name].astype(float)
        frame = pd.DataFrame(columns, copy=False)
        frame.attrs = {"has_exact_starts": self.has_exact_starts, "is_whole": self.is_whole}
        return frame

    def _number_of_subject(self, subject: Subject) -> int:
        return self._subject_numbers.setdefault(subject, len(self._subject_numbers))

    def _number_of_range(self, path: str) -> int:
        return self._range_numbers.setdefault(path, len(self._range_numbers))

    def _move_rows_to_a_block(self) -> None:
        if self._rows:
            columns = np.array(self._rows, dtype=float).T
            self._blocks.append(dict(zip(_CallRow._fields, columns, strict=True)))
            self._rows = []

    def _column(self, name: str) -> NDArray[Any]:
        """Return one column of all the blocks, with NaN where a block lacks it."""
        pieces = [np.broadcast_to(block.get(name, np.nan), len(block["subject"])) for block in self._blocks]
        return np.concatenate(pieces)


def _in_order_of_start(columns: _Columns) -> _Columns:
    """Return the calls sorted by their starts, or by their `order` if they have none."""
    starts = columns["start"]
    if len(starts) > 1 and not starts.any():  # old nsys gives only zeros where the locale has a decimal comma
        starts = np.full(len(starts), np.nan)
        columns = columns | {"start": starts}

    key = columns["order"] if np.isnan(starts).all() else starts
    is_out_of_order = (np.diff(key) < 0).any()
    if not is_out_of_order:
        return columns
    in_order = np.argsort(key, kind="stable")
    return {name: column[in_order] for name, column in columns.items()}


def _demangled(subject: Subject) -> Subject:
    if subject.kind == RowKind.NVTX:  # a range's name is the user's own text
        return subject
    return subject._replace(name=demangle(subject.name))


def _subject_columns(subjects: Sequence[Subject], subject_of_call: NDArray[np.int32]) -> dict[str, Any]:
    values_by_column: dict[str, Sequence[str | None]] = {
        "kind": [str(subject.kind) for subject in subjects],  # the frame reaches users, so it holds plain text
        "name": [subject.name for subject in subjects],
        "shape": [subject.shape for subject in subjects],
        "device": [subject.device for subject in subjects],
        "arch": [subject.arch for subject in subjects],
    }
    return {column: _categorical(values, subject_of_call) for column, values in values_by_column.items()}


def _call_numbers(
    subjects: Sequence[Subject], subject_of_call: NDArray[np.int32], process_of_call: NDArray[Any]
) -> NDArray[np.int64]:
    """Return how many earlier calls of its process each call has with the same kind and name, in whatever shape."""
    series_of_subject, _ = pd.factorize(pd.Series([(subject.kind, subject.name) for subject in subjects]))
    series_of_call = series_of_subject[subject_of_call]
    if process_of_call.any():
        process_numbers, _ = pd.factorize(process_of_call)
        series_of_call += process_numbers * len(subjects)
    numbers: NDArray[np.int64] = pd.Series(series_of_call).groupby(series_of_call, sort=False).cumcount().to_numpy()
    return numbers


def _categorical(values: Sequence[str | None], value_of_call: ArrayLike) -> pd.Categorical:
    """Return a column of texts, from a few values and each call's index among them."""
    codes, categories = pd.factorize(np.array(values, dtype=object))
    return pd.Categorical.from_codes(codes[value_of_call], pd.Index(categories, dtype=object), validate=False)
