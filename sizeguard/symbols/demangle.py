"""Itanium, MSVC and Rust names as their authors wrote them."""

import re

import pycxxfilt

from sizeguard.symbols.expansion import LONGEST_EXPANSION, demangle_apart, may_explode
from sizeguard.system.patterns import lazy_pattern

LONGEST_DEMANGLED = 16_384

# Compilers copy, split and number functions; each piece is still the same function.
# With no bound on their number, the search would take quadratic time.
_CLONE_SUFFIXES = lazy_pattern(
    r"(?:\.(?:isra|constprop|part|cold|llvm|lto_priv|localalias|__uniq|specialized|clone|\d+)){1,32}$"
)
# Symbols that only a counter or a hash tells apart.
_NUMBERED = lazy_pattern(
    r"(GCC_except_table|OUTLINED_FUNCTION|anon(?=\.)|\.L|l_(?=anon\.|\.str)).*"
)
_LEGACY_RUST = lazy_pattern(r"_ZN(.+)(17h[0-9a-f]{16})E(?:\.|$)")
_SCOPE_AS_TYPE = lazy_pattern(r"sr(?=[NST])")
_ALIGNOF, _ALIGNOF_END = "(alignof (", lazy_pattern(r"\)\)\.(?!\.)")
_DEMANGLED = lazy_pattern(r"(?![-+]\[|go[:.]|type[:.])(?:`|.*::|[\w~]+[(<[ ])")
_LENGTH = lazy_pattern(r"\d{1,5}")
_RUST_ESCAPE = lazy_pattern(r"\$(SP|BP|RF|LT|GT|LP|RP|C|u[0-9a-f]{2,4})\$")
_RUST_ESCAPES = dict(zip(("SP", "BP", "RF", "LT", "GT", "LP", "RP", "C"), "@*&<>(),", strict=True))


def demangle(mangled: str) -> str:
    """Return the readable name, without clone suffixes and Rust hashes, which change by the build.

    A name that is not mangled, or not validly, comes back as it is. So does one that is too long.
    """
    name = _CLONE_SUFFIXES.sub("", mangled) or mangled if "." in mangled else mangled
    name = name.removesuffix("$tlv$init")
    # The library would read the C symbol `f` as the type `float`.
    if not name.startswith(("_Z", "_R", "?", "___Z")) or len(name) > LONGEST_DEMANGLED:
        return numbered[1] if (numbered := _NUMBERED.match(name)) else name
    if "17h" in name and (rust := _legacy_rust(name)):
        return rust
    if name.startswith("_ZGTt") and not name.startswith("GTt", 5):
        return "transaction clone for " + demangle("_Z" + name[5:])
    return _by_llvm(name) or _with_scopes_as_types(name) or name


def _by_llvm(name: str) -> str | None:
    if may_explode(name):
        return demangle_apart(name)
    try:
        readable = pycxxfilt.demangle(name)
    except ValueError:
        return None
    return readable if readable and len(readable) <= LONGEST_EXPANSION else None


def _with_scopes_as_types(name: str) -> str | None:
    """GCC and nvcc can spell the `T` of `T::member` as a type, which LLVM does not expect.

    It does take a type in `alignof(T).member`, so the name is demangled as that and then mended.
    """
    respelled, count = _SCOPE_AS_TYPE.subn("dtat", name)
    if not count or not (readable := _by_llvm(respelled)):
        return None
    readable, count = _ALIGNOF_END.subn("::", readable)
    return readable.replace(_ALIGNOF, "") if readable.count(_ALIGNOF) == count else None


def is_demangled(name: str) -> bool:
    """True for a C++ name as a linker map or PDB has it, and false for C, Go and Objective-C."""
    return not name.isidentifier() and bool(_DEMANGLED.match(name))


def is_rust(mangled: str) -> bool:
    return mangled.startswith("_R") or ("17h" in mangled and bool(_LEGACY_RUST.match(mangled)))


def rust_hash(mangled: str) -> str:
    """What tells the instances of a generic apart in a legacy Rust name; "" for any other."""
    match = "17h" in mangled and _LEGACY_RUST.match(mangled)
    return match[2] if match else ""


def _legacy_rust(name: str) -> str | None:
    match = _LEGACY_RUST.match(name)
    if not match:
        return None
    path, position, components = match[1], 0, []
    while position < len(path):
        length = _LENGTH.match(path, position)
        if not length:
            return None
        position = length.end() + int(length[0])
        component = path[length.end() : position]
        components.append(component[1:] if component.startswith("_$") else component)
    return _RUST_ESCAPE.sub(_unescape, "::".join(components).replace("..", "::"))


def _unescape(match: re.Match[str]) -> str:
    if match[1] in _RUST_ESCAPES:
        return _RUST_ESCAPES[match[1]]
    character = chr(int(match[1][1:], 16))
    return character if character.isprintable() else match[0]
