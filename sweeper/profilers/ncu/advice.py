"""What ncu's own rules say of a kernel, and the figures within their words."""

import re
from dataclasses import dataclass

from sweeper.profilers.names import demangle
from sweeper.profilers.sums import LoggedRun

_PERCENT = r"([0-9]+(?:[.,][0-9]+)?) ?%"
_ESTIMATE = re.compile(rf"Est\. (Local )?Speedup: {_PERCENT}\s*")
_STALLS = {  # as releases from 2020 on word them
    "long scoreboard": "a scoreboard dependency on a L1TEX",
    "short scoreboard": "a scoreboard dependency on an? MIO",
    "MIO throttle": r"the MIO (\(memory input/output\) )?instruction queue",
    "LG throttle": "the (local/global instruction queue|L1 instruction queue for local and global)",
    "barrier": "sibling warps at a CTA barrier",
}
_FIGURES = {
    **{
        f"{name} stalls": rf"stalled waiting for {words}.*? represents about {_PERCENT}"
        for name, words in _STALLS.items()
    },
    **{
        f"{pipe} pipeline": rf"{pipe}(?: \(\w+\))? is the highest-utilized pipeline \({_PERCENT}"
        for pipe in ("FP64", "Tensor")
    },
    "excessive sectors": rf"uncoalesced global accesses resulting in .*? excessive sectors \({_PERCENT}",
    "excessive wavefronts": rf"uncoalesced shared accesses resulting in .*? excessive wavefronts \({_PERCENT}",
    "bank conflicts": rf"bank conflicts, which represent {_PERCENT}",
}


@dataclass
class Advice:
    rule: str | None
    text: str
    saving: float | None = None  # the percentage of the kernel's time that ncu thinks could be saved

    def add_to(self, run: LoggedRun, kernel: str) -> None:
        """Once for each kernel, since its calls differ only in their figures."""
        text = " ".join(re.sub(r"@(?:url:([^:@]*):[^@]*|\w+:[^:@]*:([^@]*))@", r"\1\2", self.text).split())
        if estimate := _ESTIMATE.match(text):
            text, self.saving = text[estimate.end() :], None if estimate[1] else float(estimate[2].replace(",", "."))
        if (said := (kernel, re.sub("[0-9.,]+", "", text))) not in run.tables:
            run.tables.add(said)
            saving = None if self.saving is None else self.saving / 100
            run.add_detail("advice", name=demangle(kernel), rule=self.rule, text=text, saving=saving)


def figures_in(advice: str) -> dict[str, float]:
    matches = {name: re.search(pattern, advice) for name, pattern in _FIGURES.items()}
    return {f"advice: {name}": float(match.groups()[-1].replace(",", ".")) for name, match in matches.items() if match}
