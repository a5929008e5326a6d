"""This module adds instructions on two packed floats to the counts of operations.

ncu counts them apart from the others, and only on the chips that have them.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from sweeper.model import Sample
from sweeper.profilers.vocabulary.native_names import Measured, NativeNames

_CHIPS = ("gb100", "gb110")  # compute capabilities 10.0 and 10.3, as in the filters of ncu's roofline sections
_COUNTER = "smsp__sass_thread_inst_executed_{}_pred_on"
# These are the terms that each shared metric gains, with their factors. The counts' are those of ncu's own roofline.
_TERMS = {
    "flop_count_sp": {
        _COUNTER.format("op_fadd2") + ".sum": 2,
        _COUNTER.format("op_fmul2") + ".sum": 2,
        _COUNTER.format("op_ffma2") + ".sum": 4,
    },
    "flop_sp_efficiency": {_COUNTER.format("ops_fadd2_fmul2_ffma2") + ".avg.pct_of_peak_sustained_elapsed": 1},
}
NAMES = frozenset(name for terms in _TERMS.values() for name in terms)

_PackedSamples = dict[tuple[Measured, str], Sample]  # by what was measured, and the metric


def with_packed_spellings(metric: str, plain: list[Sequence[str]]) -> list[Sequence[str]]:
    """Return the ways to ask for a metric, with its packed terms first and then without them."""
    if metric not in _TERMS:
        return plain
    with_packed = [[*names, *_TERMS[metric]] for names in plain]
    return [*with_packed, *plain]


def lacking_on(chip: str, names: Collection[str]) -> set[str]:
    """Return those of some metrics that count packed instructions, unless the chip is known to have such."""
    return set() if chip in _CHIPS else set(NAMES.intersection(names))


class NamesWithPacked(NativeNames):
    """This gives ncu's metrics their shared names, and adds the packed terms wherever a report has them."""

    def translate(self, samples: Iterable[Sample]) -> tuple[Sample, ...]:
        translated = super().translate(samples)
        packed = {(Measured.by(sample), sample.metric): sample for sample in translated if sample.metric in NAMES}
        if not packed:
            return translated
        return tuple(_with_packed_terms(sample, packed) for sample in translated)


def _with_packed_terms(sample: Sample, packed: _PackedSamples) -> Sample:
    for name, factor in _TERMS.get(sample.metric or "", {}).items():
        term = packed.get((Measured.by(sample), name))
        if term is None or not term.mean or sample.mean is None:
            continue
        total = sample.mean + factor * term.mean
        # The two extremes may be of different calls, so those of the sum are known only if nothing varies.
        is_constant = sample.min is not None and sample.min == sample.max and term.min == term.max
        extreme = total if is_constant else None
        native = f"{sample.native_metric} + {factor}*{name}"
        sample = replace(sample, mean=total, min=extreme, max=extreme, native_metric=native)
    return sample
