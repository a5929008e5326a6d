"""What a campaign says about reading its results, for the commands that have only the store."""

import itertools

from sweeper.config.schema import Campaign
from sweeper.config.template import Template
from sweeper.model import TIME_OBJECTIVES, Goal, Value, value_of
from sweeper.planning import metrics


def goal_of(campaign: Campaign) -> Goal:
    own = {*metrics.of_process(campaign), *campaign.derived_metrics, *TIME_OBJECTIVES}
    (first, maximize), *others = (
        (name if name in own else metrics.canonical(name), campaign.is_maximised(name)) for name in campaign.objective
    )
    return Goal(
        first,
        maximize,
        campaign.per,
        {name: each.text for name, each in (campaign.derived_values | campaign.derived_metrics).items()},
        list(campaign.derived_metrics),
        {**campaign.baseline, **_tied_to_baseline(campaign)},
        _built_with(campaign),
        _scales_with(campaign),
        campaign.calls.warmup,
        dict(others),
        {name: direction == "higher" for name, direction in campaign.better.items()},
    )


def _tied_to_baseline(campaign: Campaign) -> dict[str, Value]:
    """Columns of `points` that follow from the baseline's, such as each variant's own program."""
    rows = [{name: value_of(value) for name, value in row.items()} for row in campaign.points]
    named = [name for name in campaign.baseline if rows and name in rows[0]]
    own = [row for row in rows if named and all(row[name] == campaign.baseline[name] for name in named)]
    if not own:
        return {}
    variants = len({tuple(row[name] for name in named) for row in rows})
    return {
        column: value
        for column, value in own[0].items()
        if column not in campaign.per and len({tuple(row[n] for n in (*named, column)) for row in rows}) == variants
    }


def _built_with(campaign: Campaign) -> list[str]:
    names = campaign.names_behind(name for build in campaign.builds for name in build.names)
    return [name for name in campaign.parameters if name in names]


def _scales_with(campaign: Campaign) -> str | None:
    counts = [campaign.gpus] if isinstance(campaign.gpus, Template) else []
    words = campaign.prefix.words
    counts += [word for before, word in itertools.pairwise(words) if before.text in ("-n", "-np", "--ntasks")]
    return next((name for name in campaign.baseline for each in counts if each.text == f"{{{name}}}"), None)
