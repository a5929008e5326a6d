"""This module gathers what the page says of where its results came from: the runs, their machines and the campaign."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sweeper.config.yaml_file import dump_yaml
from sweeper.errors import counted
from sweeper.store import old_secrets
from sweeper.store.folder import Store
from sweeper.store.runs import Node, Run, RunKind
from sweeper.text.display import listed

# These keep the page small.
_MOST_RECORDS = 20
_MOST_LINES = 30  # for one fact
_MOST_LISTED_POINTS = 100  # a campaign that lists more is shown without them

_SECTIONS_OF_MACHINE = ("compilers", "profilers", "container", "modes", "git", "files", "environment", "scheduler")


@dataclass(frozen=True)
class Provenance:
    """This is what the last section of the page shows."""

    records: list[tuple[str, dict[str, str]]]  # the run_id and the facts of each run and node, the newest first
    earlier_records: int  # how many are left out
    campaign: str | None  # as YAML; an import has none


def provenance(store: Store, latest: Run) -> Provenance:
    """Return the facts of a store's newest runs and nodes, and the latest run's campaign."""
    runs = [run for run in store.runs if run.kind is not RunKind.GATHERING]  # only its hosts have measured
    records: list[Run | Node] = [*runs, *store.nodes()]
    records.sort(key=lambda record: record.run_id, reverse=True)
    return Provenance(
        records=[(record.run_id, _facts(record)) for record in records[:_MOST_RECORDS]],
        earlier_records=len(records[_MOST_RECORDS:]),
        campaign=_campaign_as_yaml(latest),
    )


def _campaign_as_yaml(run: Run) -> str | None:
    config = old_secrets.config_to_show(run)
    if not config:
        return None
    point_count = len(config.get("points") or ())
    if point_count <= _MOST_LISTED_POINTS:
        return dump_yaml(dict(config))
    other_keys = dump_yaml({key: value for key, value in config.items() if key != "points"})
    return f"{other_keys.rstrip()}\n# Its list of {point_count:,} points is left out here.\n"


def _facts(record: Run | Node) -> dict[str, str]:
    """Return a text for each fact that a record has, by its heading."""
    machine = record.machine
    facts = {}
    if isinstance(record, Run):
        facts["Label"] = record.label
        facts["Reached as"] = record.host
        facts["Imported"] = counted(len(record.imported), "file") if record.imported else ""
    facts["Host"] = " / ".join(machine[key] for key in ("host", "system", "cpu") if machine.get(key))
    facts["GPUs"] = "\n".join(_gpu_in_words(gpu) for gpu in machine.get("gpus", []))
    facts["Driver"] = machine.get("driver", "")
    for section in _SECTIONS_OF_MACHINE:
        facts[section.capitalize()] = _as_lines(machine.get(section) or {})
    facts["sweeper"] = record.sweeper
    return {heading: text for heading, text in facts.items() if text}


def _gpu_in_words(gpu: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in gpu.items() if value is not None)


def _as_lines(values: Mapping[str, Any]) -> str:
    lines = [f"{name}: {value}" for name, value in values.items() if value is not None]
    return listed(lines, _MOST_LINES, separator="\n")
