"""The command-line profiler that CUDA_PROFILE=1 turned on. Its logs can be imported; it is never run."""

from pathlib import Path

from sweeper.profilers.base import Profiler
from sweeper.profilers.legacy import log
from sweeper.profilers.vocabulary import NativeNames


class Legacy(Profiler):
    name = "legacy"
    formulas = Path(__file__).with_name("formulas.csv")
    native_names = NativeNames(Path(__file__).with_name("metrics.csv"))
    text_clue = "gputime"
    parse = staticmethod(log.parse)
