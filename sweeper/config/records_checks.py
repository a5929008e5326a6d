"""These checks find the mistakes between `records` and a campaign's other keys."""

from sweeper.config.schema import Campaign
from sweeper.errors import SweeperError


def check_records(campaign: Campaign) -> None:
    """Raise an error for the first such mistake."""
    if not campaign.records:
        return
    keys = campaign.records.keys
    for name in keys:
        if name in campaign.parameters:
            raise SweeperError(f"records.keys: '{name}' is a parameter, so it tells launches apart already. Remove it.")
        if name in (*campaign.derive, *campaign.capture):
            raise SweeperError(f"records.keys: derive or capture has '{name}' too. Give that another name.")
        if any(name in condition.names for condition in campaign.where):
            raise SweeperError(f"where chooses launches, and each gives every {name}. Choose records with --where.")
        if name in campaign.objective:
            raise SweeperError(f"objective: '{name}' is among records.keys. Name one of the other fields.")

    for check in campaign.check:
        derived = check.names & campaign.derived_metrics.keys()
        if derived:
            raise SweeperError(
                f"check uses {min(derived)}, which is derived from results. Write out its formula there."
            )

    problem_key = next((name for name in campaign.per if name in keys), None)
    if campaign.cutoff and problem_key:
        raise SweeperError(
            f"cutoff ends a whole launch, and a slow one may still be the best for some {problem_key}. Remove cutoff."
        )
