"""This module makes one plain dictionary of a campaign's file, its defaults list, its overrides and its groups.

A group is a folder of YAML files beside the campaign or under conf/, and each file in it is one choice.
"""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sweeper.config import secrets
from sweeper.config.composer import Composer
from sweeper.config.dotted_names import split_at_name, with_flat_names
from sweeper.config.keys import Holds
from sweeper.config.overrides import Override
from sweeper.config.schema import KEYS, keys_holding
from sweeper.config.yaml_file import map_text, mark_typed, read_yaml, restore_typed
from sweeper.errors import SweeperError, under
from sweeper.space.names import NAME

HYDRA_ADVICE = (
    "Hydra's launcher is not used. Use --out DIR for the folder, params for a sweep, and executor=slurm for a cluster."
)
_KEYS_THAT_NAME_A_CHOICE = ("profiler", "metrics", "executor")  # each has a group of the same name
_ROWS = "\0rows"  # stands for the rows of `points` while the rest is composed, and can name no file
_REFERENCE_TO_PARAMETER = re.compile(rf"(?<!\\)\$\{{(?:params|derive)\.({NAME})\}}")


@dataclass(frozen=True)
class Composed:
    """This is a campaign in plain values, whose keys have not been read or checked yet."""

    config: dict[str, Any]
    stand_ins: dict[str, str]  # what is written in place of each hidden value of `env`


def compose(
    path: Path | None, overrides: Sequence[Override], command: Sequence[str], given: dict[str, Any] | None = None
) -> Composed:
    """Compose the file at `path`, or else the dictionary `given`, with its overrides and the command after --."""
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
        composed.config["command"] = [_REFERENCE_TO_PARAMETER.sub(r"{\1}", word) for word in command]
    return composed


def _compose(written: dict[str, Any], path: Path | None, overrides: Sequence[Override]) -> Composed:
    defaults = _defaults_list(written)
    listed_groups = _groups_in(defaults)
    composer = Composer(path.absolute().parent if path else Path.cwd())
    choices = []
    if path or defaults:  # with neither, a folder that happens to be here is not taken for a group
        choices = [override for override in overrides if _is_choice(override, listed_groups, composer)]
    _refuse_sweeps_over_choices(overrides, choices)

    rows = written.pop("points") if _can_set_rows_aside(written, overrides) else None
    primary = {**written, "defaults": defaults if "_self_" in defaults else [*defaults, "_self_"]}
    if rows:
        primary["points"] = _ROWS
    tree = composer.compose(mark_typed(primary), [_for_hydra(choice, listed_groups) for choice in choices])
    # A whole key is set before its parts, so that executor.time=5 executor=slurm means what it says.
    for override in sorted(overrides, key=lambda override: override.key.count(".")):
        if override not in choices:
            _apply(override, tree)

    group_names = (*listed_groups, *(choice.key for choice in choices))
    groups = {name for name in group_names if OmegaConf.is_dict(tree._get_node(name))}
    uninterpolated = _with_placeholders(_as_dictionary(tree))
    config = _interpolate(uninterpolated, groups)
    if rows and config.get("points") == _ROWS:
        config["points"] = rows
    config = with_flat_names(config)
    _include_metrics_groups(config, composer)
    _include_profiler_choice(config, composer)
    _include_executor_choice(config, composer)
    return Composed(config, secrets.stand_ins(restore_typed(uninterpolated)))


def _defaults_list(written: dict[str, Any]) -> list[Any]:
    defaults = written.get("defaults") or []
    if not isinstance(defaults, list):
        raise SweeperError(f"defaults: {defaults!r} is not a list such as [profiler: auto].")
    if "hydra" in written or "hydra/" in str(defaults):
        raise SweeperError(HYDRA_ADVICE)
    return defaults


def _groups_in(defaults: list[Any]) -> set[str]:
    """Return the groups that a defaults list chooses from, without Hydra's words `optional` and `override`."""
    return {str(group).split()[-1] for entry in defaults if isinstance(entry, dict) for group in entry}


def _is_choice(override: Override, listed_groups: Collection[str], composer: Composer) -> bool:
    """Return whether an override chooses from one of the user's own groups, as size=large may."""
    group = override.key.partition("@")[0]
    if group in _KEYS_THAT_NAME_A_CHOICE:
        return False
    return override.key in listed_groups or composer.has(group, override.text)


def _refuse_sweeps_over_choices(overrides: Sequence[Override], choices: Sequence[Override]) -> None:
    for override in overrides:
        if "," in override.text and (override in choices or override.key in ("profiler", "executor")):
            raise SweeperError(f"{override.key}={override.text}: only params are swept. Run once for each choice.")


def _can_set_rows_aside(written: dict[str, Any], overrides: Sequence[Override]) -> bool:
    """Return whether the rows of `points` can go round OmegaConf, which takes a second for a few thousand."""
    if "points" not in written or "${" in str(written["points"]):
        return False
    is_referred_to = "${points" in f"{written}{overrides}"
    return not is_referred_to


def _for_hydra(choice: Override, listed_groups: Collection[str]) -> str:
    """Return a choice in Hydra's own syntax, where a group that the defaults list lacks needs a +."""
    if choice.delete:
        return f"~{choice.key}"
    prefix = "" if choice.key in listed_groups else "+"
    return f"{prefix}{choice.key}={choice.text}"


def _as_dictionary(tree: DictConfig, *, resolve: bool = False) -> dict[str, Any]:
    container = OmegaConf.to_container(tree, resolve=resolve)
    assert isinstance(container, dict)
    return {str(name): value for name, value in container.items()}


def _apply(override: Override, tree: DictConfig) -> None:
    """Set or delete a key, as Hydra's ++key=value and ~key do. A mapping replaces the one before, and is not merged."""
    value = None if override.delete else mark_typed(override.value)
    key = override.key
    top_key, *inner_keys = key.split(".")
    before = _as_dictionary(tree).get(top_key)
    if inner_keys and top_key == "kernels" and not override.delete:
        tree[top_key] = {}  # one form of it replaces the other
    elif inner_keys:
        _expand_short_form(tree, key, before)
    elif key == "executor" and isinstance(value, str) and isinstance(before, dict):
        key = "executor.name"  # its other keys stay
    elif key == "metrics":
        tree.pop("optional_metrics", None)  # where a group's choice keeps its metrics

    key_and_name = split_at_name(key)
    if key_and_name:
        _apply_to_name(tree, *key_and_name, value, delete=override.delete)
    elif override.delete:
        _delete(tree, key)
    else:
        OmegaConf.update(tree, key, value, merge=False)


def _apply_to_name(tree: DictConfig, key: str, name: str, value: Any, *, delete: bool) -> None:
    """Set or delete one of the user's names under a key. OmegaConf would take each dot in it for a further level."""
    before: Any = _as_dictionary(tree)
    for level in key.split("."):
        before = before.get(level) or {}
        if not isinstance(before, dict):
            raise SweeperError(f"{key}.{name}: {level} is {before!r}, which has no keys. Override {key} whole.")

    entries = with_flat_names(before, key)
    if not delete:
        entries |= with_flat_names({name: value}, key)
    elif name in entries:
        del entries[name]
    else:  # ~params.model deletes model.lr and model.depth
        within = [other for other in entries if str(other).startswith(f"{name}.")]
        if not within:
            raise SweeperError(f"~{key}.{name}: the campaign has no such key to delete.")
        entries = {other: entry for other, entry in entries.items() if other not in within}
    OmegaConf.update(tree, key, entries, merge=False)


def _expand_short_form(tree: DictConfig, key: str, before: Any) -> None:
    """Turn a value into the mapping that it is short for, so that `key`, which lies within it, can be set."""
    top_key, *inner_keys = key.split(".")
    if before is None:
        return
    short_for = KEYS[top_key].short_for if top_key in KEYS else None
    if short_for and isinstance(before, str):
        tree[top_key] = {short_for: before}
    elif not isinstance(before, dict):
        raise SweeperError(f"{key}: {top_key} is {before!r}, which has no keys. Override {top_key} whole.")
    elif top_key == "capture" and len(inner_keys) == 2:  # as in capture.time.take=min
        pattern = before.get(inner_keys[0])
        if isinstance(pattern, str):
            tree[top_key][inner_keys[0]] = {"pattern": pattern}


def _delete(tree: DictConfig, key: str) -> None:
    parent_key, _, last_key = key.rpartition(".")
    parent = OmegaConf.select(tree, parent_key)
    if not OmegaConf.is_dict(parent) or last_key not in list(parent):
        raise SweeperError(f"~{key}: the campaign has no such key to delete.")
    del parent[last_key]


def _with_placeholders(config: dict[str, Any]) -> dict[str, Any]:
    """Return the config with {x} for ${params.x}, since a parameter has many values. In an expression it is x."""
    expression_keys = keys_holding(Holds.EXPRESSIONS)
    changed = {}
    for key, value in config.items():
        replacement = r"\1" if key in expression_keys else r"{\1}"
        changed[key] = map_text(value, partial(_REFERENCE_TO_PARAMETER.sub, replacement))
    return changed


def _interpolate(config: dict[str, Any], groups: set[str]) -> dict[str, Any]:
    """Resolve each ${...}, and leave out the groups and other values that are there only to be referred to."""
    referred_to = re.findall(r"\$\{(\w+)[.}]", json.dumps(config, default=str, skipkeys=True))
    left_out = {*groups, *referred_to} - KEYS.keys()
    resolved = _as_dictionary(OmegaConf.create(config), resolve=True)
    return {name: restore_typed(value) for name, value in resolved.items() if name not in left_out}


def _content_of_choice(composer: Composer, group: str, name: Any) -> Any:
    """Return what a group's file holds, or None if `name` is not one of the group's choices."""
    could_name_file = isinstance(name, str) and re.fullmatch(r"[\w-]{1,100}", name)
    if not could_name_file or not composer.has(group, name):
        return None
    tree = composer.compose({"defaults": [{f"{group}@chosen": name}]})
    return restore_typed(_as_dictionary(tree)["chosen"])


def _include_metrics_groups(config: dict[str, Any], composer: Composer) -> None:
    """Replace each entry of `metrics` that names a choice, such as memory, by that choice's optional metrics."""
    written = config.get("metrics")
    entries = written if isinstance(written, list) else [written]
    required = []
    optional = []
    for entry in entries:
        content = _content_of_choice(composer, "metrics", entry)
        if content is None:
            required.append(entry)
        elif isinstance(content, dict):
            optional += content.get("optional_metrics") or content.get("metrics", [])
        else:
            optional += content
    if optional:
        config["metrics"] = required
        config["optional_metrics"] = optional


def _include_profiler_choice(config: dict[str, Any], composer: Composer) -> None:
    """Add the keys of the choice that `profiler` names. It gives the tool, and the campaign's other keys win."""
    content = _content_of_choice(composer, "profiler", config.get("profiler"))
    if isinstance(content, dict):
        config |= {name: value for name, value in content.items() if name == "profiler" or name not in config}


def _include_executor_choice(config: dict[str, Any], composer: Composer) -> None:
    """Add the keys of the choice that `executor` names. It gives the scheduler, and the campaign's other keys win."""
    if isinstance(config.get("executor"), str):
        config["executor"] = {"name": config["executor"]}
    executor = config.get("executor")
    if not isinstance(executor, dict):
        return
    content = _content_of_choice(composer, "executor", executor.get("name"))
    if content:
        config["executor"] = {**content, **executor, "name": content.get("name", executor["name"])}
