"""ncu's reports, plain (.ncu-rep) or compressed (.ncu-repz), through NVIDIA's ncu-report package."""

import math
import shutil
from collections import Counter, defaultdict
from pathlib import Path, PureWindowsPath
from typing import Any

from sweeper.errors import SweeperError
from sweeper.profilers.names import demangle
from sweeper.profilers.ncu.advice import Advice
from sweeper.profilers.ncu.calls import Call, Place, classified
from sweeper.profilers.sums import LoggedRun
from sweeper.profilers.units import base_unit

MAGIC = b"NVR\0"
_ZSTD = b"\x28\xb5\x2f\xfd"
_HOTTEST = 5
_SAMPLED = "smsp__pcsamp_warps_issue_stalled_"
_GLOBAL = 2  # the type of an estimate that is of the whole kernel


def _opened(path: Path, start: bytes) -> Any:
    import pyarrow

    return pyarrow.input_stream(str(path), compression="zstd" if start.startswith(_ZSTD) else None)


def is_report(path: Path, start: bytes) -> bool:
    """Return whether a file that starts with these bytes is a report. A compressed one is a plain one within zstd."""
    if not start.startswith(_ZSTD):
        return start.startswith(MAGIC)
    try:
        with _opened(path, start) as stream:
            return bool(stream.read(len(MAGIC)) == MAGIC)
    except OSError:
        return path.suffix == ".ncu-repz"  # so that it is refused as damaged, and not passed over


def unpacked(path: Path, start: bytes, copy: Path) -> Path:
    """Write a report as a plain one, which releases from before 2025.4 can read too, and return its path."""
    try:
        with _opened(path, start) as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
    except OSError as error:
        raise SweeperError(f"it cannot be unpacked ({error}). Copy or export it again.") from None
    return copy


def parse(path: Path) -> LoggedRun:
    """Raises ImportError where the package is not installed."""
    import ncu_report

    try:
        report = ncu_report.load_report(str(path))
    except (OSError, RuntimeError, ValueError) as error:
        raise SweeperError(f"ncu-report cannot open it ({error}). It is damaged, or from a newer ncu.") from None
    run, seen = LoggedRun(), set()
    for calls in report:
        for action in calls:
            call = Call(action.name(action.NameBase_MANGLED), places=[Place(ranges=_ranges(action))])
            for name in action.metric_names():
                value = action[name].value()
                factor, unit = base_unit(action[name].unit() or "")
                if isinstance(value, int | float):
                    call.values[name, unit] = (value * factor,) if math.isfinite(value) else "nan"
                elif isinstance(value, str) and not name.startswith(("group:", "breakdown:")):
                    call.values[name, ""] = value
            if call.name not in seen:
                seen.add(call.name)
                call.advice = _advice(action)
                _add_lines(run, action, demangle(call.name))
            call.add_to(run)
    return classified(run)


def _ranges(action: Any) -> list[str]:
    domains = [state.domain_by_id(each) for each in state.domains()] if (state := action.nvtx_state()) else []
    return [name for each in domains for name in (*each.start_end_ranges(), *each.push_pop_ranges())]


def _advice(action: Any) -> list[Advice]:
    found = []
    for result in action.rule_results_as_dicts() if hasattr(action, "rule_results_as_dicts") else ():
        estimate = result.get("speedup_estimation") or {}
        if text := result.get("rule_message", {}).get("message"):
            found.append(
                Advice(
                    result["rule_identifier"], text, estimate["speedup"] if estimate.get("type") == _GLOBAL else None
                )
            )
    return found


def _add_lines(run: LoggedRun, action: Any, kernel: str) -> None:
    """Those where most warps were when they were sampled. The program must have been built with -lineinfo."""
    stalls: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    for name in (name for name in action.metric_names() if name.startswith(_SAMPLED) and "not_issued" not in name):
        metric = action[name]
        addresses = metric.correlation_ids()
        for at in range(metric.num_instances()) if metric.has_correlation_ids() else ():
            if (samples := metric.as_uint64(at)) and (source := action.source_info(addresses.as_uint64(at))):
                stalls[source.file_name(), source.line()][name.removeprefix(_SAMPLED)] += samples
    files, everywhere = dict(action.source_files()), sum(each.total() for each in stalls.values())
    for (file, line), reasons in sorted(stalls.items(), key=lambda item: -item[1].total())[:_HOTTEST]:
        run.add_detail(
            "lines",
            name=kernel,
            file=PureWindowsPath(file).name,  # which takes either kind of slash
            line=line,
            source="".join(files.get(file, "").splitlines()[line - 1 : line]).strip(),
            share=reasons.total() / everywhere,
            stall=reasons.most_common(1)[0][0],
        )
