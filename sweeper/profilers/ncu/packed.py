"""Instructions on two packed floats. ncu counts them apart from the others, and only on the chips that have them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sweeper.model import Sample
from sweeper.profilers.vocabulary import NativeNames

CHIPS = ("gb100", "gb110")  # compute capabilities 10.0 and 10.3, as in the filters of ncu's roofline sections
_COUNTER = "smsp__sass_thread_inst_executed_{}_pred_on"
# What each shared metric gains. The factors of the counts are those of ncu's own roofline.
TERMS = {
    "flop_count_sp": {
        _COUNTER.format("op_fadd2") + ".sum": 2,
        _COUNTER.format("op_fmul2") + ".sum": 2,
        _COUNTER.format("op_ffma2") + ".sum": 4,
    },
    "flop_sp_efficiency": {_COUNTER.format("ops_fadd2_fmul2_ffma2") + ".avg.pct_of_peak_sustained_elapsed": 1},
}
NAMES = frozenset(name for terms in TERMS.values() for name in terms)


def spellings(metric: str, plain: list[Sequence[str]]) -> list[Sequence[str]]:
    """Return the ways to ask for a metric, with its packed terms first and then without them."""
    if metric not in TERMS:
        return plain
    return [*([*names, *TERMS[metric]] for names in plain), *plain]


class NamesWithPacked(NativeNames):
    """The shared names of ncu's metrics, which adds the packed terms wherever a report has them."""

    def translate(self, samples: Iterable[Sample]) -> tuple[Sample, ...]:
        translated = super().translate(samples)
        packed = {_place(term, term.metric): term for term in translated if term.metric in NAMES}
        return tuple(_with_packed(sample, packed) for sample in translated) if packed else translated


def _place(sample: Sample, metric: str | None) -> tuple[object, ...]:
    return sample.kind, sample.name, sample.shape, sample.device, sample.rank, metric


def _with_packed(sample: Sample, packed: dict[tuple[object, ...], Sample]) -> Sample:
    for name, factor in TERMS.get(sample.metric or "", {}).items():
        term = packed.get(_place(sample, name))
        if term is None or not term.mean or sample.mean is None:
            continue
        total = sample.mean + factor * term.mean
        is_constant = sample.min is not None and sample.min == sample.max and term.min == term.max
        extreme = total if is_constant else None
        native = f"{sample.native_metric} + {factor}*{name}"
        sample = replace(sample, mean=total, min=extreme, max=extreme, native_metric=native)
    return sample
