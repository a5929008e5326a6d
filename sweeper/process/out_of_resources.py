"""This module recognises Triton's error for a kernel that needs more than the GPU has, which is no fault."""

import dis
import re

_CLASS_NAME = "OutOfResources"  # Triton need not be imported to know it by
# These are that error's own words, which a library such as PyTorch may quote in an error of its own.
_QUOTED = re.compile(r"out of resource: .+?, Required: [0-9]+, Hardware limit: [0-9]+")


def why_out_of_resources(error: BaseException) -> str | None:
    """Return what a kernel lacks, if an error is Triton's `OutOfResources` or wraps one. Otherwise return None."""
    seen = set()
    current: BaseException | None = error
    while current and id(current) not in seen:
        seen.add(id(current))
        quoted = _QUOTED.search(str(current))
        if quoted:
            return quoted[0]
        if any(base.__name__ == _CLASS_NAME for base in type(current).__mro__):
            return " ".join(f"{_CLASS_NAME}: {current}".split()).rstrip(":")
        current = _wrapped_by(current)
    return None


def does_not_fit(lack: str) -> str:
    """Return the message of a point whose kernel lacks what `why_out_of_resources` has said."""
    return f"its kernel does not fit the GPU ({lack})"


def _wrapped_by(error: BaseException) -> BaseException | None:
    """Return the error that another was raised in place of. One that merely came about in a handler wraps nothing."""
    if error.__cause__:
        return error.__cause__
    handled = error.__context__
    last_step = error.__traceback__
    if not handled or not handled.__traceback__ or not last_step:
        return None
    while last_step.tb_next:
        last_step = last_step.tb_next
    frame = last_step.tb_frame
    is_in_handler = frame is handled.__traceback__.tb_frame
    is_raise_statement = dis.opname[frame.f_code.co_code[last_step.tb_lasti]] == "RAISE_VARARGS"
    return handled if is_in_handler and is_raise_statement else None
