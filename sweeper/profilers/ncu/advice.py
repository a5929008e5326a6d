"""This module keeps what ncu's own rules say of a kernel, and finds the figures within their words."""

import re
from dataclasses import dataclass

from sweeper.profilers.parsing.logged_launch import LoggedLaunch
from sweeper.profilers.vocabulary.kernel_names import demangle

_PERCENT = r"(?P<percent>[0-9]+(?:[.,][0-9]+)?) ?%"
_ESTIMATE = re.compile(rf"Est\. (?P<local>Local )?Speedup: {_PERCENT}\s*")
_LINK = re.compile(r"@(?:url:(?P<of_url>[^:@]*):[^@]*|\w+:[^:@]*:(?P<of_other>[^@]*))@")  # the groups are its words


def _stall(waiting_for: str) -> str:
    return rf"stalled waiting for {waiting_for}.*? represents about {_PERCENT}"


def _busiest_pipeline(name: str) -> str:
    return rf"{name}(?: \(\w+\))? is the highest-utilized pipeline \({_PERCENT}"


_FIGURES = {  # as releases from 2020 on word them
    "long scoreboard stalls": _stall("a scoreboard dependency on a L1TEX"),
    "short scoreboard stalls": _stall("a scoreboard dependency on an? MIO"),
    "MIO throttle stalls": _stall(r"the MIO (\(memory input/output\) )?instruction queue"),
    "LG throttle stalls": _stall("the (local/global instruction queue|L1 instruction queue for local and global)"),
    "barrier stalls": _stall("sibling warps at a CTA barrier"),
    "FP64 pipeline": _busiest_pipeline("FP64"),
    "Tensor pipeline": _busiest_pipeline("Tensor"),
    "excessive sectors": rf"uncoalesced global accesses resulting in .*? excessive sectors \({_PERCENT}",
    "excessive wavefronts": rf"uncoalesced shared accesses resulting in .*? excessive wavefronts \({_PERCENT}",
    "bank conflicts": rf"bank conflicts, which represent {_PERCENT}",
}


@dataclass
class Advice:
    """This is one message of one of ncu's rules about a call."""

    rule: str | None
    text: str
    saving_percent: float | None = None  # of the kernel's time, that ncu thinks could be saved

    def add_to(self, launch: LoggedLaunch, kernel: str) -> None:
        """Add a row of advice, unless the kernel has had the same with other figures, as each of its calls would."""
        text, saving_percent = self._plain_text_and_saving()
        without_figures = (kernel, re.sub("[0-9.,]+", "", text))
        if without_figures in launch.seen:
            return
        launch.seen.add(without_figures)
        saving = None if saving_percent is None else saving_percent / 100
        launch.add_detail("advice", name=demangle(kernel), rule=self.rule, text=text, saving=saving)

    def _plain_text_and_saving(self) -> tuple[str, float | None]:
        """Return the message on one line with no markup, and the saving, which a text page puts at its start."""
        text = " ".join(_LINK.sub(r"\g<of_url>\g<of_other>", self.text).split())
        estimate = _ESTIMATE.match(text)
        if not estimate:
            return text, self.saving_percent
        saving_percent = None if estimate["local"] else _percentage(estimate)  # a local one is not of the whole kernel
        return text[estimate.end() :], saving_percent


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
