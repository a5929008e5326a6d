"""One plain dictionary from a campaign's file, its defaults list, the overrides and the groups that it names."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sweeper.config import secrets
from sweeper.config.composer import Composer
from sweeper.config.overrides import Override
from sweeper.config.schema import KEYS
from sweeper.config.yaml_file import map_text, mark_typed, read_yaml, restore_typed
from sweeper.errors import SweeperError, under

HYDRA_ADVICE = (
    "Hydra's launcher is not used. Use --out DIR for the folder, params for a sweep, and executor=slurm for a cluster."
)
_GROUPS = ("profiler", "metrics", "executor")  # keys whose value may name a group's choice
_ROWS = "\0rows"  # stands for the rows of `points`, and can name no file
_PARAMETER = re.compile(r"(?<!\\)\$\{(?:params|derive)\.(\w+)\}")


@dataclass(frozen=True)
class Composed:
    config: dict[str, Any]
    stand_ins: dict[str, str]  # what is written in place of each hidden value of `env`


def compose(
    path: Path | None, overrides: Sequence[Override], command: Sequence[str], given: dict[str, Any] | None = None
) -> Composed:
    """`given` stands in for a file."""
    written = read_yaml(path) if path else given or {}
    if not isinstance(written, dict):
        raise SweeperError(f"{path}: a campaign is a mapping of keys, and needs at least command: ./program.")
    with under(str(path or "")):
        try:
            composed = _compose(written, path, overrides)
        except OmegaConfBaseException as error:
            raise SweeperError(
                f"{error.full_key}: {str(error).splitlines()[0]}. Write {{name}} for a parameter, "
                "${oc.env:NAME} for an environment variable, and \\${ for those two characters."
            ) from None
    if command:
        composed.config["command"] = [_PARAMETER.sub(r"{\1}", word) for word in command]
    return composed


def _compose(written: dict[str, Any], path: Path | None, overrides: Sequence[Override]) -> Composed:
    defaults = written.get("defaults") or []
    if not isinstance(defaults, list):
        raise SweeperError(f"defaults: {defaults!r} is not a list such as [profiler: auto].")
    if "hydra" in written or "hydra/" in str(defaults):
        raise SweeperError(HYDRA_ADVICE)
    composer = Composer(path.absolute().parent if path else Path.cwd())
    listed = {str(group).split()[-1] for entry in defaults if isinstance(entry, dict) for group in entry}
    choices = [each for each in overrides if (path or defaults) and _chooses(composer, each, listed)]
    for each in overrides:
        if "," in each.text and (each in choices or each.key in ("profiler", "executor")):
            raise SweeperError(f"{each.key}={each.text}: only params are swept. Run once for each choice.")

    # OmegaConf takes a second for a few thousand rows, and rows hold nothing to compose.
    is_referred_to = "${points" in f"{written}{overrides}"
    rows = written.pop("points") if "${" not in str(written.get("points", "${")) and not is_referred_to else None
    primary = {**written, "defaults": defaults if "_self_" in defaults else [*defaults, "_self_"]}
    words = [f"~{c.key}" if c.delete else f"{'' if c.key in listed else '+'}{c.key}={c.text}" for c in choices]
    composed = composer.compose(mark_typed({**primary, "points": _ROWS} if rows else primary), words)
    # A whole key is set before its parts, so that executor.time=5 executor=slurm means what it says.
    for each in sorted(overrides, key=lambda override: override.key.count(".")):
        if each not in choices:
            _override(composed, each)
    groups = {
        name for name in (*listed, *(each.key for each in choices)) if OmegaConf.is_dict(composed._get_node(name))
    }
    uninterpolated = _with_placeholders(_plain(composed))
    config = _interpolate(uninterpolated, groups)
    if rows and config.get("points") == _ROWS:
        config["points"] = rows
    _include_named_groups(config, composer)
    return Composed(config, secrets.stand_ins(restore_typed(uninterpolated)))


def _plain(config: DictConfig, *, resolve: bool = False) -> dict[str, Any]:
    found = OmegaConf.to_container(config, resolve=resolve)
    assert isinstance(found, dict)
    return {str(name): value for name, value in found.items()}


def _chooses(composer: Composer, override: Override, listed: set[str]) -> bool:
    """Whether an override picks from one of the user's own groups."""
    group = override.key.partition("@")[0]
    return group not in _GROUPS and (override.key in listed or composer.has(group, override.text))


def _override(config: DictConfig, override: Override) -> None:
    """As Hydra's ++key=value, but a mapping replaces the one before."""
    name, value = override.key, None if override.delete else mark_typed(override.value)
    top, *inner = name.split(".")
    short_for, before = KEYS[top].short_for if top in KEYS else None, _plain(config).get(top)
    if short_for and inner and isinstance(before, str):
        config[top] = {short_for: before}
    elif inner and before is not None and not isinstance(before, dict):
        raise SweeperError(f"{name}: {top} is {before!r}, which has no keys. Override {top} whole.")
    elif name == "executor" and isinstance(value, str) and isinstance(before, dict):
        name = "executor.name"
    elif top == "capture" and len(inner) == 2 and isinstance(pattern := (before or {}).get(inner[0]), str):
        config[top][inner[0]] = {"pattern": pattern}
    elif name == "metrics":
        config.pop("optional_metrics", None)  # where a group's choice keeps its metrics
    if not override.delete:
        OmegaConf.update(config, name, value, merge=False)
        return
    parents, _, last = name.rpartition(".")
    parent = OmegaConf.select(config, parents)
    if not OmegaConf.is_dict(parent) or last not in list(parent):
        raise SweeperError(f"~{name}: the campaign has no such key to delete.")
    del parent[last]


def _with_placeholders(config: dict[str, Any]) -> dict[str, Any]:
    """Return the config with {x} for ${params.x}, since a parameter has many values. In an expression it is x."""
    for name, value in config.items():
        form = r"\1" if name in ("derive", "where", "check", "geometry") else r"{\1}"
        config[name] = map_text(value, lambda text, form=form: _PARAMETER.sub(form, text))  # type: ignore[misc]
    return config


def _interpolate(config: dict[str, Any], groups: set[str]) -> dict[str, Any]:
    # Groups and other values that are there only to be referred to are not keys of the campaign.
    referred = {*groups, *re.findall(r"\$\{(\w+)[.}]", json.dumps(config, default=str, skipkeys=True))} - KEYS.keys()
    resolved = _plain(OmegaConf.create(config), resolve=True)
    return {name: restore_typed(value) for name, value in resolved.items() if name not in referred}


def _include_named_groups(config: dict[str, Any], composer: Composer) -> None:
    """`metrics: memory` names a group's choice, which is a file beside the campaign or a bundled one."""

    def choice(group: str, name: Any) -> Any:
        if isinstance(name, str) and re.fullmatch(r"[\w-]{1,100}", name) and composer.has(group, name):
            composed = composer.compose({"defaults": [{f"{group}@chosen": name}]})
            return restore_typed(_plain(composed)["chosen"])
        return None

    written = config.get("metrics")
    metrics, optional = [], []
    for entry in written if isinstance(written, list) else [written]:
        if (group := choice("metrics", entry)) is None:
            metrics.append(entry)
        else:
            optional += group.get("optional_metrics") or group.get("metrics", []) if isinstance(group, dict) else group
    if optional:
        config["metrics"], config["optional_metrics"] = metrics, optional
    if isinstance(group := choice("profiler", config.get("profiler")), dict):
        config |= {name: value for name, value in group.items() if name == "profiler" or name not in config}
    if isinstance(config.get("executor"), str):
        config["executor"] = {"name": config["executor"]}
    if isinstance(executor := config.get("executor"), dict) and (group := choice("executor", executor.get("name"))):
        config["executor"] = {**group, **executor, "name": group.get("name", executor["name"])}
