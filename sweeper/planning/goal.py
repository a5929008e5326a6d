"""This module gathers what a campaign says about reading its results, for the commands that have only the store."""

import itertools

from sweeper.config.schema import Campaign
from sweeper.config.template import Template
from sweeper.model import TIME_OBJECTIVES, Goal
from sweeper.planning import metrics
from sweeper.planning.counterparts import with_tied_values

_OPTIONS_FOR_RANKS = ("-n", "-np", "--ntasks")  # of mpirun and srun


def goal_of(campaign: Campaign) -> Goal:
    """Return the goal that is recorded with a run of the campaign."""
    (objective, maximize), *other_objectives = _objectives(campaign)
    derive = campaign.derived_values | campaign.derived_metrics
    return Goal(
        objective=objective,
        maximize=maximize,
        per=campaign.per,
        derive={name: expression.text for name, expression in derive.items()},
        derived_metrics=list(campaign.derived_metrics),
        baseline=with_tied_values(campaign, campaign.baseline),
        built_with=_parameters_of_builds(campaign),
        scales_with=_scaling_parameter(campaign),
        warmup_calls=campaign.calls.warmup,
        others=dict(other_objectives),
        higher_is_better={name: direction == "higher" for name, direction in campaign.better.items()},
        verifies=bool(campaign.verify),
        reference=with_tied_values(campaign, campaign.reference_values),
        sanitize=[kind.name for kind in dict.fromkeys(campaign.sanitize)],
        cutoff=campaign.cutoff,
        race_repeats=campaign.repeats.max if campaign.repeats.is_race else None,
    )


def _objectives(campaign: Campaign) -> list[tuple[str, bool]]:
    """Return the name that each objective is stored under, and whether it is maximised."""
    not_from_profiler = {*metrics.of_process(campaign), *campaign.derived_metrics, *TIME_OBJECTIVES}
    objectives = []
    for name in campaign.objective:
        stored_name = name if name in not_from_profiler else metrics.canonical(name)
        objectives.append((stored_name, campaign.is_maximised(name)))
    return objectives


def _parameters_of_builds(campaign: Campaign) -> list[str]:
    """Return the parameters that reach a build, themselves or through derived values."""
    names = campaign.names_behind(name for build in campaign.builds for name in build.names)
    return [name for name in campaign.parameters if name in names]


def _scaling_parameter(campaign: Campaign) -> str | None:
    """Return the parameter of the baseline that is the number of GPUs or of ranks, if one is."""
    counts = [
        word.text for option, word in itertools.pairwise(campaign.prefix.words) if option.text in _OPTIONS_FOR_RANKS
    ]
    if isinstance(campaign.gpus, Template):
        counts.append(campaign.gpus.text)
    return next((name for name in campaign.baseline if "{" + name + "}" in counts), None)
