"""This module translates a tool's own names and units for metrics into the shared ones.

A tool's metrics.csv has three columns. `name` is the shared name. `native` is a formula of the tool's metrics, such as
`0.01*a.pct` or `a + 2*b`. `labels` are the other names under which the tool prints a formula of one metric.
In the last two, `|` separates alternatives.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sweeper.model import Sample
from sweeper.profilers.parsing.units import in_base
from sweeper.profilers.vocabulary.metric_names import METRICS, Metric, rows_in

_SamplesByMetric = dict[str | None, Sample]


class Measured(NamedTuple):
    """This identifies what a sample measures, so that samples of the same thing can be combined."""

    kind: str
    name: str
    shape: str | None
    device: str | None
    rank: int | None

    @classmethod
    def by(cls, sample: Sample) -> "Measured":
        return cls(kind=sample.kind, name=sample.name, shape=sample.shape, device=sample.device, rank=sample.rank)


@dataclass(frozen=True)
class WeightedSum:
    """This is one way to get a shared metric: some of a tool's metrics are multiplied by factors and added up."""

    natives: tuple[str, ...]
    factors: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> "WeightedSum":
        natives = []
        factors = []
        for term in text.split(" + "):
            factor, _, native = term.rpartition("*")
            natives.append(native)
            factors.append(float(factor) if factor else 1.0)
        return cls(natives=tuple(natives), factors=tuple(factors))


@dataclass(frozen=True)
class _Renaming:
    """This says which shared metric one of a tool's is, once it is multiplied by a factor."""

    metric: Metric
    factor: float

    def suits(self, sample: Sample) -> bool:
        """Return false for an amount that is printed under the same label as a percentage."""
        is_plain_percentage = self.metric.unit == "%" and self.factor == 1
        return not is_plain_percentage or sample.unit in ("%", "")

    def applied_to(self, sample: Sample) -> Sample:
        return replace(
            sample,
            metric=self.metric.name,
            unit=self.metric.unit,
            mean=self._scaled(sample.mean),
            min=self._scaled(sample.min),
            max=self._scaled(sample.max),
        )

    def _scaled(self, value: float | None) -> float | None:
        return None if value is None else in_base(value, self.factor)


class NativeNames:
    """This knows one tool's names for the shared metrics, and gives its samples the shared names."""

    def __init__(self, path: Path | None = None, others: Iterable[str] = ()) -> None:
        self.others = frozenset(others)  # the metrics that the tool is known to have, but that have no shared name
        self.written: dict[str, str] = {}  # each shared metric's formulas, as the file has them
        self.formulas: dict[str, tuple[WeightedSum, ...]] = {}
        self._renamings: dict[str, _Renaming] = {}  # by the tool's name or label
        if path:
            for row in rows_in(path):
                self._add(row["name"], row["native"], row["labels"].split("|"))

    def _add(self, name: str, written: str, labels: list[str]) -> None:
        self.written[name] = written
        self.formulas[name] = tuple(WeightedSum.parse(alternative) for alternative in written.split("|"))
        for formula in self.formulas[name]:
            if len(formula.natives) > 1:
                continue
            for native in (*formula.natives, *labels):
                if native and native != name:
                    self._renamings[native] = _Renaming(METRICS[name], formula.factors[0])

    def shared_name(self, native: str) -> str | None:
        """Return the shared name of one of the tool's metrics, or None if it has no other name."""
        renaming = self._renamings.get(native)
        return renaming.metric.name if renaming else None

    def translate(self, samples: Iterable[Sample]) -> tuple[Sample, ...]:
        """Return the samples with their shared names and units, and with the metrics that are sums of several."""
        grouped: dict[Measured, _SamplesByMetric] = {}
        for sample in sorted(samples, key=_is_known_by_label):
            siblings = grouped.setdefault(Measured.by(sample), {})
            named = self._with_shared_name(sample, siblings)
            if named.metric in siblings:  # an event and a metric may share a name, as may two sections' labels
                named = replace(named, metric=f"{named.metric} [{named.unit or 'count'}]")
            siblings[named.metric] = named

        translated: list[Sample] = []
        for siblings in grouped.values():
            translated += siblings.values()
            translated += self._sums_of(siblings)
        return tuple(translated)

    def _with_shared_name(self, sample: Sample, siblings: _SamplesByMetric) -> Sample:
        """Return a sample under its shared name, unless it has none or one of its siblings has taken that."""
        renaming = self._renamings.get(sample.metric or "")
        if renaming and renaming.metric.name not in siblings and renaming.suits(sample):
            return renaming.applied_to(sample)
        if sample.metric in METRICS and not sample.unit and not sample.text:  # the tool's name is the shared one
            return replace(sample, unit=METRICS[sample.metric].unit)
        return sample

    def _sums_of(self, siblings: _SamplesByMetric) -> Iterator[Sample]:
        """Yield each shared metric that is a sum of several of the tool's, where all its terms have values."""
        for name, formulas in self.formulas.items():
            for formula in formulas:
                if len(formula.natives) > 1 and _has_values(siblings, formula.natives):
                    yield self._sum(name, formula, [siblings[native] for native in formula.natives])

    def _sum(self, name: str, formula: WeightedSum, terms: list[Sample]) -> Sample:
        total = sum(factor * (term.mean or 0) for factor, term in zip(formula.factors, terms, strict=True))
        # The terms' extremes may be of different calls, so those of the sum are known only if nothing varies.
        extreme = total if all(term.min == term.max for term in terms) else None
        return replace(
            terms[0],
            metric=name,
            native_metric=self.written[name],
            unit=METRICS[name].unit,
            mean=total,
            min=extreme,
            max=extreme,
        )


def _is_known_by_label(sample: Sample) -> bool:
    """Return whether a metric has neither a shared name nor a counter's full name, which have the first claim."""
    return sample.metric not in METRICS and "__" not in str(sample.metric)


def _has_values(samples: Mapping[str | None, Sample], metrics: Iterable[str]) -> bool:
    return all(metric in samples and samples[metric].mean is not None for metric in metrics)
