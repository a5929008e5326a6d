"""What nsys has noted about its own recording, in the export's table DIAGNOSTIC_EVENT. It prints none of it."""

import re

from sweeper.model import Diagnosis, Scope
from sweeper.profilers.database import Database
from sweeper.profilers.diagnoses import NO_KERNELS, Complaint

_WARNING = 2  # in ENUM_DIAGNOSTIC_SEVERITY_LEVEL
_ERROR = 3
_OTHER_NSYS = "Install an nsys that suits the driver, or use profiler=ncu."

# The patterns are of the words in nsys 2025's binaries. The first to match explains a trace with no kernels.
_WHY_EMPTY = (
    Complaint(
        r"Installed CUDA driver version \S+ is no longer supported|Incompatible CUDA driver version"
        r"|Could not load the CUPTI library|Could not find CUPTI directory",
        Scope.MACHINE,
        _OTHER_NSYS,
    ),
    Complaint(
        r"CUDA trace collection disabled due to Confidential Compute mode"
        r"|The system is running in Protected Memory mode"
        r"|CUDA tracing is not supported on NVIDIA Crypto Mining Processors",
        Scope.MACHINE,
        "Kernels cannot be traced on this machine. Use profiler=none.",
    ),
    Complaint(
        r"A client is already subscribed to CUPTI",
        Scope.EMPTY,
        "Turn off the program's own profiler, such as torch.profiler.",
    ),
    Complaint(r"Installed CUDA driver version \S+ is not supported by this build[^.]*", Scope.EMPTY, _OTHER_NSYS),
    Complaint(r"CUDA injection initialization failed", Scope.EMPTY, "Try `sweeper doctor`."),
)
_NO_CUDA = "No CUDA events collected"
_LOST_RECORDS = re.compile(r"CUPTI dropped [1-9][0-9]* records|Number of incomplete CUPTI events dropped: [1-9][0-9]*")


def _notes(database: Database, *severities: int) -> list[str]:
    condition = f"where severity in ({', '.join(map(str, severities))})"
    return [str(text) for (text,) in database.select("distinct text", "DIAGNOSTIC_EVENT", condition)]


def why_empty(database: Database) -> Diagnosis:
    """Return why a trace has no kernels, in nsys's own words if it gives any."""
    notes = _notes(database, _WARNING, _ERROR)
    for known in _WHY_EMPTY:
        for note in notes:
            match = re.search(known.pattern, note)
            if match:
                return _quoting(match[0], known.remedy, known.scope)

    errors = _notes(database, _ERROR)
    if errors:
        return _quoting(errors[0].strip().partition("\n")[0][:300], "Try `sweeper doctor`.", Scope.EMPTY)
    # nsys says this of each process that made no CUDA call, such as a shell, even if another made many.
    has_cuda_calls = database.select("1", "CUPTI_ACTIVITY_KIND_RUNTIME", "limit 1")
    if not has_cuda_calls and any(_NO_CUDA in note for note in notes):
        return _quoting(_NO_CUDA, "Check that the program uses CUDA, and that it finds a GPU.", Scope.EMPTY)
    return NO_KERNELS


def lost_records(database: Database) -> Diagnosis | None:
    """Return the warning that a trace lacks some of its calls, if nsys has noted that."""
    for note in _notes(database, _WARNING, _ERROR):
        match = _LOST_RECORDS.search(note)
        if match:
            remedy = "Totals are incomplete: synchronise before the program exits, or make fewer calls."
            return Diagnosis(f'nsys says "{match[0]}"', remedy, Scope.WARNING)
    return None


def _quoting(note: str, remedy: str, scope: Scope) -> Diagnosis:
    return Diagnosis(f'{NO_KERNELS.cause}: nsys says "{note.rstrip(".")}"', remedy, scope)
