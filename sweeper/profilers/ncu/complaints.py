"""What ncu's own complaints mean."""

from sweeper.model import Scope
from sweeper.profilers.diagnoses import NO_DRIVER, TIMING_STILL_WORKS, UNKNOWN_METRIC, Complaint

COMPLAINTS = (
    Complaint(
        r"unrecognised option.*|argument .*for option.*is invalid|option .* is ambiguous.*"
        r"|.*did not match any section.*",
        Scope.REQUEST,
        "Correct profiler_args.",
    ),
    Complaint(r"Failed to find metric.*", Scope.REQUEST, UNKNOWN_METRIC),
    Complaint(r"failed to connect to the CUDA driver", Scope.MACHINE, NO_DRIVER),
    Complaint(
        r"Cuda driver is not compatible with Nsight Compute",
        Scope.MACHINE,
        f"Use an ncu from a toolkit no newer than the CUDA version that nvidia-smi shows. {TIMING_STILL_WORKS}",
    ),
    Complaint(
        r"Unknown Error on device [0-9]+",
        Scope.COUNTERS,
        "Under WSL2, update Windows and its NVIDIA driver, and allow access to the counters in the NVIDIA Control "
        f"Panel. Elsewhere, try a newer ncu; some containers never allow counters. {TIMING_STILL_WORKS}",
    ),
    Complaint(
        r"Insufficient privileges to launch app for profiling",
        Scope.COUNTERS,
        f"On a Jetson, ncu needs root: run sweeper with sudo. {TIMING_STILL_WORKS}",
    ),
    Complaint(
        r"Failed to access the following ([0-9]+ )?metrics",
        Scope.COUNTERS,
        "A MIG instance cannot read the units that it shares. Name the metrics that you need, in place of a whole set.",
    ),
    Complaint(
        r"driver resource was unavailable",
        Scope.COUNTERS,
        f"Run `dcgmi profile --pause` first. {TIMING_STILL_WORKS}",
        "a driver resource was unavailable: DCGM or another profiler holds the counters",
    ),
    Complaint(
        r"Failed to open/create lock file.*",
        Scope.COUNTERS,
        "ncu's lock file belongs to another user. Have its permissions fixed, or set TMPDIR to a folder of your own.",
    ),
    Complaint(
        r"Profiling is not supported on (this )?device.*",
        Scope.COUNTERS,
        "This release of ncu does not know the GPU. Use one that does, or profiler=nvprof before Volta.",
    ),
    Complaint(
        r"LaunchFailed",
        Scope.LAUNCH,
        "Check it with compute-sanitizer, or add --replay-mode application to profiler_args.",
        "LaunchFailed: a kernel failed under the profiler",
    ),
)
