"""This module reads a parameter's values from one value, a list, or Hydra's sweep grammar with pow2 added."""

import contextlib
import math
import re
import shlex
from decimal import Decimal
from typing import Any

from sweeper.config.yaml_file import TYPED, restore_typed
from sweeper.errors import SweeperError, did_you_mean
from sweeper.hashing import identity
from sweeper.model import AsTyped, Value, as_text, value_of
from sweeper.text.numbers import as_typed, number_or_text

MAX_VALUES = 10_000_000  # of one parameter. By judgement, more is a mistake that would fill the memory

_INT_BITS = 63  # of a stored whole number, besides its sign
_FLOATS_WRITTEN_OUT_BELOW = 1e16  # from here on, Python prints a float with an exponent
_USUAL_FUNCTIONS = ("range", "pow2", "choice")
_FUNCTIONS = (*_USUAL_FUNCTIONS, "sort", "shuffle", "int", "float", "str", "bool", "interval", "glob")
_CALL = re.compile(r"(?P<function>[a-z]\w*)\((?P<arguments>.*)\)", re.DOTALL)
_UNCLOSED = re.compile(r"(range|pow2|choice)\([^)]*|\[[^\]]*,[^\]]*")
_QUOTED = r"(?<!\w)'(?:\\.|[^'\\])*'|\"(?:\\.|[^\"\\])*\""
_SCALAR = r"[-+]?(?!0[0-9])[0-9.][0-9_.eE+-]*|(?i:true|false)"  # what Hydra would read as a number or a truth value
_QUOTED_OR_SCALAR = re.compile(rf"{_QUOTED}|(?:^|(?<=[,\[(:])) *(?P<scalar>{_SCALAR}) *(?=$|[,\])}}])")


def axis_values(written: Any) -> list[Value]:
    """Return a parameter's distinct values, in order."""
    if isinstance(written, list):
        values = _listed_values(written)
    elif isinstance(written, str):
        values = [value for part in split_commas(written) for value in _swept_values(part)]
        if len(values) == 1 and isinstance(values[0], list):  # the text "[32,64]" means the same as that list
            return axis_values(values[0])
    else:
        values = [written]

    if not values:
        raise SweeperError("the list is empty. Give it at least one value.")
    if all(type(value) is int for value in values) and max(map(abs, values)) < 2**_INT_BITS:
        return list(dict.fromkeys(values))  # the quick way, since a range may have millions
    return list({identity("", value_of(value)): value for value in as_column(values)}.values())


def as_column(written: list[Any]) -> list[Value]:
    """Return one parameter's values. 1.1 beside 1.10 makes them all text, as versions are."""
    values = list(map(scalar, written))
    if any(isinstance(value, AsTyped) for value in values):
        by_spelling = {as_text(value): value_of(value) for value in values if isinstance(value_of(value), float)}
        if len(set(by_spelling.values())) < len(by_spelling):
            return list(map(as_text, values))
    return values


def scalar(value: Any) -> Value:
    """Return one value of a parameter. A list becomes words for {*name} to splice, and null becomes empty text."""
    if isinstance(value, list):
        return shlex.join(as_text(scalar(word)) for word in value)
    if isinstance(value, float):
        ends_in_point_zero = value.is_integer() and abs(value) < _FLOATS_WRITTEN_OUT_BELOW
        return as_typed(str(value)) if ends_in_point_zero else value
    if isinstance(value, int) and abs(value) >= 2**_INT_BITS:
        raise SweeperError(f"{value} does not fit in 64 bits. Put it in quotes, as text.")
    if isinstance(value, int | str) and "\0" not in str(value):
        return value
    if value is None:
        return ""
    raise SweeperError(f"{value!r} is not a number, a word or a list. Put quotes round text that has braces.")


def split_commas(text: str) -> list[str]:
    """Split a text at the commas that are outside brackets and quotes."""
    parts = [""]
    depth = 0
    for token in re.findall(rf"{_QUOTED}|\\.|.", text, re.DOTALL):
        if token in ("(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth -= 1
        if token == "," and depth <= 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def rejoin(entries: list[Any]) -> list[Any]:
    """Undo YAML's reading of [range(1,4)] as the two entries 'range(1' and '4)'."""
    joined: list[Any] = []
    pending: list[Any] = []
    for entry in entries:
        pending.append(entry)
        text = ", ".join(map(str, pending))
        is_open_call = isinstance(pending[0], str) and re.search(r"\w\(", text) and text.count("(") > text.count(")")
        if not is_open_call:
            joined.append(text if len(pending) > 1 else entry)
            pending = []
    return joined + pending


def hydra_values(text: str) -> list[Any] | None:
    """Return the values that Hydra's override grammar makes of a text, or None if it is not in that grammar."""
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.core.override_parser.types import Transformer
    from hydra.errors import HydraException

    # Numbers are marked so as to keep their spelling, except for int(), sort() and the like, which need them as such.
    needs_numbers = re.search(r"\b(?!choice)[a-z]\w*\(", text)
    attempts = [text] if needs_numbers else [_QUOTED_OR_SCALAR.sub(_marked_as_typed, text), text]
    for attempt in attempts:
        with contextlib.suppress(HydraException, RecursionError):
            override = OverridesParser.create().parse_override(f"x={attempt}")
            values = override.sweep_iterator(Transformer.encode) if override.is_sweep_override() else [override.value()]
            return list(map(restore_typed, values))
    return None


def _marked_as_typed(match: re.Match[str]) -> str:
    """Return a number or a truth value as marked text in quotes, which Hydra hands back unchanged."""
    spelling = match["scalar"]
    if not spelling or isinstance(value_of(as_typed(spelling)), str):
        return match[0]
    return f"'{TYPED}{spelling}'"


def _listed_values(entries: list[Any]) -> list[Any]:
    """Return the values of a list. Text in it is taken as it stands, unless it is a range or a pow2."""
    values = []
    for entry in rejoin(entries):
        if isinstance(entry, str) and re.fullmatch(r"(range|pow2)\(.*\)", entry):
            values += _swept_values(entry)
        else:
            values.append(entry)
    return values


def _swept_values(text: str) -> list[Any]:
    """Return the values of one term of the sweep grammar, such as 32, range(4) or choice(a, b)."""
    if _UNCLOSED.fullmatch(text):
        raise SweeperError(f"'{text}' is not closed. Add the bracket, and put quotes round it for the shell.")
    if re.fullmatch(r"0|[1-9][0-9]{0,17}", text):  # a plain count fits in 64 bits, and needs no parser
        return [int(text)]
    call = _CALL.fullmatch(text)
    if call:
        return _values_of_call(text, call["function"], call["arguments"])
    values = hydra_values(text) if text and not text.startswith("{") else None
    return _values_or_text(values, text)


def _values_or_text(values: list[Any] | None, text: str) -> list[Any]:
    """Return what Hydra made of a term, or the term as text if that was nothing, or a number such as inf."""
    if values is None:
        return [text.replace("\\,", ",")]
    if values and isinstance(values[0], float) and not math.isfinite(values[0]):
        return [text]
    return values


def _values_of_call(text: str, function: str, arguments: str) -> list[Any]:
    if function in ("range", "pow2"):
        sequence = _range(text, arguments) if function == "range" else _pow2(text, arguments)
        if not sequence:
            raise SweeperError(f"'{text}' is empty. Its end must lie past its start; range stops short of its end.")
        return sequence

    for inner in re.finditer(r"\brange\(([^()]*)\)", text):
        _range(inner[0], inner[1])  # refuses a huge one before Hydra makes it
    values = hydra_values(text)
    if values is None:
        message = f"'{text}' is not a list of values. Use range, pow2 or choice, or put text in a list."
        if function in _FUNCTIONS:
            raise SweeperError(message)
        if re.fullmatch(r"[-0-9., ]+,[-0-9., ]+", arguments):  # several numbers, as for a misspelt range
            raise SweeperError(message + did_you_mean(function, _USUAL_FUNCTIONS))
    return _values_or_text(values, text)


def _range(text: str, arguments: str) -> list[Value]:
    """Return Hydra's range, but counted before it is made, and exact: range(0, 0.4, 0.1) does not reach 0.4."""
    parts = split_commas(arguments)
    positions = ("stop",) if len(parts) == 1 else ("start", "stop", "step")
    written = {"start": "0", "stop": "", "step": "1"}
    for position, part in zip(positions, parts, strict=False):
        keyword, _, number = part.rpartition("=")
        written[keyword.strip() or position] = number.strip()

    start = number_or_text(written["start"])
    stop = number_or_text(written["stop"])
    step = number_or_text(written["step"])
    if isinstance(start, str) or isinstance(stop, str) or isinstance(step, str) or not step or len(parts) > 3:
        raise SweeperError(f"'{text}' is not range(start, stop, step) with numbers, and a step other than 0.")

    exact_start = Decimal(str(start))
    exact_step = Decimal(str(step))
    count = math.ceil((Decimal(str(stop)) - exact_start) / exact_step)
    if count > MAX_VALUES:
        raise SweeperError(
            f"'{text}' has {count:,} values, past the limit of {MAX_VALUES:,}. Use a larger step, or pow2(first, last)."
        )
    if not (isinstance(start, int) and isinstance(step, int)):
        return [float(exact_start + index * exact_step) for index in range(count)]

    numbers = range(start, start + count * step, step)
    has_decimal_point = re.search(r"\.[0-9]*(?![0-9eE])", f"{written['start']} {written['step']}")
    if has_decimal_point:  # range(100.0, 102.0) gives the program 100.0 and 101.0
        return [AsTyped(f"{number}.0", number) for number in numbers]
    return list(numbers)


def _pow2(text: str, arguments: str) -> list[Value]:
    """Return the powers of two from the first argument to the last, which is included."""
    match [number_or_text(part) for part in split_commas(arguments)]:
        case [int(first), int(last)] if first > 0:
            return [1 << power for power in range(_INT_BITS) if first <= 1 << power <= last]
    raise SweeperError(f"'{text}' is not pow2(first, last) with whole numbers from 1 up.")
