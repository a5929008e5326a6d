"""This module declares the reader of the logs that CUDA_PROFILE=1 wrote."""

from pathlib import Path

from sweeper.profilers.legacy.log import parse_log
from sweeper.profilers.reading import LogReader
from sweeper.profilers.vocabulary.native_names import NativeNames


class LegacyReader(LogReader):
    """This reads the logs of CUDA's old command-line profiler, which can only be imported."""

    name = "legacy"
    text_clue = "gputime"
    native_names = NativeNames(Path(__file__).with_name("metrics.csv"))
    formulas = Path(__file__).with_name("formulas.csv")
    parse = staticmethod(parse_log)
