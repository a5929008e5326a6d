"""This module defines what a rule answers: where its cause applies, and what it costs there."""

from dataclasses import dataclass

import numpy as np

from sweeper.analysis.why.loads import ByKernel


@dataclass(frozen=True)
class Estimate:
    """An estimate says at which kernels one cause applies, and what it costs them."""

    applies: ByKernel
    weight: ByKernel  # NaN where the cause is there, but nothing measured what it costs
    floor: ByKernel = np.nan  # the share of the time that would remain without the cause, at least
    comes_first: ByKernel = False  # it is told before the kernel's limit or, if it has no weight, before all else

    def where_it_applies(self, share: ByKernel) -> ByKernel:
        """Return `share` where the cause applies and the share is known, and 0 elsewhere."""
        return np.where(self.applies, np.nan_to_num(share), 0)
