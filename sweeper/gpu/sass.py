"""What the compiler made of each kernel, counted from `cuobjdump -sass`. These are counts in the code, not in a run."""

import re
from collections import Counter

from sweeper.model import digest

_KINDS = {
    "sass_fp32": r"F(ADD|MUL|FMA)(32I)?\b|MUFU(?!\.(RCP|RSQ)64H)",
    "sass_fp64": r"D(ADD|MUL|FMA|SETP|MNMX)\b",
    "sass_conversions": r"F2F\S*\.(F64\.F32|F32\.F64)",
    "sass_tensor": r"[HIDBQO]G?MMA|UTC\w*MMA",
    "sass_global": r"LDG|STG|ATOMG|RED\b|REDG",
    "sass_shared": r"LDS|STS|ATOMS",
    "sass_local": r"(LDL|STL)\b",
}
METRICS = ("sass_instructions", *_KINDS, "sass_load_bytes", "code")
_LOAD_BITS = re.compile(r"\.[US]?(8|16|64|128|256)\b")
_PART = re.compile(
    r"code for (sm_\w+)|Function : (\S+)|/\*[0-9a-f]{4,}\*/\s+(\{ *)?(?:@!?\w+ +)?([A-Z][\w.]*)([^;\n]*);"
)

Counts = dict[str, float | str]


def counts_in(listing: str) -> dict[tuple[str, str], Counts]:
    """By mangled name and architecture."""
    arch, code, current = "", dict[tuple[str, str], list[tuple[str, str]]](), list[tuple[str, str]]()
    for match in _PART.finditer(listing):
        if match[1]:
            arch = match[1]
        elif match[2]:
            current = code[match[2], arch] = []
        elif match[4] != "NOP":
            current.append((match[4], match[5]))
    return {kernel: _counts(instructions) for kernel, instructions in code.items()}


def _counts(instructions: list[tuple[str, str]]) -> Counts:
    operations = Counter(operation for operation, _ in instructions)
    found: Counts = {"sass_instructions": len(instructions), "code": digest(*map("".join, instructions), length=8)}
    for kind, pattern in _KINDS.items():
        found[kind] = sum(count for operation, count in operations.items() if re.match(pattern, operation))
    loads = [operation for operation in operations.elements() if re.match(r"LDG(STS)?\b", operation)]
    if loads:
        found["sass_load_bytes"] = (
            sum(int(m[1]) if (m := _LOAD_BITS.search(each)) else 32 for each in loads) / 8 / len(loads)
        )
    return found
