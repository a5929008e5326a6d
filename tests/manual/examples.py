"""Runs the examples in a page of the manual, and compares what they print with what the page shows.

docs/architecture.md, under "Writing the manual", describes the kinds of block.
"""

import contextlib
import doctest
import importlib.util
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.sshd import hosts_on_path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TERMINAL_COLUMNS = 110  # so that a block fits a page without scrolling
HOST_NAMES = ("lab", "rented")  # a page that runs on these gets an sshd for each
NEEDS_JIT = "<!-- The commands of this page need Triton, and `make test-jit` runs them. -->"
JIT_PACKAGES = ("triton", "torch")

_BLOCK = re.compile(r"^```(?P<language>\w+) ?(?P<tolerance>\w*)\n(?P<body>.*?)^```", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"(?:#|//) (\S+)\n")
_COMMAND_AND_OUTPUT = re.compile(r"^\$ (?P<command>(?:.*\\\n)*.*)\n(?P<output>(?:(?!\$ ).*\n)*)", re.MULTILINE)

# A run that takes longer than ten seconds prints lines of progress, and a busy machine can make any run do so.
_PROGRESS = re.compile(r"^[\d,]+/[\d,]+, \S+ left, .*\n", re.MULTILINE)
_DATE_OR_ID = re.compile(r"(?:\d{4}-\d\d-\d\d\s+\d\d:\d\d(?:\s+to\s+)?)+|\d{8}T\d{6}\.\d+-\w+|\b[0-9a-f]{16}\b")
# A sentence about the best wall time has a gain and ties only if the times of that moment bear them out.
_BEST_WALL_TIME = re.compile(r"wall\s+time\s+[\d,.]+\s+[mun]?s(?:\s+\([^)]*\))?\.(?:\s+Within\s+noise[^.]*\.)?")
_TIMED_HEADING = re.compile(r"duration|spread")
_RULE = re.compile(r"-+(?:  -+)+")
_NUMBER = re.compile(r"\d[\d,.]*\d|\d")


@dataclass(frozen=True)
class Example:
    """An example is one command of a page, with the output that the page shows and the output that it gave."""

    command: str
    shown: str
    printed: str
    tolerance: str
    shown_from: int  # where the shown output starts in the page's text

    def is_true(self) -> bool:
        """Return whether the page shows what was printed. Spacing does not count, and `...` stands for any text."""
        shown = _without_what_may_differ(self.shown, self.tolerance)
        printed = _without_what_may_differ(self.printed, self.tolerance)
        if _exit_status(self.shown) != _exit_status(self.printed):  # `...` must not hide a failure
            return False
        return doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)


def needs_jit(page: str) -> bool:
    """Return whether a page says that its commands need the packages of `make test-jit`."""
    return NEEDS_JIT in page.splitlines()


def has_jit_packages() -> bool:
    """Return whether this Python can run the commands of a page that needs Triton."""
    return all(importlib.util.find_spec(name) for name in JIT_PACKAGES)


def run_examples(page: str, folder: Path, ncu_samples: Path | None) -> Iterator[Example]:
    """Write a page's files into an empty folder and run its commands there, in the order of the page."""
    host_names = [name for name in HOST_NAMES if re.search(rf"(?m)^\$ .*hosts=.*\b{name}\b", page)]
    with hosts_on_path(*host_names) if host_names else contextlib.nullcontext():
        yield from _run_blocks(page, folder, ncu_samples)


def _run_blocks(page: str, folder: Path, ncu_samples: Path | None) -> Iterator[Example]:
    for block in _BLOCK.finditer(page):
        if block["language"] != "console":
            _write_if_named(block["body"], folder)
            continue
        for step in _COMMAND_AND_OUTPUT.finditer(block["body"]):
            yield Example(
                command=step["command"],
                shown=step["output"],
                printed=_run(step["command"], folder, ncu_samples),
                tolerance=block["tolerance"],
                shown_from=block.start("body") + step.start("output"),
            )


def find_ncu_samples(ncu: str | None) -> Path | None:
    """Return the folder of the sample reports that come with this ncu, or None if it has none."""
    if ncu is None:
        return None
    program = Path(ncu).resolve()
    for home in (program.parent, *program.parent.parent.glob("nsight-compute*")):
        if (home / "extras" / "samples").is_dir():
            return home / "extras" / "samples"
    return None


def with_true_output(page: str, examples: list[Example]) -> str:
    """Return the page with the real output in place of each shown output that is not true."""
    for example in reversed(examples):
        if not example.is_true():
            shown_to = example.shown_from + len(example.shown)
            page = page[: example.shown_from] + example.printed + page[shown_to:]
    return page


def _without_what_may_differ(output: str, tolerance: str) -> str:
    """Return an output with `#` for its dates and ids, and for the numbers that its block lets vary."""
    assert tolerance in ("", "timed", "varies"), f"a block cannot be marked '{tolerance}'"
    if tolerance:
        output = _without_timed_columns(output)
    output = _DATE_OR_ID.sub("#", output)
    if tolerance:
        output = _BEST_WALL_TIME.sub("#", output)
        output = _RULE.sub("#", output)  # a column is as wide as its numbers
    if tolerance == "varies":
        output = _NUMBER.sub("#", re.sub(r"\([mun]?s\)", "(s)", output))
    return output


def _without_timed_columns(output: str) -> str:
    """Return an output whose tables have nothing in their columns of measured times."""
    lines = output.split("\n")
    for rule_row, rule in enumerate(lines):
        if not _RULE.fullmatch(rule):
            continue
        headings = lines[rule_row - 1]
        for column in re.finditer("-+", rule):
            start, end = column.span()
            if not _TIMED_HEADING.search(headings, start, end):
                continue
            for row in range(rule_row - 1, lines.index("", rule_row)):
                if row != rule_row:
                    lines[row] = lines[row][:start] + " " * (end - start) + lines[row][end:]
    return "\n".join(lines)


def _exit_status(output: str) -> list[str]:
    return re.findall(r"^\[exit status (\d+)\]$", output, re.MULTILINE)


def _write_if_named(body: str, folder: Path) -> None:
    name = _FILE_NAME.match(body)
    if name:
        path = folder / name[1]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(body)


def _run(command: str, folder: Path, ncu_samples: Path | None) -> str:
    """Return what a terminal would show, with a reader's paths in place of this machine's."""
    environment = {
        **os.environ,
        "NCU_SAMPLES": str(ncu_samples),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "COLUMNS": str(TERMINAL_COLUMNS),
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONUNBUFFERED": "1",  # keeps stdout and stderr in the order in which they were written
        "TRITON_CACHE_DIR": str(folder.with_name("triton-cache")),  # a reader's own is outside the folder too
    }
    ended = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    printed = _PROGRESS.sub("", ended.stdout)
    readers_paths = {folder: "/home/me", sys.prefix: "/home/me/sweeper/.venv", ROOT: "/home/me/sweeper"}
    for path, readers_path in readers_paths.items():
        printed = printed.replace(str(path), readers_path)
    printed = "".join(line.rstrip() + "\n" for line in printed.splitlines())
    if ended.returncode:
        printed += f"[exit status {ended.returncode}]\n"
    return printed
