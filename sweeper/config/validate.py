"""From a composed dictionary to a `Campaign`, with every key and every name checked before anything launches."""

import dataclasses
import json
import logging
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sweeper import bundled, passes
from sweeper.config import fields
from sweeper.config.compose import Composed, compose
from sweeper.config.from_python import plain
from sweeper.config.overrides import parse_override
from sweeper.config.placeholders import check_unfilled
from sweeper.config.points import points_file
from sweeper.config.schema import KEYS, Campaign
from sweeper.config.sections import Function
from sweeper.config.template import BUILT_INS, Command, Template
from sweeper.config.yaml_file import map_text
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.model import MPI_LAUNCHERS, NO_PROFILER, TIME_OBJECTIVES, as_text, fits_a_float, identity, value_of

log = logging.getLogger("sweeper")


def load_campaign(
    name: str | Path | Mapping[str, Any] | None, words: Sequence[str] = (), command: Sequence[str] = ()
) -> Campaign:
    """From a file or a bundled campaign's name or a dictionary; overrides; and the command after --."""
    overrides = list(map(parse_override, words))
    if isinstance(name, Mapping):
        return _validate(compose(None, overrides, command, plain(name)), None, "", words, is_dictionary=True)
    typed = [str(name), *words] if name else words
    given = {override.key: override.text for override in overrides}
    name = (
        name
        or given.get("campaign")
        or (None if command or given.keys() & {"command", "function"} else bundled.DEFAULT_CAMPAIGN)
    )
    path = _find(name) if name else None
    composed = compose(path, [override for override in overrides if override.key != "campaign"], command)
    with under(str(name or "")):
        return _validate(composed, path, str(name or ""), typed)


def _find(name: str | Path) -> Path:
    given = Path(name)
    own = [given, Path(f"{given}.yaml"), Path(f"{given}.yml")]
    for path in (*own, bundled.CONF / "campaign" / f"{given}.yaml", given / "campaign.yaml"):
        if path.is_file():
            return path
    known = [*bundled.choices("campaign"), *(str(path) for path in given.parent.glob("*.y*ml"))]
    raise SweeperError(f"'{name}' is neither a file nor a bundled campaign.{did_you_mean(str(name), known)}")


def _validate(
    composed: Composed, path: Path | None, source: str, typed: Sequence[str], *, is_dictionary: bool = False
) -> Campaign:
    config = composed.config
    for key in config.keys() - KEYS:
        if f"{{{key}}}" in json.dumps(config, default=str) or key in (config.get("params") or ()):
            raise SweeperError(f"'{key}' is not a key. Did you mean params.{key}?")
    own_file = path and not path.is_relative_to(bundled.CONF)  # a bundled campaign runs where it is called
    with under("root"):
        root = ((path.parent if path and own_file else Path()) / fields.text(config.get("root") or ".")).resolve()
    resolved = {**config, "root": str(root)}
    points_path = str(root / config["points"]) if isinstance(config.get("points"), str) else ""
    if points_path:
        with under("points"):
            resolved["points"] = points_file(Path(points_path), _names_in(config))
    campaign = fields.read_section(
        Campaign,
        resolved,
        source=source,
        resolved=resolved,
        file=str(path.resolve()) if path else "",
        points_file=points_path,
        typed=tuple(typed),
        is_dictionary=is_dictionary,
    )
    campaign = _with_hidden_values(campaign, composed.stand_ins)
    if campaign.function:
        campaign = _calling(campaign, campaign.function)
    if not campaign.command.words:
        raise SweeperError("command is missing. Add command: ./program {n}, or put the program after --.")
    program = campaign.function.name if campaign.function else Path(campaign.command.words[0].text).stem
    name = campaign.name or (path.stem if path else program if re.fullmatch(r"[^{}]+", program) else "sweep")
    if not re.fullmatch(r"[^/\\]*[^/\\.][^/\\]*", name):
        raise SweeperError(f"name: '{name}' cannot name a folder. Use --out to choose where the results go.")
    campaign = dataclasses.replace(campaign, name=name, resolved={**campaign.resolved, "name": name})
    _check_spelling(campaign)
    check_unfilled(campaign)
    _check_names(campaign)
    _check_combinations(campaign)
    _check_baseline(campaign)
    return campaign


def _with_hidden_values(campaign: Campaign, stand_ins: Mapping[str, str]) -> Campaign:
    """Return the campaign with no secret in its stored form. A value from the environment is plain text."""
    if not stand_ins:
        return campaign
    env = dict(campaign.env)
    for name, stand_in in stand_ins.items():
        known_names = {*campaign.parameters, *campaign.derive, *BUILT_INS}
        if not env[name].names or not (Template(stand_in).names or env[name].names <= known_names):
            env[name] = Template.literal(env[name].text)
    resolved = {**campaign.resolved, "env": {**campaign.resolved["env"], **stand_ins}}
    return dataclasses.replace(campaign, env=env, hidden=tuple(stand_ins), resolved=resolved)


def _calling(campaign: Campaign, function: Function) -> Campaign:
    """Its program is this Python."""
    for key in (key for key in ("command", "build", "host_build") if campaign.resolved.get(key)):
        raise SweeperError(f"function takes the place of {key}. Remove one.")
    if campaign.prefix.words and Path(campaign.prefix.words[0].text).stem in MPI_LAUNCHERS:
        raise SweeperError("function cannot be run in several ranks. Make it a script, and use command.")
    return dataclasses.replace(campaign, command=Command((Template(sys.executable),)))


def as_written(campaign: Campaign) -> dict[str, Any]:
    """Return the campaign as a file that runs it again. Only its hidden values are left to interpolate."""
    kept = {key: value for key, value in campaign.resolved.items() if key not in ("retry", "shard")}
    written = dict(map_text(kept, lambda text: re.sub(r"(\\*)\$\{", r"\1\1\\${", text) if "${" in text else text))
    for name in campaign.hidden:
        written["env"][name] = kept["env"][name]
    return written


def _names_in(config: dict[str, Any]) -> list[str]:
    """The names that a campaign's expressions and placeholders refer to."""
    texts: list[str] = []
    map_text([value for key, value in config.items() if key not in ("points", "name")], texts.append)
    placeholders = {name for written in texts for name in Template(written).names}
    arithmetic = json.dumps([config.get(key) for key in ("derive", "where", "check", "geometry", "per")])
    return [*re.findall(r"[^\W\d]\w*", arithmetic), *sorted(placeholders)]


def _check_spelling(campaign: Campaign) -> None:
    metrics = [*campaign.derived_metrics, *campaign.capture]
    seen: dict[str, str] = {}
    for name in (*campaign.parameters, *campaign.derived_values, *metrics):
        if not name.isidentifier():
            raise SweeperError(f"'{name}' cannot name a parameter or a metric. Use letters, digits and _.")
        if name.casefold() in seen:
            raise SweeperError(
                f"'{seen[name.casefold()]}' and '{name}' clash: params, points, derive and capture share one set of "
                "names, in any letter case. Rename one."
            )
        if name in metrics and name in ("duration", "name", "device", "profiler", "status", "message", "flags"):
            raise SweeperError(f"'{name}' is a column of sweeper's own. Give the metric another name.")
        seen[name.casefold()] = name


def _require(key: str, names: Collection[str], known: Collection[str], shape: str) -> None:
    for name in sorted(set(names) - set(known)):
        raise SweeperError(
            f"{key} uses {shape.format(name)}, which is not a parameter."
            + (did_you_mean(name, known, shape) or f" Add params.{name}.")
        )


def _placeholders(campaign: Campaign) -> Iterator[tuple[str, frozenset[str]]]:
    for key in ("command", "prefix", "cwd", "stdin", "build", "host_build"):
        if value := getattr(campaign, key):
            yield key, value.names
    yield from ((f"env.{name}", value.names) for name, value in campaign.env.items())
    yield from (("inputs", value.names) for value in campaign.inputs)


def _check_names(campaign: Campaign) -> None:
    values = [*campaign.parameters, *campaign.derived_values]
    for condition in campaign.where:
        _require("where", condition.names, values, "{}")
    for key, chosen in (("per", campaign.per), ("partition_by", campaign.partition_by or ())):
        with under(key):
            fields.each(fields.one_of(campaign.parameters, "a parameter"))(list(chosen))
    for expression in (*campaign.where, *campaign.derived_values.values()):
        for name, column in (pair for axis in campaign.axes for pair in axis.items() if pair[0] in expression.names):
            numbers = list(map(value_of, column))
            if any(isinstance(each, float) for each in numbers) and not all(map(fits_a_float, numbers)):
                raise SweeperError(
                    f"'{expression.text}' cannot be exact: {name} has fractions beside whole numbers past 2 ** 53."
                )
    space = campaign.space
    used: set[str] = set()
    for key, names in _placeholders(campaign):
        for name in names & campaign.derived_metrics.keys():
            _require(f"derive.{name}", campaign.derived_metrics[name].names, values, "{}")
        if "binary" in names - set(values) and not campaign.builds:
            raise SweeperError(f"{key} uses {{binary}}, but there is no build. Add build, or name the program.")
        before_launch = key in ("build", "host_build", "stdin", "inputs")
        _require(key, names, [*values, *(n for n in BUILT_INS if n != "scratch" or not before_launch)], "{{{}}}")
        used |= names
    for key, names in campaign.profiling_placeholders.items():
        _require(key, names, values, "{{{}}}")
        used |= names
    if isinstance(campaign.gpus, Template):
        _require("gpus", campaign.gpus.names, values, "{{{}}}")
        used |= campaign.gpus.names
        ranks_kernel_time = not {"duration", *TIME_OBJECTIVES}.isdisjoint(campaign.objective)
        if campaign.most_gpus > 1 and ranks_kernel_time and campaign.profiler != NO_PROFILER:
            log.warning(
                "duration adds up one process's kernels on all its GPUs, so more GPUs may not lower it. To see "
                "scaling, use objective=wall_time or a time that the program prints."
            )
    for shape in campaign.geometry.values():
        for size in (*shape.grid, *shape.block, shape.shared):
            _require("geometry", size.names, values, "{}")
    for check in () if campaign.function else campaign.check:  # a function may return any name
        _require("check", check.names, [*values, *campaign.capture], "{}")
    used = campaign.names_behind(used)
    for name in space.parameters:
        if not campaign.function and name not in used and len(space.parameters[name]) > 1:
            log.warning(
                f"The parameter '{name}' is unused: its values all run the same thing. Add {{{name}}} to command."
            )


def _check_combinations(campaign: Campaign) -> None:
    if not campaign.passes:
        raise SweeperError(f"passes is empty. Choose from {', '.join(passes.KINDS)}.")
    if isinstance(campaign.maximize, tuple):
        with under("maximize"):
            fields.each(fields.one_of(campaign.objective, "an objective"))(list(campaign.maximize))
    for name in campaign.observed_metrics & {*campaign.capture, *campaign.derived_metrics}:
        raise SweeperError(f"'{name}' is one of the metrics that observe gives. Give your own another name.")
    for name in campaign.better.keys() & set(campaign.objective):
        if (campaign.better[name] == "higher") != campaign.is_maximised(name):
            raise SweeperError(f"better: '{name}' is an objective, and maximize says the opposite. Correct one.")
    if campaign.shard and campaign.search:
        raise SweeperError("shard cannot be combined with search, which chooses its own points. Remove one.")
    if campaign.search and not campaign.launches:
        raise SweeperError("search needs something to measure, and passes is [static]. Remove one.")


def _check_baseline(campaign: Campaign) -> None:
    with under("baseline"):
        for name, value in campaign.baseline.items():
            values = campaign.space.parameters[fields.one_of(campaign.parameters, "a parameter")(name)]
            if identity(name, value) not in {identity(name, each) for each in values}:
                close = did_you_mean(as_text(value), map(as_text, values))
                raise SweeperError(f"{as_text(value)} is not among the values of {name}.{close}")
