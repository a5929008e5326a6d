"""This module decides which kernels the key `kernels` chooses, in the same way for every profiler and the static pass.

Each tool has its own spelling of a demangled name, so none of them is given a pattern for full names. Every pass
collects mangled names, and the pattern is held against sweeper's spelling of those.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from sweeper.profilers.vocabulary.kernel_names import bare_name
from sweeper.text.display import listed

_NAMES_IN_MESSAGE = 5  # by judgement, enough to show how the names are spelt

# A demangler writes these for the codes of the Itanium ABI. It copies every other word from the mangled name.
_WORDS_OF_DEMANGLER = """
    void bool wchar_t char_traits unsigned short long __int __float double decimal half _Float _BitInt __bf bfloat
    _Accum _Fract _Sat complex imaginary vector pixel auto decltype nullptr_t const_cast volatile restrict
    std allocator basic_string basic_istream basic_ostream basic_iostream anonymous namespace lambda unnamed abi
    operator new delete co_await true false sizeof alignof typeid noexcept throw static_cast dynamic_cast
    reinterpret_cast typename template requires struct union enum literal block enable_if this friend TT N inf nan
"""
_LETTERS_OF_NUMBER = re.compile(r"[a-fpxulL]+")  # as in 256ul and 0x1.cap+3f
_BEYOND_PLAIN_TEXT = re.compile(r"\(\?[aiLmsux#-]|\\[xuUN0-9]")  # flags, comments, and escapes of several characters
_ESCAPE_OR_SET = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)
_INNERMOST_GROUP = re.compile(r"\([^()]*\)")
_REPEATED = re.compile(r"\w?(?:[*+?]|\{[0-9,]*\})")


@dataclass(frozen=True)
class KernelChoice:
    """A choice is the key `kernels` with its placeholders filled."""

    pattern: str
    is_full: bool = False  # the pattern is searched for in the whole name. If not, it must match all of the bare name

    def takes(self, name: str) -> bool:
        """Return whether the kernel with this demangled name is chosen."""
        if self.is_full:
            return bool(re.search(self.pattern, name))
        return bool(re.fullmatch(self.pattern, bare_name(name)))

    def listed(self, names: Iterable[str]) -> str:
        """Return some kernels' names for a message, in the form that the pattern is held against."""
        forms = set(names) if self.is_full else set(map(bare_name, names))
        return listed(sorted(forms), _NAMES_IN_MESSAGE)

    def as_written(self) -> str | dict[str, str]:
        """Return the choice as a campaign has it."""
        return {"full": self.pattern} if self.is_full else self.pattern


def words_in_mangled_names(full_pattern: str) -> str | None:
    """Return a pattern such as `add|scale` that is found in the mangled name of every kernel that a full one chooses.

    With it, a profiler can skip most other kernels. Return None if no word is sure to be there.
    """
    if _BEYOND_PLAIN_TEXT.search(full_pattern):
        return None
    text = _ESCAPE_OR_SET.sub(" ", full_pattern)
    while _INNERMOST_GROUP.search(text):
        text = _INNERMOST_GROUP.sub(" ", text)
    text = _REPEATED.sub(" ", text)

    sure_words = []
    for alternative in text.split("|"):
        words = [word for word in re.findall(r"\w+", alternative, re.ASCII) if _is_from_source(word)]
        if not words:
            return None
        sure_words.append(max(words, key=len))
    return "|".join(sure_words)


def _is_from_source(word: str) -> bool:
    """Return whether some letters and digits can only be part of an identifier, which mangling leaves as it is."""
    pieces = re.findall(r"[A-Za-z_]+", word)
    return any(piece not in _WORDS_OF_DEMANGLER and not _LETTERS_OF_NUMBER.fullmatch(piece) for piece in pieces)
