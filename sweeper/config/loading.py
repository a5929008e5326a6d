"""This module finds a campaign, reads it into a checked `Campaign`, and gives it back in a form that can be stored."""

import dataclasses
import json
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sweeper import bundled
from sweeper.config import fields, readers
from sweeper.config.argument_names import arguments_in_file
from sweeper.config.checks import check_campaign
from sweeper.config.compose import Composed, compose
from sweeper.config.dotted_names import with_dotted_braces_as_text, with_flat_names
from sweeper.config.from_python import plain
from sweeper.config.keys import Holds
from sweeper.config.overrides import Override, parse_override
from sweeper.config.points_file import read_points_file
from sweeper.config.schema import KEYS, KEYS_OF_FUNCTIONS, Campaign, keys_holding
from sweeper.config.template import BUILT_INS, Command, Template
from sweeper.config.yaml_file import map_text
from sweeper.errors import SweeperError, did_you_mean, under
from sweeper.launchers import is_mpi_launcher
from sweeper.space.names import NAME

_KEYS_REPLACED_BY_FUNCTION = ("command", "build", "host_build")
KEYS_OF_ONE_RUN = ("retry", "shard")  # running a stored campaign again should not repeat these


def load_campaign(
    name: str | Path | Mapping[str, Any] | None,
    words: Sequence[str] = (),
    command: Sequence[str] = (),
    *,
    arguments: Sequence[str] = (),
) -> Campaign:
    """Return the campaign of a file, a bundled name or a dictionary, with its overrides and the command after --.

    `arguments` names those of a dictionary's functions, which may have no file to read them from.
    """
    overrides = list(map(parse_override, words))
    if isinstance(name, Mapping):
        composed = compose(None, overrides, command, given=plain(name))
        return _campaign_of(composed, path=None, source="", typed=words, is_dictionary=True, arguments=arguments)

    typed = [str(name), *words] if name else words
    name = name or _implied_name(overrides, command)
    path = _find(name) if name else None
    composed = compose(path, [override for override in overrides if override.key != "campaign"], command)
    source = str(name or "")
    with under(source):
        return _campaign_of(composed, path=path, source=source, typed=typed, is_dictionary=False)


def as_written(campaign: Campaign) -> dict[str, Any]:
    """Return the campaign as a file that runs it again. Only its hidden values are left to interpolate."""
    kept = {key: value for key, value in campaign.resolved.items() if key not in KEYS_OF_ONE_RUN}
    written = dict(map_text(kept, with_interpolation_escaped))
    for name in campaign.hidden:
        written["env"][name] = kept["env"][name]
    return written


def without_hidden(campaign: Campaign) -> dict[str, Any]:
    """Return the campaign as it is written for another machine, which gets the hidden values by another way."""
    written = as_written(campaign)
    if campaign.hidden:
        written["env"] = {name: value for name, value in written["env"].items() if name not in campaign.hidden}
    return written


def hidden_texts(campaign: Campaign) -> dict[str, str]:
    """Return the hidden values of `env`, with their placeholders unfilled."""
    return {name: campaign.env[name].text for name in campaign.hidden}


def with_hidden(campaign: Campaign, texts: Mapping[str, str], stand_ins: Mapping[str, str] | None = None) -> Campaign:
    """Give a campaign its `hidden_texts` back. One that is to be stored also needs what is written in their place."""
    env = {**campaign.env, **{name: Template(text) for name, text in texts.items()}}
    resolved = dict(campaign.resolved)
    if stand_ins:
        resolved["env"] = {**resolved["env"], **stand_ins}
    return dataclasses.replace(campaign, env=env, hidden=tuple(texts), resolved=resolved)


def load_written(written: dict[str, Any], source: str) -> Campaign:
    """Return the campaign that `as_written` has described. Messages about it will name `source`."""
    composed = compose(None, (), (), given=written)
    return _campaign_of(composed, path=None, source=source, typed=(), is_dictionary=False)


def with_interpolation_escaped(text: str) -> str:
    """Return text that OmegaConf reads as this text: ${ gets a backslash, and backslashes before it are doubled."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text) if "${" in text else text


def _implied_name(overrides: Sequence[Override], command: Sequence[str]) -> str | None:
    """Return the campaign that a command line means if it names no file, or None if it describes one itself."""
    texts = {override.key: override.text for override in overrides}
    if texts.get("campaign"):
        return texts["campaign"]
    if command or "command" in texts or "function" in texts:
        return None
    return bundled.DEFAULT_CAMPAIGN


def _find(name: str | Path) -> Path:
    """Return the file that a name stands for: the user's own, a bundled campaign's, or that of a store."""
    given = Path(name)
    candidates = [
        given,
        Path(f"{given}.yaml"),
        Path(f"{given}.yml"),
        bundled.CONF / "campaign" / f"{given}.yaml",
        given / "campaign.yaml",
    ]
    for path in candidates:
        if path.is_file():
            return path
    known = [*bundled.choices("campaign"), *(str(path) for path in given.parent.glob("*.y*ml"))]
    raise SweeperError(f"'{name}' is neither a file nor a bundled campaign.{did_you_mean(str(name), known)}")


def _campaign_of(
    composed: Composed,
    *,
    path: Path | None,
    source: str,
    typed: Sequence[str],
    is_dictionary: bool,
    arguments: Sequence[str] = (),
) -> Campaign:
    """Read every key of a composed config, complete the campaign, and check it."""
    config = composed.config
    _refuse_misplaced_parameters(config)
    root = _root_of(config, path)
    resolved = {**config, "root": str(root)}
    points_file = ""
    if isinstance(config.get("points"), str):
        points_file = str(root / config["points"])
        used_names = [*arguments, *_arguments_in_files(config, root), *_names_in(config)]  # the last spelling wins
        with under("points"):
            resolved["points"] = read_points_file(Path(points_file), used_names)

    campaign = fields.read_section(
        Campaign,
        resolved,
        source=source,
        resolved=resolved,
        file=str(path.resolve()) if path else "",
        points_file=points_file,
        typed=tuple(typed),
        is_dictionary=is_dictionary,
    )
    campaign = _with_hidden_values(campaign, composed.stand_ins)
    campaign = with_dotted_braces_as_text(campaign)
    campaign = _with_program(campaign)
    campaign = _with_name(campaign, path)
    check_campaign(campaign)
    return campaign


def _refuse_misplaced_parameters(config: Mapping[str, Any]) -> None:
    """Refuse n=1,2 in words that name the likely mistake, where params.n=1,2 was meant."""
    unknown = {key: config[key] for key in config.keys() - KEYS}
    for key in (*unknown, *with_flat_names(unknown, "params")):
        is_placeholder = f"{{{key}}}" in json.dumps(config, default=str)
        if is_placeholder or key in (config.get("params") or ()):
            raise SweeperError(f"'{key}' is not a key. Did you mean params.{key}?")


def _root_of(config: Mapping[str, Any], path: Path | None) -> Path:
    """Return the folder that relative paths start from. A bundled campaign runs where it is called."""
    folder = path.parent if path and not path.is_relative_to(bundled.CONF) else Path()
    with under("root"):
        return (folder / fields.text(config.get("root") or ".")).resolve()


def _arguments_in_files(config: Mapping[str, Any], root: Path) -> list[str]:
    """Return the arguments of the functions that a config names, before it has been read."""
    names = []
    for key in KEYS_OF_FUNCTIONS:
        if config.get(key):
            with under(key):
                names += arguments_in_file(readers.function(config[key]), root)
    return names


def _names_in(config: Mapping[str, Any]) -> list[str]:
    """Return the names that a config's expressions and placeholders refer to, before it has been read."""
    with_bare_names = [config.get(key) for key in keys_holding(Holds.EXPRESSIONS, Holds.PARAMETER_NAMES)]
    bare_names = re.findall(NAME, json.dumps(with_bare_names))

    texts: list[str] = []
    map_text([value for key, value in config.items() if key not in ("points", "name")], texts.append)
    placeholders = {name for text in texts for name in Template(text).names}
    return [*bare_names, *sorted(placeholders)]


def _with_hidden_values(campaign: Campaign, stand_ins: Mapping[str, str]) -> Campaign:
    """Return the campaign with no secret in its stored form. `stand_ins` has the text to store for each variable."""
    if not stand_ins:
        return campaign
    known_names = {*campaign.parameters, *campaign.derive, *BUILT_INS}
    env = dict(campaign.env)
    for name, stand_in in stand_ins.items():
        # A value from the environment may have braces by chance. They are placeholders only if the campaign itself
        # has one in that value, or if all of them name something.
        names = env[name].names
        has_placeholders = names and (Template(stand_in).names or names <= known_names)
        if not has_placeholders:
            env[name] = Template.literal(env[name].text)
    resolved = {**campaign.resolved, "env": {**campaign.resolved["env"], **stand_ins}}
    return dataclasses.replace(campaign, env=env, hidden=tuple(stand_ins), resolved=resolved)


def _with_program(campaign: Campaign) -> Campaign:
    """Return the campaign with a command. That of a function is this Python."""
    if not campaign.function:
        if campaign.static:
            raise SweeperError("static compiles the kernels of a function. Add function, or use build for a command.")
        if not campaign.command.words:
            raise SweeperError("command is missing. Add command: ./program {n}, or put the program after --.")
        return campaign

    for key in _KEYS_REPLACED_BY_FUNCTION:
        if campaign.resolved.get(key):
            raise SweeperError(f"function takes the place of {key}. Remove one.")
    if campaign.prefix.words and is_mpi_launcher(campaign.prefix.words[0].text):
        raise SweeperError("function cannot be run in several ranks. Make it a script, and use command.")
    return dataclasses.replace(campaign, command=Command((Template(sys.executable),)))


def _with_name(campaign: Campaign, path: Path | None) -> Campaign:
    """Return the campaign with a name that a folder can have."""
    name = campaign.name or _default_name(campaign, path)
    if "/" in name or "\\" in name or not name.strip("."):
        raise SweeperError(f"name: '{name}' cannot name a folder. Use --out to choose where the results go.")
    return dataclasses.replace(campaign, name=name, resolved={**campaign.resolved, "name": name})


def _default_name(campaign: Campaign, path: Path | None) -> str:
    if path:
        return path.stem
    program = campaign.function.name if campaign.function else Path(campaign.command.words[0].text).stem
    has_no_placeholder = re.fullmatch(r"[^{}]+", program)
    return program if has_no_placeholder else "sweep"
