"""This module says what a parameter may be called."""


def is_parameter_name(name: str) -> bool:
    return name.isidentifier()
