"""Run as a script by mpirun, once in each rank: put the profiler round the program, with a log of the rank's own.

Arguments: the ranks to profile (or all), the number of the profiler's words, those words, and the program's.
"""

import os
import signal
import sys

PLACEHOLDER = "rank-RANK"
_VARIABLES = (
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "MV2_COMM_WORLD_RANK",
    "ALPS_APP_PE",
    "PALS_RANKID",
    "SLURM_PROCID",
)


def main() -> None:
    chosen, length, *words = sys.argv[1:]
    rank = next((os.environ[name] for name in _VARIABLES if name in os.environ), "0")
    profiler = [f"rank-{rank}".join(word.rsplit(PLACEHOLDER, 1)) for word in words[: int(length)]]
    argv = [*(profiler if chosen == "all" or rank in chosen.split(",") else []), *words[int(length) :]]
    if sys.platform != "win32":  # Python ignores these, and the program would inherit that
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execvp(argv[0], argv)


if __name__ == "__main__":
    main()
