"""mpirun runs this script once in each rank. It puts the profiler round the program, with a log of the rank's own.

Its arguments are the ranks to profile (or "all"), the number of the profiler's words, those words, and the program's.
"""

import os
import signal
import sys

PLACEHOLDER = "rank-RANK"  # in the names of the profiler's files
ALL_RANKS = "all"
RANK_VARIABLES = (
    "OMPI_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PMI_RANK",
    "MV2_COMM_WORLD_RANK",
    "ALPS_APP_PE",
    "PALS_RANKID",
    "SLURM_PROCID",  # last, since an mpirun within a Slurm job hands it down to all its ranks on a node
)


def _rank() -> str:
    """Return this process's rank, as its launcher has put it in the environment."""
    for name in RANK_VARIABLES:
        if name in os.environ:
            return os.environ[name]
    return "0"


def _with_rank(word: str, rank: str) -> str:
    """Fill in the last placeholder of a word. An earlier one would be part of a folder's name."""
    return f"rank-{rank}".join(word.rsplit(PLACEHOLDER, 1))


def main(profiled_ranks: str, profiler_length: str, *words: str) -> None:
    """Replace this process with the program, under the profiler if this rank is among those to profile."""
    profiler = words[: int(profiler_length)]
    argv = list(words[int(profiler_length) :])
    rank = _rank()
    if profiled_ranks == ALL_RANKS or rank in profiled_ranks.split(","):
        argv = [_with_rank(word, rank) for word in profiler] + argv
    if sys.platform != "win32":  # Python ignores these, and the program would inherit that
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execvp(argv[0], argv)


if __name__ == "__main__":
    main(*sys.argv[1:])
