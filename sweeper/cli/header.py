"""The winners as a C++ header, with a lookup by architecture and problem."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import jinja2

from sweeper.analysis.winners import Winners

# C++'s keywords, and the names in lower case that common headers and compilers define as macros.
_TAKEN = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class
co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype default
delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable
namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
requires return short signed sizeof static static_assert static_cast struct switch template this thread_local throw true
try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq assert errno far
i386 interface linux near small stderr stdin stdout unix"""
_OWN = "arch device run_id configs lookup detail best each apart best_apart decisive same distance preference"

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
{% for each in per %}
{% if each.type == "const char*" %}
        if (!detail::same(each.{{ each.name }}, {{ each.name }})) continue;
{% elif each.type == "bool" %}
        if (each.{{ each.name }} != {{ each.name }}) continue;
{% else %}
        apart[2] *= detail::distance(static_cast<double>(each.{{ each.name }}), static_cast<double>({{ each.name }}));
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


def identifiers(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """In ASCII and lower case, so that none is a macro such as BLOCK_SIZE. One that is taken gets a _ at its end."""
    found, used = [], set(taken)
    for name in names:
        plain = "_".join(re.findall(r"[a-z0-9]+", re.sub(r"[^\x00-\x7f]", lambda m: f"u{ord(m[0]):x}", name.lower())))
        plain = plain if plain[:1].isalpha() else f"p{plain}"
        found.append(
            next(each for each in (plain, f"{plain}_", *(f"{plain}_{n}" for n in range(2, 999))) if each not in used)
        )
        used.add(found[-1])
    return found


def _type_of(values: Sequence[Any]) -> str:
    kinds = {type(value) for value in values if value is not None}
    return (
        "const char*"
        if str in kinds or not kinds
        else "double"
        if float in kinds
        else "bool"
        if kinds == {bool}
        else "long long"
    )


def _literal(value: Any, kind: str) -> str:
    if value is None:
        return "{}"
    if kind != "const char*":
        return json.dumps(float(value) if kind == "double" else value)
    text = str(value).encode(errors="surrogateescape").decode("latin-1")
    return '"' + re.sub(r'[^ -~]|["\\?]', lambda found: f"\\{ord(found[0]):03o}", text) + '"'


def header(winners: Winners, name: str | None) -> str:
    records, taken = winners.records, [*_TAKEN.split(), *_OWN.split()]
    members = {
        key: {"name": member, "type": _type_of([record[key] for record in records])}
        for key, member in zip(winners.values, identifiers(winners.values, taken), strict=True)
    }
    rows = [
        [
            re.sub(r"\D", "", record["arch"] or "") or "0",
            *(_literal(record[key] or "", "const char*") for key in ("device", "run_id")),
            *(_literal(record[key], member["type"]) for key, member in members.items()),
        ]
        for record in records
    ]
    return _HEADER.render(
        run_ids=sorted({re.sub(r"[^\w.-]", "", record["run_id"]) for record in records}),
        namespace=identifiers([name or f"{winners.name}_best"], taken)[0],
        members=members.values(),
        per=[members[key] for key in winners.per],
        arguments="".join(f"{members[key]['type']} {members[key]['name']}, " for key in winners.per),
        rows=rows,
    )
