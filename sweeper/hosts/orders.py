"""An order is what one `run` with `hosts` has asked for, as plain data. A later command can then gather its results."""

import json
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from sweeper.config.loading import as_written
from sweeper.config.schema import Campaign
from sweeper.config.yaml_file import dump_yaml
from sweeper.hosts.shipping.side_files import SideFiles
from sweeper.planning.goal import goal_of
from sweeper.planning.hidden_values import fingerprints_of
from sweeper.planning.points import Plan, PointColumns
from sweeper.planning.provenance import git_state
from sweeper.planning.search_budget import budget_of
from sweeper.planning.shards import is_in_shard
from sweeper.store.folder import Store
from sweeper.store.record import PointRole, write_table
from sweeper.store.runs import Json, Run, RunKind


@dataclass(frozen=True)
class Order:
    """An order holds no secret, since it has the campaign only as a store keeps one."""

    gathering: Run  # whose plan has the points that each host is asked for
    campaign_text: str  # for campaign.yaml
    git: Json | None  # the commit of the campaign's folder, which a host's copy of it does not know
    side_files: SideFiles

    def to_json(self) -> Json:
        gathering = json.loads(json.dumps(self.gathering.to_json(), default=str))  # as a store writes it
        return {
            "gathering": gathering,
            "campaign_text": self.campaign_text,
            "git": self.git,
            "side_files": asdict(self.side_files),
        }

    @classmethod
    def from_json(cls, stored: Json) -> "Order":
        return cls(
            gathering=Run.from_json(stored["gathering"]),
            campaign_text=stored["campaign_text"],
            git=stored["git"],
            side_files=SideFiles(**stored["side_files"]),
        )


def order_of(campaign: Campaign, store: Store, side_files: SideFiles) -> Json:
    """Return the order of a new run, or raise if the store cannot take its points. The store must be claimed.

    This writes the table of the points, but nothing counts differently until the order is gathered.
    """
    layout = store.layout_for(campaign.space.parameters, campaign.partition_by)
    gathering = Run(
        run_id=store.new_run_id(),
        layout=layout,
        kind=RunKind.GATHERING,
        name=campaign.name,
        label=campaign.label,
        plan=write_table(store, _points_of(campaign)),
        config=campaign.resolved,
        campaign_file=campaign.file,
        hidden=fingerprints_of(campaign),
        goal=goal_of(campaign),
        budget=budget_of(campaign),
        shard=campaign.shard or (),
        asked_hosts=[host.name for host in campaign.hosts],
    )
    return Order(gathering, dump_yaml(as_written(campaign)), git_state(campaign.root), side_files).to_json()


def _points_of(campaign: Campaign) -> pd.DataFrame:
    """Return the points that each host is asked for. Only a host knows their keys, and what a search chooses."""
    indices = np.arange(0 if campaign.search else len(campaign.space))
    columns = PointColumns.in_space(campaign, indices)
    plan = Plan(columns=columns, indices=indices, ids=columns.ids(), keys=[""] * len(indices))
    return plan.as_table(np.where(is_in_shard(campaign, plan), PointRole.PLANNED.value, PointRole.SHARED.value))
