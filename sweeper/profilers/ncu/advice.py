"""This module keeps what ncu's own rules say of a kernel, and finds the figures within their words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.vocabulary.kernel_names import demangle

_PERCENT = r"(?P<percent>[0-9]+(?:[.,][0-9]+)?) ?%"
_ESTIMATE = re.compile(rf"Est\. (?P<local>Local )?Speedup: {_PERCENT}\s*")
_OF_ALL_CYCLES = r"\) based on elapsed cycles"  # older releases count only the cycles in which an SM has work
_LINK = re.compile(r"@(?:url:(?P<of_url>[^:@]*):[^@]*|\w+:[^:@]*:(?P<of_other>[^@]*))@")  # the groups are its words


def _stall(waiting: str) -> str:
    return rf"stalled {waiting}.*? represents about {_PERCENT}"


def _busiest_pipeline(name: str) -> str:
    """Return the pattern for a pipeline that is the busiest, or that dominates the busiest group of pipelines."""
    is_busiest = rf"\b(?:{name})(?: \(\w+\))? is the highest-utilized pipeline"
    dominates = rf"\bShared is the highest-utilized pipeline(?=.*dominated by its (?:{name}))"
    return rf"(?:{is_busiest}|{dominates}) \({_PERCENT}"


_FIGURES = {  # as releases from 2020 on word them
    "long scoreboard stalls": _stall("waiting for a scoreboard dependency on a L1TEX"),
    "short scoreboard stalls": _stall("waiting for a scoreboard dependency on an? MIO"),
    "MIO throttle stalls": _stall(r"waiting for (the|an) MIO (\(memory input/output\) )?instruction queue"),
    "LG throttle stalls": _stall(
        "waiting for the (local/global instruction queue|L1 instruction queue for local and global)"
    ),
    "texture throttle stalls": _stall("waiting for the L1 instruction queue for texture"),
    "math pipe throttle stalls": _stall("waiting for the execution pipe"),
    "drain stalls": _stall("after EXIT"),
    "barrier stalls": _stall("waiting (for sibling warps at a CTA barrier|on a memory barrier)"),
    "wait stalls": _stall("(waiting )?on a fixed latency execution dependency"),
    "no instruction stalls": _stall("(waiting to be selected to fetch an|due to not having the next) instruction"),
    "branch stalls": _stall("waiting for a branch target"),
    "constant stalls": _stall("waiting for an immediate constant cache"),
    "not selected stalls": _stall("(waiting for the micro scheduler|due to not being selected)"),
    "sleeping stalls": _stall("due to all threads in the warp being in the blocked"),
    "warpgroup stalls": _stall("waiting on a WARPGROUP"),
    "FP64 pipeline": _busiest_pipeline("FP64"),
    "Tensor pipeline": _busiest_pipeline("Tensor|TC"),
    "FP64 pipeline in all cycles": _busiest_pipeline("FP64") + _OF_ALL_CYCLES,
    "Tensor pipeline in all cycles": _busiest_pipeline("Tensor|TC") + _OF_ALL_CYCLES,
    "FP64 peak": rf"{_PERCENT} of its (fp|FP)64 peak",
    "local sectors": rf"accesses local memory.*? accounting for {_PERCENT} of all sectors",
    "excessive sectors": rf"uncoalesced global accesses resulting in .*? excessive sectors \({_PERCENT}",
    "excessive wavefronts": rf"uncoalesced shared accesses resulting in .*? excessive wavefronts \({_PERCENT}",
    # The like figure for stores says little of the whole, since most kernels store far less often than they load.
    "bank conflicts": rf"for shared loads might not be optimal.*? bank conflicts, which represent {_PERCENT}",
}
# Each metric of waste has its figure, and the words in which any release, old or new, speaks of that waste.
_EXCESS = {
    "excessive_global_sectors": ("excessive sectors", "uncoalesced global access"),
    "excessive_shared_wavefronts": ("excessive wavefronts", "uncoalesced shared access"),
}


@dataclass
class Advice:
    """This is one message of one of ncu's rules about a call."""

    rule: str | None
    text: str
    saving_percent: float | None = None  # of the kernel's time, that ncu thinks could be saved

    def plain_text_and_saving(self) -> tuple[str, float | None]:
        """Return the message on one line with no markup, and the saving, which a text page puts at its start."""
        text = " ".join(_LINK.sub(r"\g<of_url>\g<of_other>", self.text).split())
        estimate = _ESTIMATE.match(text)
        if not estimate:
            return text, self.saving_percent
        saving_percent = None if estimate["local"] else _percentage(estimate)  # a local one is not of the whole kernel
        return text[estimate.end() :], saving_percent


def add_advice(launch: LoggedLaunch, kernel: str, of_call: Sequence[Advice]) -> None:
    """Add a row for each piece of one call's advice. Of those that differ only in their figures, the first will do."""
    wordings = set()
    for advice in of_call:
        text, saving_percent = advice.plain_text_and_saving()
        without_figures = re.sub("[0-9.,]+", "", text)
        if without_figures not in wordings:
            wordings.add(without_figures)
            saving = None if saving_percent is None else saving_percent / 100
            launch.add_detail("advice", name=demangle(kernel), rule=advice.rule, text=text, saving=saving)


def excess_in(of_call: Sequence[Advice]) -> dict[str, float | None]:
    """Return each percentage of waste in a call's advice: 0 if it is not spoken of, and None if it has no figure."""
    text = " ".join(" ".join(advice.text.split()) for advice in of_call if "oalesced" in advice.text)
    percentages: dict[str, float | None] = {}
    for metric, (figure, words) in _EXCESS.items():
        match = re.search(_FIGURES[figure], text)
        if match:
            percentages[metric] = _percentage(match)
        else:
            percentages[metric] = None if f"has {words}" in text or words.capitalize() in text else 0.0
    return percentages


def figures_in(advice: str) -> dict[str, float]:
    """Return the percentages in the text of some advice, by the names that formulas.csv uses."""
    figures = {}
    for name, pattern in _FIGURES.items():
        match = re.search(pattern, advice)
        if match:
            figures[f"advice: {name}"] = _percentage(match)
    return figures


def _percentage(match: re.Match[str]) -> float:
    return float(match["percent"].replace(",", "."))
