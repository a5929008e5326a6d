"""This module counts each kernel's instructions in `cuobjdump -sass`: those in its code, and not those executed."""

import re
from collections import Counter
from collections.abc import Iterable

from sweeper.hashing import digest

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
METRICS = ("sass_instructions", *_KINDS, "sass_self_moves", "sass_load_bytes", "code")
SIGNS_OF_DEBUG_BUILD = ("sass_instructions", "sass_self_moves")
_SAME_REGISTER_TWICE = re.compile(r"\s*(R[0-9]+), \1\s*")
_LOAD_BITS = re.compile(r"\.[US]?(8|16|64|128|256)\b")
_PLAIN_LOAD_BITS = 32  # of a load that has no modifier for its width
_CODE_DIGEST_CHARACTERS = 8
_INSTRUCTION = r"\s*(\{ *)?(?:@!?\w+ +)?(?P<operation>[A-Z][\w.]*)(?P<operands>[^;\n]*)"
_PART = re.compile(
    r"arch = (?P<heading>sm_\w+)|code for (?P<arch>sm_\w+)|Function : (?P<kernel>\S+)"
    rf"|/\*[0-9a-f]{{4,}}\*/{_INSTRUCTION};"
)

Counts = dict[str, float | str]
_Instruction = tuple[str, str]  # its operation, with any modifiers, and its operands


def counts_in(listing: str) -> dict[tuple[str, str], Counts]:
    """Return each kernel's counts, by its mangled name and its architecture."""
    heading = ""
    arch = ""
    code: dict[tuple[str, str], list[_Instruction]] = {}
    current: list[_Instruction] = []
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


def signs_of_debug_build(lines: Iterable[str]) -> Counts:
    """Return the counts that tell whether a kernel was optimised, given its instructions. With none, there are none."""
    matches = filter(None, (re.match(_INSTRUCTION, line) for line in lines))
    instructions = [(match["operation"], match["operands"]) for match in matches if match["operation"] != "NOP"]
    if not instructions:
        return {}
    counts = _counts(instructions)
    return {name: counts[name] for name in SIGNS_OF_DEBUG_BUILD}


def _counts(instructions: list[_Instruction]) -> Counts:
    """Return one kernel's metrics. `code` is a digest, which is equal for points that compile to the same code."""
    counts: Counts = {
        "sass_instructions": len(instructions),
        "sass_self_moves": sum(map(_is_self_move, instructions)),
        "code": digest(*map("".join, instructions), length=_CODE_DIGEST_CHARACTERS),
    }
    operations = Counter(operation for operation, _ in instructions)
    for kind, pattern in _KINDS.items():
        counts[kind] = sum(count for operation, count in operations.items() if re.match(rf"({pattern})\b", operation))

    global_loads = [operation for operation in operations.elements() if re.match(r"LDG(STS)?\b", operation)]
    if global_loads:
        counts["sass_load_bytes"] = sum(map(_bits_loaded, global_loads)) / 8 / len(global_loads)
    return counts


def _is_self_move(instruction: _Instruction) -> bool:
    """Return whether an instruction copies a register to itself. ptxas leaves those in only if it does not optimise."""
    operation, operands = instruction
    return operation == "MOV" and bool(_SAME_REGISTER_TWICE.fullmatch(operands))


def _bits_loaded(operation: str) -> int:
    width = _LOAD_BITS.search(operation)
    return int(width[1]) if width else _PLAIN_LOAD_BITS
