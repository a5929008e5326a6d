"""`per` and `baseline` may name the keys of `records` too. A plan knows only the parameters, which these pick out."""

from collections.abc import Mapping

from sweeper.config.schema import Campaign
from sweeper.model import Value


def parameters_of_problem(campaign: Campaign) -> list[str]:
    return [name for name in campaign.per if name in campaign.parameters]


def parameters_of_baseline(campaign: Campaign) -> Mapping[str, Value]:
    return {name: value for name, value in campaign.baseline.items() if name in campaign.parameters}
