"""What the profilers' complaints mean. Those here are shared by several tools; each package has its own too."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sweeper.model import Diagnosis, Profile, Scope


class Complaint(NamedTuple):
    pattern: str
    scope: Scope
    remedy: str
    cause: str = ""  # by default, what the pattern matches


TIMING_STILL_WORKS = "Timing needs no counters: use profiler=nsys."
NO_DRIVER = "There is no NVIDIA driver here, or only a stub libcuda. Run on a machine with a GPU, or use profiler=none."
UNKNOWN_METRIC = "Names vary by tool and GPU: see `sweeper metrics`, or the profiler's --query-metrics."
FLUSH = (
    "Check the program's launch errors and `kernels`; under nvprof, call cudaDeviceReset() or cudaProfilerStop() "
    "before it exits."
)
NO_KERNELS = Diagnosis("No kernels were profiled", "Check the program's launch errors and `kernels`.", Scope.EMPTY)

_SHARED = (
    Complaint(
        r"\S* ?does not exist or is not an executable|application not found", Scope.REQUEST, "Correct the command."
    ),
    Complaint(
        r"ERR_NVGPUCTRPERM|does not have permission to profile",
        Scope.COUNTERS,
        "Run as root, or have the driver loaded with NVreg_RestrictProfilingToAdminUsers=0; a container needs "
        f"SYS_ADMIN; on Windows, allow it in the NVIDIA Control Panel. {TIMING_STILL_WORKS}",
        "ERR_NVGPUCTRPERM: no permission to profile with the GPU's counters",
    ),
    Complaint(
        r"application returned an error code \(-?[0-9]+\)|Application returned non-zero code -?[0-9]+"
        r"|Application received signal [0-9]+",
        Scope.PROGRAM,
        "Run the program without the profiler to see why.",
    ),
    Complaint(
        r"No kernels were profiled|No CUDA application was profiled|No events/metrics were profiled"
        r"|does not contain CUDA kernel data",
        Scope.EMPTY,
        NO_KERNELS.remedy,
    ),
)
_ERROR = re.compile(r"(?<===ERROR== )\S.*|(?<=== Error: )\S.*", re.IGNORECASE)
_COMPLAINT = re.compile(
    r"==\s*(ERROR|WARNING)|^\W*(SKIPPED: |No \S+ were profiled|Warning: |Error: |Importer error status: )"
    r"|^[^\"]*the CUDA driver",
    re.IGNORECASE,
)


def is_complaint(line: str) -> bool:
    return bool(_COMPLAINT.search(line))


def diagnose(lines: Iterable[str], own: Sequence[Complaint]) -> Diagnosis | None:
    """One fault prints several complaints, and the one that reaches furthest is its cause."""
    said = [line[:500] for line in dict.fromkeys(lines) if is_complaint(line)][:200]
    found, unexplained = [], said
    for known in (*_SHARED, *own) if said else ():
        matches = [match for line in said if (match := re.search(known.pattern, line, re.IGNORECASE))]
        found += [Diagnosis(known.cause or match[0].strip(" ."), known.remedy, known.scope) for match in matches]
        unexplained = [line for line in unexplained if all(line != match.string for match in matches)]
    if errors := [match[0].strip(" .") for match in map(_ERROR.search, unexplained) if match]:
        causes = [*errors[:2], *(each.cause for each in found[:1])]
        found.append(Diagnosis("; ".join(causes), "", Scope.UNKNOWN))
    return worst(found)


def worst(diagnoses: Iterable[Diagnosis | None]) -> Diagnosis | None:
    return min(filter(None, diagnoses), key=lambda found: list(Scope).index(found.scope), default=None)


def failure(profile: Profile) -> Diagnosis | None:
    """Why an imported profile holds no measurements to trust, if it does not."""
    valued = [sample for sample in profile.samples if sample.mean is not None]
    diagnosis = profile.diagnosis
    if not valued:
        problem = next((sample.problem for sample in profile.samples if sample.problem), "there are no measurements")
        return diagnosis or Diagnosis(problem, "Check the metrics' names for this GPU.", Scope.EMPTY)
    if diagnosis is None or diagnosis.scope is Scope.WARNING:
        return None
    kernels = any(sample.kind == "kernel" for sample in valued)
    return diagnosis if diagnosis.scope is Scope.LAUNCH or not kernels else None
