"""This module prints the preview of a campaign for `sweeper plan`."""

import pandas as pd

from sweeper.analysis.json_record import Record
from sweeper.analysis.table.headings import Prefix, headings_beside
from sweeper.cli.output_format import Format
from sweeper.cli.preview import ListedPoint, Preview
from sweeper.cli.printing.frames import print_frame, print_json
from sweeper.cli.printing.sentences import print_notes
from sweeper.config.schema import Campaign
from sweeper.errors import counted
from sweeper.planning.service_specs import service_count
from sweeper.text.display import describe, printable


def print_plan(campaign: Campaign, preview: Preview, output_format: Format) -> None:
    """Print how many points a campaign has, and the commands of those that the preview lists."""
    if output_format is Format.JSON:
        print_json(_as_json(campaign, preview))
        return
    if output_format is not Format.TABLE:
        print_frame(pd.DataFrame([_as_row(point) for point in preview.listed]), output_format)
        print_notes([*_counts_in_words(campaign, preview), *_unlisted_in_words(preview)], output_format)
        return

    lines = _counts_in_words(campaign, preview)
    for point in preview.listed:
        lines += ["", describe(point.parameters) or "(no parameters)"]
        lines += [f"  {name}: {printable(command)}" for name, command in point.commands.items()]
    lines += _unlisted_in_words(preview)
    if preview.batch_script:
        lines += ["", "The batch script:", preview.batch_script]
    print("\n".join(lines))  # they are not wrapped, so that a command can be copied


def _as_json(campaign: Campaign, preview: Preview) -> Record:
    return {
        "points": preview.point_count,
        "excluded": campaign.space.excluded,
        "excluded_by": dict(campaign.space.excluded_by),
        "listed": [{"parameters": point.parameters, "commands": point.commands} for point in preview.listed],
        "batch_script": preview.batch_script,
    }


def _as_row(point: ListedPoint) -> Record:
    commands = {f"{name}_command": command for name, command in point.commands.items()}
    headings = headings_beside({name: name for name in point.parameters}, commands, Prefix.PARAMETER)
    return {headings[name]: value for name, value in point.parameters.items()} | commands


def _counts_in_words(campaign: Campaign, preview: Preview) -> list[str]:
    space = campaign.space
    lines = [f"{campaign.name}: {counted(preview.point_count, 'point')}, {space.excluded:,} excluded."]
    lines += [f"  {count:,} by '{condition}'" for condition, count in space.excluded_by.items() if count]
    lines += [f"  '{condition.text}' is tested once a point is built." for condition in campaign.static_conditions]
    if campaign.service:
        lines.append(
            f"{counted(service_count(campaign), 'service')} in all. Points that share one are measured together."
        )
    if campaign.search:
        scope = " for each problem" if campaign.per else ""
        lines.append(f"A search measures at most {campaign.search.budget:,}{scope}.")
    return lines


def _unlisted_in_words(preview: Preview) -> list[str]:
    unlisted = preview.point_count - len(preview.listed)
    return [f"... and {unlisted:,} more; --limit 0 lists them all."] if unlisted else []
