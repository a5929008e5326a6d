"""This module words Triton's errors, which quote a dozen lines of a kernel before they give the cause."""

import re
from typing import Any

from sweeper.process.output import LONGEST_QUOTE_CHARACTERS

# MLIR and LLVM print their errors, and then raise one with no cause in it or abort.
_COMPLAINT = re.compile(r"^(?:\S.*?: error: |LLVM ERROR: |.*?(?=Assertion `))(.+)", re.MULTILINE)
_COMPLAINT_OF_PTXAS = re.compile(r"^ptxas.*?\b(?:fatal|error) +: (.+)", re.MULTILINE)


def complaint_in(printed: str) -> str | None:
    """Return the first error that a compiler has printed, if any."""
    complaint = _COMPLAINT.search(printed)
    return complaint[1].strip()[:LONGEST_QUOTE_CHARACTERS] if complaint else None


def in_one_line(error: BaseException) -> str | None:
    """Return the cause of a kernel's compile error and the line that has it, or None for any other error."""
    of_ptxas = _COMPLAINT_OF_PTXAS.search(str(error)) if type(error).__name__ == "PTXASError" else None
    if of_ptxas:
        return f"ptxas cannot compile it: {of_ptxas[1].strip()}"[:LONGEST_QUOTE_CHARACTERS]
    if not _is_compile_error(error):
        return None
    innermost: Any = error  # a kernel that calls another has an error for each
    while _is_compile_error(innermost.__cause__):
        innermost = innermost.__cause__

    cause = innermost.error_message or str(innermost.__cause__ or "")
    if type(innermost).__name__ == "CompileTimeAssertionFailure":
        cause = f"static_assert fails: {cause}"
    message = f"Triton cannot compile it: {cause}".rstrip(": .")
    if innermost.src and hasattr(innermost.node, "lineno"):
        line = innermost.src.split("\n")[innermost.node.lineno - 1]
        message += f", at `{line.strip()}`"
    return " ".join(message.split())[:LONGEST_QUOTE_CHARACTERS]


def _is_compile_error(error: BaseException | None) -> bool:
    return any(
        base.__name__ == "CompilationError" and base.__module__.startswith("triton.") for base in type(error).__mro__
    )
