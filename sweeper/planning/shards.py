"""This module says which points belong to a campaign's shard."""

import numpy as np

from sweeper.config.schema import Campaign
from sweeper.frames import Mask
from sweeper.planning.points import Plan
from sweeper.planning.service_specs import service_ids


def is_in_shard(campaign: Campaign, plan: Plan) -> Mask:
    """Return which points belong to the campaign's shard.

    That goes by their ids, so adding values moves none. Points that share a service go by its id instead.
    """
    if not campaign.shard:
        return np.ones(len(plan), dtype=bool)
    number, count = campaign.shard
    ids = service_ids(campaign, plan.columns) if campaign.service else plan.ids
    return np.array([int(id_, 16) % count == number for id_ in ids], dtype=bool)
