"""This module tells which form an answer has, and compares it with the right one."""

import contextlib
from pathlib import Path

from sweeper.answers.arrays import ZIP_ERRORS, difference_of_arrays, open_arrays
from sweeper.answers.tally import Incomparable, Tolerance, UnreadableAnswer
from sweeper.answers.texts import difference_of_texts, require_text


def why_unfit_as_expected(path: Path, dtype: str | None) -> str | None:
    """Return why nothing can be checked against a file, in words that follow its name, or None if it can."""
    with contextlib.ExitStack() as files:
        try:
            arrays = open_arrays(path, dtype, files)
            if arrays is None:
                require_text(path)
        except UnreadableAnswer as error:
            return str(error)
        is_empty = arrays is not None and not any(array.size for array in arrays.values())
        return "is empty" if is_empty else None


def difference(actual: Path, expected: Path, tolerance: Tolerance, dtype: str | None) -> str | None:
    """Return how an answer differs from the expected one, or None if it agrees. `dtype` is that of a raw file."""
    with contextlib.ExitStack() as files:
        try:
            actual_arrays = open_arrays(actual, dtype, files)
            expected_arrays = open_arrays(expected, dtype, files)
            if actual_arrays is None and expected_arrays is None:
                return difference_of_texts(actual, expected, tolerance)
            if actual_arrays is None or expected_arrays is None:
                return "one is a NumPy array and the other is not; if that is raw binary, verify needs its dtype"
            return difference_of_arrays(actual_arrays, expected_arrays, tolerance)
        except Incomparable as error:
            return str(error)
        except UnreadableAnswer as error:
            return f"it {error}"
        except ZIP_ERRORS as error:
            return f"a .npz file is damaged ({error})"
