"""Match symbols against patterns that are written in any of a symbol's spellings."""

import re
from collections.abc import Sequence

from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.qualified import qualified_name
from sizeguard.system.globs import Matcher, text_matcher

_BRACKETED = re.compile(r"<[^<>]*>|\([^()]*\)")


def symbol_matcher(patterns: Sequence[str]) -> Matcher:
    """Match mangled names.

    A pattern sees the return type only if it spells one out. Otherwise `std::*` would catch
    `std::string mine::name<int>()`, which is not in `std`.
    """
    detailed = [pattern for pattern in patterns if any(mark in pattern for mark in "(< ")]
    by_name = text_matcher(patterns)
    by_signature = text_matcher([*detailed, *(f"{pattern}(*" for pattern in detailed)])
    by_whole = text_matcher(pattern for pattern in detailed if " " in unbracketed(pattern))

    def matches(mangled: str) -> bool:
        if by_name(mangled):
            return True
        name = qualified_name(mangled)
        if by_name(name):
            return True
        if not detailed:
            return False
        whole = demangle(mangled)
        return by_whole(whole) or by_signature(_from_name_on(whole, name))

    return matches


def _from_name_on(demangled: str, name: str) -> str:
    """Drop the return type, the calling convention, or a prefix such as "vtable for"."""
    scope = name.partition("::")[0]
    start = found = 0
    while (found := demangled.find(scope, found + 1)) > 0:
        before = unbracketed(demangled[:found])
        within_name = "<" in before or "(" in before or "::operator" in before
        if demangled[found - 1] in " *&" and not within_name:
            start = found
    return demangled[start:]


def unbracketed(text: str, innermost: re.Pattern[str] = _BRACKETED) -> str:
    removed = 1
    while removed:
        text, removed = innermost.subn("", text)
    return text
