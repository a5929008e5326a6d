"""This module words Triton's errors, which quote a dozen lines of a kernel before they give the cause."""

from typing import Any

from sweeper.process.output import LONGEST_QUOTE_CHARACTERS


def in_one_line(error: BaseException) -> str | None:
    """Return the cause of a kernel's compile error and the line that has it, or None for any other error."""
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
