"""The log of the command-line profiler that CUDA_PROFILE=1 turned on, in its CSV and key-value forms."""

import re

from sweeper.passes import SUMMARY
from sweeper.profilers.calls import Subject
from sweeper.profilers.columns import lacking, last_call_lost
from sweeper.profilers.lines import Lines
from sweeper.profilers.names import activity_kind, shape_of
from sweeper.profilers.sums import LoggedRun
from sweeper.profilers.units import in_base
from sweeper.text.files import cells, find_header
from sweeper.text.numbers import Numbers

_PAIR = re.compile(r"(\w+)=\[ ?([^\]]*?) ?\]")
_NAME = re.compile(r"[A-Za-z_$][\w$.]*")
_NOT_METRICS = re.compile(r"method|streamid|memtransfer(dir|hostmemtype)|.*timestamp|(grid|threadblock)size[xyz]?")


def parse(text: str, numbers: Numbers) -> list[LoggedRun]:
    runs: list[LoggedRun] = []
    device, delimiter, header = None, ",", list[str]()
    lines = Lines(text)
    for line in lines:
        if named := re.match(r'"?# CUDA_DEVICE(?:_NAME)? [0-9]+ ([^,;"]+)', line):
            device = named[1].strip()
        elif "gputime" in line.lower() and (found := find_header(line, lambda names: {"method", "gputime"} <= names)):
            delimiter, header = found[0], [cell.lower() for cell in found[1]]
            runs.append(LoggedRun())
            if delimiter == ",":
                numbers.presumed["."] = "."
        elif "method=[" in line:
            runs = runs or [LoggedRun()]
            numbers.presumed["."] = "."
            row = {key.lower(): value for key, value in _PAIR.findall(line)}
            _check(line, row)
            _add(runs[-1], row, device, numbers)
        elif header and not line.startswith("#"):
            parts = cells(line, delimiter)
            row = dict(zip(header, parts, strict=False))
            if lines.is_cut_off and len(parts) < len(header) and activity_kind(row.get("method", "")) == "kernel":
                if Numbers().read(row.get("gputime", "")) is not None:  # its last number may have lost digits
                    runs[-1].messages.append(last_call_lost(line))
                continue
            _check(line, row)
            _add(runs[-1], row, device, numbers)
    return runs


def _check(line: str, row: dict[str, str]) -> None:
    """Raise an error for a call that has lost its name or its time on the GPU. Its time on the CPU shows it is one."""
    if Numbers().read(row.get("cputime", "")) is None:
        return
    has_time = Numbers().read(row.get("gputime", "")) is not None
    if has_time and not row.get("method"):
        raise lacking(line, "method")
    if not has_time and _NAME.fullmatch(row.get("method", "")):
        raise lacking(line, "gputime")


def _add(run: LoggedRun, row: dict[str, str], device: str | None, numbers: Numbers) -> None:
    name = row.get("method", "")
    if not _NAME.fullmatch(name) or numbers.read(row.get("gputime", "")) is None:
        return
    sizes = [row.get(what) or [row.get(what + axis) for axis in "xyz"] for what in ("gridsize", "threadblocksize")]
    kind = activity_kind(name)
    subject = Subject(kind, name, shape_of(*sizes) if kind == "kernel" else None, device)
    # A copy's row leaves out the kernels' columns, so its stream may be under another heading. A start is hexadecimal.
    stamp = row.get("gpustarttimestamp", "")
    start = None
    if re.fullmatch(r"[0-9a-fA-F]{12,16}", stamp):
        run.origin = run.origin or int(stamp, 16)
        start = (int(stamp, 16) - run.origin) / 1e9
    stream = row.get("streamid") if kind == "kernel" else None
    run.sums(SUMMARY).calls.add(subject, in_base(numbers.read(row["gputime"]) or 0, 1e-6), start, stream)
    for column, cell in row.items():
        # A copy's row leaves out the kernels' columns, so only its times are sure to be under their headings.
        wanted = column.endswith("time") or (kind == "kernel" and not _NOT_METRICS.fullmatch(column))
        if wanted and column and (value := numbers.read(cell)) is not None:
            factor, unit = (1e-6, "s") if column in ("gputime", "cputime") else (1.0, "")
            run.sums(SUMMARY).add(subject, column, unit, in_base(value, factor))
