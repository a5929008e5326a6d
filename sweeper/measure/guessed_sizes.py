"""This module notices a point whose size is not the multiple of 16 that its kernel's signature stands for."""

from sweeper.config.template import Values
from sweeper.process.compiling.protocol import MULTIPLE, Guesses


def doubt_about_sizes(values: Values, guesses: Guesses) -> str | None:
    """Return why a point's launch may get another kernel than the static function has compiled, if it may."""
    if not guesses.arguments:
        return None
    for name, value in values.items():
        if isinstance(value, int) and value % MULTIPLE and _may_be_passed(name, value, guesses):
            return (
                f"If a launch passes {name}, give its value in the signature: it is not always a multiple of "
                f'{MULTIPLE}, as {", ".join(guesses.arguments)} were taken to be. If none does, mark those "i32:16".'
            )
    return None


def _may_be_passed(name: str, value: int, guesses: Guesses) -> bool:
    """Return whether a value may be one of the guessed arguments. A small one is more likely a number of stages."""
    if name.casefold() in map(str.casefold, guesses.arguments):
        return True
    return value > MULTIPLE and value not in guesses.given
