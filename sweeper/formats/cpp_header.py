"""This module writes the winners as a C++ header, with a lookup by architecture and problem."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2

from sweeper.analysis.ranking.winners import Winners
from sweeper.formats.identifiers import identifiers
from sweeper.formats.origins import arch_number, device_model, run_ids_for_comment
from sweeper.model import TextEnum

# These are C++'s keywords, and the names in lower case that common headers and compilers define as macros.
_RESERVED = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class
co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default
delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable
namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
requires return short signed sizeof static static_assert static_cast struct switch template this thread_local throw true
try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq assert errno far
i386 interface linux near small stderr stdin stdout unix"""
# These are the names that the template below declares.
_DECLARED = "arch device run_id configs lookup detail best each apart best_apart decisive same distance preference"

_HEADER: jinja2.Template = jinja2.Template(
    """\
// The best parameters, from `sweeper best`. It needs C++14.
{% for run_id in run_ids %}
// Measured in the run {{ run_id }}.
{% endfor %}
#pragma once

namespace {{ namespace }} {

struct Config {
    int arch;  // 86 for sm_86, or 0 where it is not known
    const char* device;
    const char* run_id;
{% for member in members %}
    {{ member.type }} {{ member.name }};
{% endfor %}
};

constexpr Config configs[] = {
{% for row in rows %}
    {{ "{" }}{{ row | join(", ") }}},
{% endfor %}
};

namespace detail {

constexpr bool same(const char* a, const char* b) {
    while (a && b && *a && *a == *b) ++a, ++b;
    return a && b ? *a == *b : a == b;
}

// How many times larger one size is than the other.
constexpr double distance(double a, double b) {
    return a > 0 && b > 0 ? (a > b ? a / b : b / a) : 1 + (a > b ? a - b : b - a);
}

// The same architecture, then the nearest older one, and then the nearest newer.
constexpr int preference(int measured, int arch) {
    return measured <= arch ? arch - measured : 10000 + measured - arch;
}

}  // namespace detail

// At the nearest size that was measured. Text must match, or there is none and it gives nullptr.
// `device` chooses among the GPUs of one architecture, by the name in cudaDeviceProp.
constexpr const Config* lookup(int arch, {{ arguments }}const char* device = nullptr) {
    const Config* best = nullptr;
    double best_apart[3] = {0, 0, 0};
    for (const Config& each : configs) {
        double apart[3] = {1.0 * detail::preference(each.arch, arch), detail::same(each.device, device) ? 0.0 : 1.0, 1};
{% for member in per %}
{% set name = member.name %}
{% if member.type == "const char*" %}
        if (!detail::same(each.{{ name }}, {{ name }})) continue;
{% elif member.type == "bool" %}
        if (each.{{ name }} != {{ name }}) continue;
{% else %}
        apart[2] *= detail::distance(static_cast<double>(each.{{ name }}), static_cast<double>({{ name }}));
{% endif %}
{% endfor %}
        const int decisive = apart[0] != best_apart[0] ? 0 : apart[1] != best_apart[1] ? 1 : 2;
        if (!best || apart[decisive] < best_apart[decisive]) {
            best = &each;
            best_apart[0] = apart[0], best_apart[1] = apart[1], best_apart[2] = apart[2];
        }
    }
    return best;
}

}  // namespace {{ namespace }}
""",
    trim_blocks=True,
)


class _CppType(TextEnum):
    """These are the types that a parameter can have in the header."""

    TEXT = "const char*"
    REAL = "double"
    TRUTH = "bool"
    INTEGER = "long long"


@dataclass(frozen=True)
class _Member:
    """A member of the header's struct holds one parameter or derived value."""

    name: str
    type: _CppType


def cpp_header(winners: Winners, namespace: str | None) -> str:
    """Return the text of a header with the winners. By default, its namespace is named after the campaign."""
    taken = [*_RESERVED.split(), *_DECLARED.split()]
    members = {}
    for key, name in zip(winners.values, identifiers(winners.values, taken), strict=True):
        members[key] = _Member(name=name, type=_type_of([record[key] for record in winners.records]))
    problem_members = [members[key] for key in winners.per]

    return _HEADER.render(
        run_ids=run_ids_for_comment(winners),
        namespace=identifiers([namespace or f"{winners.name}_best"], taken)[0],
        members=members.values(),
        per=problem_members,
        arguments="".join(f"{member.type} {member.name}, " for member in problem_members),
        rows=[_initialisers(record, members) for record in winners.records],
    )


def _type_of(values: Sequence[Any]) -> _CppType:
    """Return the narrowest type that holds all of a parameter's values."""
    python_types = {type(value) for value in values if value is not None}
    if str in python_types or not python_types:
        return _CppType.TEXT
    if float in python_types:
        return _CppType.REAL
    if python_types == {bool}:
        return _CppType.TRUTH
    return _CppType.INTEGER


def _initialisers(record: Mapping[str, Any], members: Mapping[str, _Member]) -> list[str]:
    """Return one winner's literals, in the order of the struct's members."""
    return [
        str(arch_number(record)),
        _string_literal(device_model(record)),
        _string_literal(record["run_id"] or ""),
        *(_literal(record[key], member.type) for key, member in members.items()),
    ]


def _literal(value: Any, cpp_type: _CppType) -> str:
    if value is None:
        return "{}"
    if cpp_type is _CppType.TEXT:
        return _string_literal(str(value))
    return json.dumps(float(value) if cpp_type is _CppType.REAL else value)


def _string_literal(text: str) -> str:
    """Return a text in quotes, with octal escapes so that neither the file's encoding nor a trigraph can change it."""
    characters = []
    for byte in text.encode(errors="surrogateescape"):
        is_plain = " " <= chr(byte) <= "~" and chr(byte) not in '"\\?'
        characters.append(chr(byte) if is_plain else f"\\{byte:03o}")
    return '"' + "".join(characters) + '"'
