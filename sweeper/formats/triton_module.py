"""This module writes the winners as a Python module of `triton.Config`s, with a lookup by problem."""

import inspect
import math
from collections.abc import Mapping
from typing import Any

import jinja2

from sweeper.analysis.ranking.winners import Winners
from sweeper.formats import triton_lookup
from sweeper.formats.identifiers import python_identifiers
from sweeper.formats.origins import arch_number, device_model, run_ids_for_comment
from sweeper.formats.triton_configs import ConfigKeys, argument_name, arguments_of, options_of

_OWN_ARGUMENTS = ("device", "arch", "nearest")  # of the lookup in the template below

_MODULE: jinja2.Template = jinja2.Template(
    '''\
"""The best configs, from `sweeper best`. This module needs only Triton.

    @{{ prefix }}autotune  # in place of @triton.autotune(...)

    kernel[grid](..., **{{ prefix }}lookup({{ arguments | join(", ") }}).all_kwargs())
"""

{% for run_id in run_ids %}
# Measured in the run {{ run_id }}.
{% endfor %}
{% for warning in warnings %}
# {{ warning }}
{% endfor %}

{{ imports }}

import triton

{{ prefix }}configs = [
{% for config in configs %}
    {{ config }},
{% endfor %}
]
{{ prefix }}key = {{ key }}


def {{ prefix }}lookup({% for name in arguments %}{{ name }}, {% endfor %}*, device=None, arch=None, nearest=False):
    """Return the config that won this problem, on the current GPU unless a device's name or an arch (86) is given.

    Raise LookupError if no point of the problem worked, or if it was not measured. With `nearest`, take the winner
    of the nearest size for a problem that was not measured, although nothing has checked its answer there.
    """
    return {{ tuning }}.lookup([{{ arguments | join(", ") }}], device, arch, nearest)


def {{ prefix }}autotune(kernel):
    """Return the kernel within `triton.autotune`, which times nothing and launches the winner of each call's problem.

    A call raises LookupError where the lookup would.
    """
    return {{ tuning }}.autotune(kernel, {{ prefix }}configs)


{{ definitions }}


{{ tuning }} = _Tuning(
    {{ prefix }}key,
    [
{% for result in results %}
        {{ result }},
{% endfor %}
    ],
)
''',
    trim_blocks=True,
)


def triton_module(winners: Winners, keys: ConfigKeys, name: str | None) -> str:
    """Return the text of a module with the winners. Given a name, each of its public names starts with that."""
    prefix = f"{python_identifiers([name])[0].rstrip('_')}_" if name else ""
    tuning = f"_{prefix}tuning"
    problem_names = [argument_name(winners.values[key].name) for key in winners.per]

    config_of_winner = [_config(record, keys, winners) for record in winners.records]
    configs = list(dict.fromkeys(config_of_winner))
    results = []
    for record, config in zip(winners.records, config_of_winner, strict=True):
        constants = arguments_of(record, keys.left_out, winners)
        results.append(_result(record, winners, f"{prefix}configs[{configs.index(config)}]", constants))
    results += [_result(problem, winners, "None", {}) for problem in winners.unsolved]

    imports, definitions = _parts_of_lookup()
    return _MODULE.render(
        prefix=prefix,
        tuning=tuning,
        run_ids=run_ids_for_comment(winners),
        warnings=[ascii(warning)[1:-1] for warning in winners.warnings],  # so that no line break ends the comment
        imports=imports,
        definitions=definitions,
        configs=configs,
        key=_literal(problem_names),
        arguments=python_identifiers(problem_names, taken=[*_OWN_ARGUMENTS, tuning]),
        results=results,
    )


def _parts_of_lookup() -> tuple[str, str]:
    """Return the imports and the definitions of the code that the module carries along."""
    head, _, definitions = inspect.getsource(triton_lookup).partition("\n\n\n")
    imports = head.rpartition("\n\n")[2]
    return imports, definitions.rstrip()


def _config(record: Mapping[str, Any], keys: ConfigKeys, winners: Winners) -> str:
    arguments = [_literal(arguments_of(record, keys.kwargs, winners))]
    arguments += [f"{name}={number}" for name, number in options_of(record, keys, winners).items()]
    return f"triton.Config({', '.join(arguments)})"


def _result(record: Mapping[str, Any], winners: Winners, config: str, constants: dict[str, Any]) -> str:
    problem = [winners.values[key].as_given(record[key]) for key in winners.per]
    device = _literal(device_model(record))
    return f"_Result({_literal(problem)}, {device}, {arch_number(record)}, {config}, {_literal(constants)})"


def _literal(value: Any) -> str:
    """Return Python's text for a value, in ASCII so that the file's encoding cannot change it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(name)}: {_literal(part)}" for name, part in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return ascii(value)
