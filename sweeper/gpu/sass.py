"""What the compiler made of each kernel, counted from `cuobjdump -sass`. These are counts in the code, not in a run."""

import re
from collections import Counter

from sweeper.model import digest

# Each pattern is of a whole opcode, and perhaps its modifiers. A leading U means once for a whole warp.
_KINDS = {
    # A 2 marks an instruction on two packed floats, and an H one that widens a half first.
    "sass_fp32": r"U?F(ADD|MUL|FMA)(32I|2)?|U?FH(ADD|FMA)|MUFU(?!\S*(64H|F16))",
    "sass_fp64": r"D(ADD|MUL|FMA|SETP?|MNMX)",
    "sass_conversions": r"F2F\S*\.(F64\.F32|F32\.F64)",
    "sass_tensor": r"[HIDBQO]G?MMA|UTC\w*MMA",
    "sass_global": r"LDG(STS|MC)?|STG|ATOMG|REDG?|U(STG|REDG)R|UTMA(LDG|STG|REDG)|UBLK(CP|RED)\S*\.G",
    "sass_shared": r"LDS(M|LK)?|STS(M|C?UL)?|ATOMS|STAS|REDAS",
    "sass_local": r"LDL|STL",
}
METRICS = ("sass_instructions", *_KINDS, "sass_load_bytes", "code")
_LOAD_BITS = re.compile(r"\.[US]?(8|16|64|128|256)\b")
_PART = re.compile(
    r"arch = (?P<heading>sm_\w+)|code for (?P<arch>sm_\w+)|Function : (?P<kernel>\S+)"
    r"|/\*[0-9a-f]{4,}\*/\s+(\{ *)?(?:@!?\w+ +)?(?P<operation>[A-Z][\w.]*)(?P<operands>[^;\n]*);"
)

Counts = dict[str, float | str]


def counts_in(listing: str) -> dict[tuple[str, str], Counts]:
    """Return each kernel's counts, by its mangled name and its architecture."""
    heading = ""
    arch = ""
    code: dict[tuple[str, str], list[tuple[str, str]]] = {}
    current: list[tuple[str, str]] = []
    for match in _PART.finditer(listing):
        if match["heading"]:
            heading = match["heading"]
        elif match["arch"]:  # code for the family sm_100f is called sm_100, and only its heading has the suffix
            arch = heading if heading == f"{match['arch']}f" else match["arch"]
        elif match["kernel"]:
            current = code[match["kernel"], arch] = []
        elif match["operation"] != "NOP":
            current.append((match["operation"], match["operands"]))
    return {kernel: _counts(instructions) for kernel, instructions in code.items()}


def _counts(instructions: list[tuple[str, str]]) -> Counts:
    operations = Counter(operation for operation, _ in instructions)
    found: Counts = {"sass_instructions": len(instructions), "code": digest(*map("".join, instructions), length=8)}
    for kind, pattern in _KINDS.items():
        found[kind] = sum(count for operation, count in operations.items() if re.match(rf"({pattern})\b", operation))
    loads = [operation for operation in operations.elements() if re.match(r"LDG(STS)?\b", operation)]
    if loads:
        found["sass_load_bytes"] = (
            sum(int(m[1]) if (m := _LOAD_BITS.search(each)) else 32 for each in loads) / 8 / len(loads)
        )
    return found
