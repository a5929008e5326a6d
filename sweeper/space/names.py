"""This module says what a parameter may be called. A name may have dots, as the keys of a Hydra program do."""

# These are regular expressions. After a dot, a part may start with a digit, as the index in layers.0.size does.
NAME = r"[^\W\d]\w*(?:\.\w+)*"
DOTTED_NAME = r"[^\W\d]\w*(?:\.\w+)+"

SPELLING_ADVICE = "Use letters, digits and _, with single dots between its parts if it has several."


def is_parameter_name(name: str) -> bool:
    first_part, *later_parts = name.split(".")
    return first_part.isidentifier() and all(part and f"_{part}".isidentifier() for part in later_parts)
