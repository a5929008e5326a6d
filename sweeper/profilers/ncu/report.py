"""This module reads ncu's reports, plain (.ncu-rep) or compressed (.ncu-repz), with NVIDIA's package ncu-report.

That package calls one call of a kernel an action.
"""

import itertools
import math
import shutil
from collections import Counter, defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from sweeper.errors import SweeperError
from sweeper.gpu import sass
from sweeper.profilers.ncu.advice import Advice, add_advice
from sweeper.profilers.ncu.kernel_call import Figure, KernelCall, Place, with_its_pass
from sweeper.profilers.ncu.main_calls import MainCalls
from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.parsing.units import base_unit
from sweeper.profilers.vocabulary.kernel_names import demangle

_REPORT_MAGIC = b"NVR\0"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_GLOBAL_ESTIMATE = 2  # the package's number for an estimated speedup that is of the whole kernel
_STALL_SAMPLES = "smsp__pcsamp_warps_issue_stalled_"  # each such metric ends with the reason for a stall
_INSTRUCTION_BYTES = 16  # from Volta on
_HOTTEST_LINES = 5  # are kept of each kernel; the number is a judgement


class _SourceLine(NamedTuple):
    """This is a line of the program's source."""

    file: str
    number: int  # from 1


def is_compressed(start: bytes) -> bool:
    """Return whether a file that starts with these bytes is within zstd, as a compressed report is."""
    return start.startswith(_ZSTD_MAGIC)


def is_report(path: Path, start: bytes) -> bool:
    """Return whether a file that starts with these bytes is a report, plain or compressed."""
    if not is_compressed(start):
        return start.startswith(_REPORT_MAGIC)
    try:
        with _open_uncompressed(path, start) as stream:
            return bool(stream.read(len(_REPORT_MAGIC)) == _REPORT_MAGIC)
    except OSError:
        return path.suffix == ".ncu-repz"  # so that it is refused as damaged, and not passed over


def unpack(path: Path, start: bytes, copy: Path) -> None:
    """Copy a report as a plain one, which releases from before 2025.4 can read too."""
    try:
        with _open_uncompressed(path, start) as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
    except OSError as error:
        raise SweeperError(f"it cannot be unpacked ({error}). Copy or export it again.") from None


def _open_uncompressed(path: Path, start: bytes) -> Any:
    import pyarrow

    return pyarrow.input_stream(str(path), compression="zstd" if is_compressed(start) else None)


def parse_report(path: Path) -> LoggedLaunch:
    """Return the launch in a plain report. Raise ImportError if the package is not installed."""
    import ncu_report

    try:
        report = ncu_report.load_report(str(path))
    except (OSError, RuntimeError, ValueError) as error:
        raise SweeperError(f"ncu-report cannot open it ({error}). It is damaged, or from a newer ncu.") from None

    launch = LoggedLaunch()
    main_calls: MainCalls[Any] = MainCalls()
    code_by_kernel: dict[str, sass.Counts] = {}
    for actions in report:
        for action in actions:
            call = _call_of(action)
            if call.name not in code_by_kernel:
                code_by_kernel[call.name] = sass.signs_of_debug_build(_machine_code_of(action))
            call.values |= {(name, ""): Figure(float(count)) for name, count in code_by_kernel[call.name].items()}
            call.add_to(launch)
            main_calls.offer(call, action)

    for kernel, action in main_calls.by_kernel().items():
        add_advice(launch, kernel, _advice_of(action))
        _add_hottest_lines(launch, action, demangle(kernel))
    return with_its_pass(launch)


def _machine_code_of(action: Any) -> list[str]:
    """Return the instructions of a kernel, without the functions that it calls. A report need not have any."""
    starts = action.metric_by_name("launch__function_pcs")
    if not starts or not starts.num_instances():
        return []
    addresses = itertools.count(starts.as_uint64(0), _INSTRUCTION_BYTES)
    return list(itertools.takewhile(bool, map(action.sass_by_pc, addresses)))


def _call_of(action: Any) -> KernelCall:
    call = KernelCall(name=action.name(action.NameBase_MANGLED), places=[Place(ranges=_ranges_round(action))])
    for name in action.metric_names():
        value = action[name].value()
        factor, unit = base_unit(action[name].unit() or "")
        if isinstance(value, int | float):
            call.values[name, unit] = Figure(value * factor) if math.isfinite(value) else "nan"
        elif isinstance(value, str) and not name.startswith(("group:", "breakdown:")):  # those list other metrics
            call.values[name, ""] = value
    return call


def _ranges_round(action: Any) -> list[str]:
    """Return the names of the NVTX ranges that were open when a call began."""
    state = action.nvtx_state()
    if not state:
        return []
    names: list[str] = []
    for domain_id in state.domains():
        domain = state.domain_by_id(domain_id)
        names += domain.start_end_ranges()
        names += domain.push_pop_ranges()
    return names


def _advice_of(action: Any) -> list[Advice]:
    if not hasattr(action, "rule_results_as_dicts"):  # not every release of the package has it
        return []
    advice = []
    for result in action.rule_results_as_dicts():
        text = result.get("rule_message", {}).get("message")
        if not text:
            continue
        estimate = result.get("speedup_estimation") or {}
        saving_percent = estimate["speedup"] if estimate.get("type") == _GLOBAL_ESTIMATE else None
        advice.append(Advice(rule=result["rule_identifier"], text=text, saving_percent=saving_percent))
    return advice


def _add_hottest_lines(launch: LoggedLaunch, action: Any, kernel: str) -> None:
    """Add the lines at which most warps were when they were sampled. The program must be built with -lineinfo."""
    stalls = _stalls_by_line(action)
    all_samples = sum(reasons.total() for reasons in stalls.values())
    text_of_file = dict(action.source_files())
    hottest_first = sorted(stalls, key=lambda line: -stalls[line].total())
    for line in hottest_first[:_HOTTEST_LINES]:
        source_lines = text_of_file.get(line.file, "").splitlines()
        commonest_reason, _ = stalls[line].most_common(1)[0]
        launch.add_detail(
            "lines",
            name=kernel,
            file=PureWindowsPath(line.file).name,  # which takes either kind of slash
            line=line.number,
            source="".join(source_lines[line.number - 1 : line.number]).strip(),  # empty if the report lacks the file
            share=stalls[line].total() / all_samples,
            stall=commonest_reason,
        )


def _stalls_by_line(action: Any) -> dict[_SourceLine, Counter[str]]:
    """Return how often a warp was found at each line of source, by the reason that it was stalled."""
    stalls: dict[_SourceLine, Counter[str]] = defaultdict(Counter)
    for name in action.metric_names():
        if not name.startswith(_STALL_SAMPLES) or "not_issued" in name:  # those count some of the same samples again
            continue
        metric = action[name]
        if not metric.has_correlation_ids():
            continue
        reason = name.removeprefix(_STALL_SAMPLES)
        addresses = metric.correlation_ids()
        for instance in range(metric.num_instances()):
            samples = metric.as_uint64(instance)
            source = action.source_info(addresses.as_uint64(instance)) if samples else None
            if source:
                stalls[_SourceLine(source.file_name(), source.line())][reason] += samples
    return stalls
