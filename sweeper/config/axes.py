"""The values of a parameter, from a value, a list, or Hydra's sweep grammar with pow2 added."""

import contextlib
import math
import re
import shlex
from decimal import Decimal
from typing import Any

from sweeper.config.yaml_file import TYPED, restore_typed
from sweeper.errors import SweeperError, did_you_mean
from sweeper.model import AsTyped, Value, as_text, identity, value_of
from sweeper.text.numbers import as_typed, typed

MAX_VALUES = 10_000_000
_FUNCTIONS = ("range", "pow2", "choice", "sort", "shuffle", "int", "float", "str", "bool", "interval", "glob")
_CALL = re.compile(r"([a-z]\w*)\((.*)\)", re.DOTALL)
_QUOTED = r"(?<!\w)'(?:\\.|[^'\\])*'|\"(?:\\.|[^\"\\])*\""
_SCALAR = r"[-+]?(?!0[0-9])[0-9.][0-9_.eE+-]*|(?i:true|false)"  # what Hydra would read as a number or a truth value
_LITERAL = re.compile(rf"{_QUOTED}|(?:^|(?<=[,\[(:])) *({_SCALAR}) *(?=$|[,\])}}])")


def split_commas(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes."""
    parts, depth = [""], 0
    for token in re.findall(rf"{_QUOTED}|\\.|.", text, re.DOTALL):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def rejoin(items: list[Any]) -> list[Any]:
    """Undo YAML's reading of [range(1,4)] as the two items 'range(1' and '4)'."""
    joined: list[Any] = []
    pending: list[Any] = []
    for item in items:
        pending.append(item)
        text = ", ".join(map(str, pending))
        if not (isinstance(pending[0], str) and re.search(r"\w\(", text) and text.count("(") > text.count(")")):
            joined.append(text if len(pending) > 1 else item)
            pending = []
    return joined + pending


def hydra_values(text: str) -> list[Any] | None:
    """What Hydra's override grammar makes of the text; None if it is not in that grammar."""
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.core.override_parser.types import Transformer
    from hydra.errors import HydraException

    def keep_spelling(match: re.Match[str]) -> str:
        return f"'{TYPED}{match[1]}'" if match[1] and not isinstance(value_of(as_typed(match[1])), str) else match[0]

    computed = re.search(r"\b(?!choice)[a-z]\w*\(", text)  # int(), sort() and the like need numbers
    for written in (text,) if computed else (_LITERAL.sub(keep_spelling, text), text):
        with contextlib.suppress(HydraException, RecursionError):
            override = OverridesParser.create().parse_override(f"x={written}")
            values = override.sweep_iterator(Transformer.encode) if override.is_sweep_override() else [override.value()]
            return list(map(restore_typed, values))
    return None


def _range(text: str, arguments: str) -> list[Value]:
    """As Hydra's, but counted before it is made, and exact: range(0, 0.4, 0.1) does not reach 0.4."""
    parts = [part.rpartition("=") for part in split_commas(arguments)]
    order = ("stop",) if len(parts) == 1 else ("start", "stop", "step")
    named = {"start": "0", "stop": "", "step": "1"}
    named |= {key.strip() or slot: value.strip() for (key, _, value), slot in zip(parts, order, strict=False)}
    start, stop, step = (typed(named[key]) for key in ("start", "stop", "step"))
    written = f"{named['start']} {named['step']}"
    if isinstance(start, str) or isinstance(stop, str) or isinstance(step, str) or not step or len(parts) > 3:
        raise SweeperError(f"'{text}' is not range(start, stop, step) with numbers, and a step other than 0.")
    first, last, stride = (Decimal(str(number)) for number in (start, stop, step))
    count = math.ceil((last - first) / stride)
    if count > MAX_VALUES:
        raise SweeperError(
            f"'{text}' has {count:,} values, past the limit of {MAX_VALUES:,}. Use a larger step, or pow2(first, last)."
        )
    if isinstance(start, int) and isinstance(step, int):
        whole = range(start, start + count * step, step)
        return [AsTyped(f"{n}.0", n) for n in whole] if re.search(r"\.[0-9]*(?![0-9eE])", written) else list(whole)
    return [float(first + index * stride) for index in range(count)]


def _pow2(text: str, arguments: str) -> list[Value]:
    match [typed(part) for part in split_commas(arguments)]:
        case [int(first), int(last)] if first > 0:
            return [1 << power for power in range(63) if first <= 1 << power <= last]
    raise SweeperError(f"'{text}' is not pow2(first, last) with whole numbers from 1 up.")


def _sweep(text: str) -> list[Any]:
    call = _CALL.fullmatch(text)
    if re.fullmatch(r"(range|pow2|choice)\([^)]*|\[[^\]]*,[^\]]*", text):
        raise SweeperError(f"'{text}' is not closed. Add the bracket, and put quotes round it for the shell.")
    if call and call[1] in ("range", "pow2"):
        if values := (_range if call[1] == "range" else _pow2)(text, call[2]):
            return values
        raise SweeperError(f"'{text}' is empty. Its end must lie past its start; range stops short of its end.")
    for inner in re.finditer(r"\brange\(([^()]*)\)", text if call else ""):
        _range(inner[0], inner[1])  # refuses a huge one before Hydra makes it
    if re.fullmatch(r"0|[1-9][0-9]{0,17}", text):
        return [int(text)]
    parsed = hydra_values(text) if text and not text.startswith("{") else None
    if parsed is None and call and (call[1] in _FUNCTIONS or re.fullmatch(r"[-0-9., ]+,[-0-9., ]+", call[2])):
        raise SweeperError(
            f"'{text}' is not a list of values. Use range, pow2 or choice, or put text in a list."
            + ("" if call[1] in _FUNCTIONS else did_you_mean(call[1], _FUNCTIONS[:3]))
        )
    if parsed and isinstance(parsed[0], float) and not math.isfinite(parsed[0]):
        return [text]
    return [text.replace("\\,", ",")] if parsed is None else parsed


def scalar(value: Any) -> Value:
    """A list becomes words for {*name} to splice, and null becomes no text at all."""
    if isinstance(value, list):
        return shlex.join(as_text(scalar(item)) for item in value)
    if isinstance(value, float):
        return as_typed(str(value)) if value.is_integer() and abs(value) < 1e16 else value
    if isinstance(value, int) and abs(value) >= 2**63:
        raise SweeperError(f"{value} does not fit in 64 bits. Put it in quotes, as text.")
    if isinstance(value, int | str) and "\0" not in str(value):
        return value
    if value is None:
        return ""
    raise SweeperError(f"{value!r} is not a number, a word or a list. Put quotes round text that has braces.")


def axis_values(written: Any) -> list[Value]:
    """The distinct values, in order. Text within a list is literal, unless it is a range or pow2."""
    values: list[Any] = []
    if isinstance(written, list):
        for item in rejoin(written):
            values += _sweep(item) if isinstance(item, str) and re.fullmatch(r"(range|pow2)\(.*\)", item) else [item]
    elif isinstance(written, str):
        parts = [_sweep(part) for part in split_commas(written)]
        values = [value for part in parts for value in part]
        if len(values) == 1 and isinstance(values[0], list):
            return axis_values(values[0])
    else:
        values = [written]
    if not values:
        raise SweeperError("the list is empty. Give it at least one value.")
    if all(type(value) is int for value in values) and max(map(abs, values)) < 2**63:
        return list(dict.fromkeys(values))
    return list({identity("", value_of(value)): value for value in as_column(values)}.values())


def as_column(written: list[Any]) -> list[Value]:
    """One parameter's values. 1.1 beside 1.10 makes them all text, as versions are."""
    values = list(map(scalar, written))
    if any(isinstance(value, AsTyped) for value in values):
        reals = {as_text(value): value_of(value) for value in values if isinstance(value_of(value), float)}
        if len(set(reals.values())) < len(reals):
            return list(map(as_text, values))
    return values
