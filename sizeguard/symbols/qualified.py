"""Who owns a symbol: its qualified name, without return type, arguments or parameters.

Lambdas, local statics, thunks, vtables, type info and guard variables go with the function or class
that they belong to.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from sizeguard.symbols.demangle import demangle, is_demangled, is_rust, rust_hash
from sizeguard.system.patterns import lazy_pattern

ANONYMOUS = "(anonymous namespace)"
# An Itanium name up to its scopes: a vtable, guard, thunk or local name has a prefix.
NAME_START = r"_Z(?:T[VISTHW]|G[VR]|Th\d*n?\d+_)?Z*"
# A length and that many characters. Spelling out each length lets a regular expression do this,
# ten times quicker than a loop.
_LENGTHS = (
    f"{tens}(?:\\D.{{{tens - 1}}}|" + "|".join(f"{n}.{{{tens}{n}}}" for n in range(10)) + ")"
    for tens in range(1, 10)
)
IDENTIFIER = f"L?(?:{'|'.join(_LENGTHS)})"

# Stand-ins that no symbol holds, for text whose brackets and spaces would mislead the splitter.
_ARGUMENTS, _ANONYMOUS, _LESS, _GREATER = "\1", "\2", "\3", "\4"
_MASK = str.maketrans("<>", _LESS + _GREATER)
_UNMASK = str.maketrans({_ARGUMENTS: "<>", _ANONYMOUS: ANONYMOUS, _LESS: "<", _GREATER: ">"})

_OF_TYPE = ("vtable for ", "VTT for ", "typeinfo for ", "typeinfo name for ")
_SPECIAL = lazy_pattern(
    r"(?:(?:construction vtable|guard variable|reference temporary(?: #\d+)?|transaction clone"
    r"|thread-local \w+ routine) for |(?:non-virtual|virtual|covariant return) thunk to "
    r"|invocation function for block in )+"
)
_NOT_BRACKETS = lazy_pattern(r"operator(?:<=>|<<=|>>=|<<(?=[(<])|>>|->\*?|[<>]=?)| [<>]{1,2}=? |->")
_OPERATOR = lazy_pattern(r"(?<!\w)operator(?!\w)")
_PARAMETERS = lazy_pattern(r"(?<=[^ (])\(")
_NAME_END = lazy_pattern(r"[^ *&(`']+(?:'[^ ]*)?$")
_MSVC_SPECIAL = lazy_pattern(r"(?:::|(?<=[\w\x01]))`.*| [*& ]*`RTTI.*")
_MSVC_INITIALIZER = lazy_pattern(r"`dynamic \w+(?: destructor)? for [`'](.*)''")
_UNNAMED = lazy_pattern(r"::(?:'lambda|'unnamed|\$_\d|\{|\x01).*")
# wasm-ld demangles Rust's names too. In C++ only MSVC's lambdas and unnamed types start with "<".
_RUST_PATH = lazy_pattern(r"(?:^|::)<(?!lambda_|unnamed-)")
_PDB_SPELLING = lazy_pattern(r"`|^<lambda|\$\d")
_PDB_INITIALIZER = lazy_pattern(r"([^`]*)`dynamic [a-z ]+ for '(.*)''$")
_PDB_LOCAL = lazy_pattern(r"`+([^']+)'")  # the function that holds a static or a handler
_PDB_RUST_CLOSURE = lazy_pattern(r"::(?:closure|async_fn|async_block)\$\d[\w:$]*$")
_ABI_TAG = lazy_pattern(r"\[abi:\w+\]")
_START = lazy_pattern(f"{NAME_START}(N[rVKRO]*)?(St)?")
_LENGTH = re.compile(r"L?(\d{1,4})").match
_MARKED_LENGTH = re.compile(r"[BFL]?(\d{1,4})").match  # also of an ABI tag, or a friend
_MAYBE_END = lazy_pattern(r"E(?=[BFL]?\d)")
# A number of five digits is a date or a packed version. A shorter one is usually part of the name,
# as in `sha_256` or `utf_16`, unless a `v` or a second number marks it, or the library is ICU.
_VERSION = lazy_pattern(
    r"(?<=[A-Za-z])_(?:v?\d{5,}|v\d+_\d+|\d{1,2}_\d{1,2}(?=_|$))(?:_\w*)?$|(?<=^icu)_\d\d$"
)


class Owner(NamedTuple):
    path: tuple[str, ...]  # ("std", "vector<>", "clear")
    arguments: str = ""  # of the first template in the path, which tell its instances apart
    is_type: bool = False  # the path names a class, as for a vtable


def qualified_name(mangled: str) -> str:
    path, following = leading_identifiers(mangled)
    # A name without templates, operators or hashes is spelled out already.
    if following == "E" and len(path) > 1 and not is_rust(mangled) and "_GLOBAL__N" not in mangled:
        return "::".join(path)
    return "::".join(owner_of(mangled).path).replace("<>", "")


def possible_identifiers(mangled: str) -> str:
    """A text with every identifier of the qualified name, and few of a template's arguments.

    After a template, the name goes on behind the "E" that ends its arguments. It takes demangling
    to tell which that is, so each counts.
    """
    path, following = leading_identifiers(mangled)
    if following not in ("I", "E") or not path or "cv" in mangled:  # a conversion names any type
        return mangled
    for end in _MAYBE_END.finditer(mangled):
        position = end.end()
        while length := _MARKED_LENGTH(mangled, position):
            position = length.end() + int(length[1])
        path.append(mangled[end.end() : position])
    return " ".join(path)


def family_of(mangled: str) -> tuple[str, str]:
    """Return the outermost template, as `std::vector<>`, and the arguments of this instance.

    What is in no template is a family of its own, together with its overloads.
    """
    owner = owner_of(mangled)
    family, brackets, _ = "::".join(without_versions(owner.path)).partition("<>")
    return family + brackets, owner.arguments or rust_hash(mangled)


def namespace_name(name: str) -> str:
    """Without a version, so that `icu_66` and `icu_73` are one row."""
    return _VERSION.sub("", name) if "_" in name else name


def without_versions(path: tuple[str, ...]) -> tuple[str, ...]:
    """Inner namespaces such as `lts_20240116` are inline, and their users never write them."""
    if len(path) < 2:
        return path
    inner = (name for name in path[1:-1] if namespace_name(name) == name)
    return (namespace_name(path[0]), *inner, path[-1])


def describes_type(mangled: str) -> bool:
    """Whether it is a vtable or type information. This spares the demangling of `owner_of`."""
    return mangled.startswith(("_ZTV", "_ZTI", "_ZTS", "??_7", "??_R"))


def owner_of(mangled: str) -> Owner:
    mangled = mangled.removeprefix("DW.ref.").removeprefix(".refptr.")
    text = demangle(mangled)
    if text[:2] == mangled[:2] and mangled.startswith(text):
        if not is_demangled(text):
            return _undemangled_owner(text)
        if _PDB_SPELLING.search(text):
            return _pdb_owner(text)
    if is_rust(mangled) or (text == mangled and _RUST_PATH.search(text)):
        return _rust_owner(text)
    return _cpp_owner(text, is_msvc=mangled.startswith("?"))


def _pdb_owner(name: str) -> Owner:
    """A PDB has local symbols demangled, in Microsoft's spelling and without parameters."""
    name = name.replace("`anonymous namespace'", _ANONYMOUS)
    if found := _PDB_INITIALIZER.match(name):
        name = found[1] + found[2]
    elif found := _PDB_LOCAL.match(name):
        name = found[1]
    if name.startswith("<"):  # a lambda's class, which older compilers give no scope
        return Owner(("", "operator()"))
    return _cpp_owner(_PDB_RUST_CLOSURE.sub("", name), is_msvc=True)


def _undemangled_owner(name: str) -> Owner:
    """A C name, or one of the few from GCC that LLVM's demangler rejects."""
    path, following = leading_identifiers(name)
    if not path:
        return Owner((name,))
    path = [ANONYMOUS if scope.startswith("_GLOBAL__N") else scope for scope in path]
    if following == "I":
        return Owner((*path[:-1], path[-1] + "<>"), name)
    return Owner((*path, "?") if len(path) == 1 and following != "E" else tuple(path))


@cache
def _balanced(opening: str, closing: str, prefix: str = "") -> re.Pattern[str]:
    return re.compile(f"({prefix}{_bracketed(opening, closing)})")


def _bracketed(opening: str, closing: str) -> str:
    """Match a bracket and its partner. Nesting the pattern keeps the scan in C."""
    plain = f"[^{opening}{closing}]++"
    pattern = f"[{opening}]{plain}[{closing}]"
    for _ in range(40):
        pattern = f"\\{opening}(?:{plain}|{pattern})*+\\{closing}"
    return pattern


def _collapse(text: str) -> tuple[str, list[str]]:
    """Replace each outermost `<...>` with one character, and return them too."""
    if "<" not in text:
        return text, []
    if "operator" in text or "->" in text or "< " in text or " >" in text or " <=" in text:
        text = _NOT_BRACKETS.sub(lambda match: match[0].translate(_MASK), text)
    arguments: list[str] = []
    while len(pieces := _balanced("<", ">").split(text)) > 1:  # once, unless nested very deeply
        text, arguments = _ARGUMENTS.join(pieces[::2]), pieces[1::2]
    return text, arguments


def _cpp_owner(text: str, is_msvc: bool) -> Owner:
    is_type = text.startswith(_OF_TYPE)
    if is_type:
        text = text.partition(" for ")[2]
    elif special := _SPECIAL.match(text):
        is_type = text.startswith("construction")
        text = text[special.end() :].rpartition("-in-")[2]
    text = text.replace(ANONYMOUS, _ANONYMOUS)
    if is_msvc:
        text = text.replace("`anonymous namespace'", _ANONYMOUS)
        if initializer := _MSVC_INITIALIZER.search(text):
            text = initializer[1]
    text, arguments = _collapse(text)
    if "[abi:" in text:
        text = _ABI_TAG.sub("", text)
    if "decltype" in text:
        text = _balanced("(", ")", "decltype ?").sub(lambda m: _ARGUMENTS * m[0].count("\1"), text)
    while not is_type and (skipped := _local_return_type(text, is_msvc)):
        text, arguments = text[skipped:], arguments[text.count(_ARGUMENTS, 0, skipped) :]

    parameters = _PARAMETERS.search(text)
    head = text[: parameters.start()] if parameters else text
    if is_msvc and (special := _MSVC_SPECIAL.search(head)):
        head, is_type = head[: special.start()], not special[0].startswith("`")
    elif is_type and (not parameters or " (" in head):
        head = head.partition(" ")[0]  # of `A const*` or `A (*)(int)`

    operator = ""
    if "operator" in head and (found := _OPERATOR.search(head)):
        operator = head[found.start() :]
        if operator == "operator":
            operator = "operator()" + _ARGUMENTS * text.startswith("()" + _ARGUMENTS, len(head))
        head = head[: found.start()] + "_"
    name = _NAME_END.search(head := head.rstrip("*&)"))
    if not name:
        return Owner((text.translate(_UNMASK),))
    scoped = _UNNAMED.sub("", name[0])
    path = scoped.split("::")
    if operator and scoped == name[0]:
        path[-1] = operator
    return _owner(path, arguments[head.count(_ARGUMENTS, 0, name.start()) :], is_type)


def _local_return_type(text: str, is_msvc: bool) -> int:
    """The length of `f()::Local ` in `f()::Local g<>()`, which is no part of `f`; or 0."""
    if is_msvc:
        found = "`" in text and _msvc_local_type().match(text)
        return found.end() if found and _ARGUMENTS in text[found.end() :] else 0
    template = text.rfind(_ARGUMENTS + "(")  # only a template's name has its return type
    if template < 0 or not (parameters := _PARAMETERS.search(text, 0, template)):
        return 0
    found = _local_type().match(text, parameters.start(), template)
    return found.end() if found and not found[0].endswith("::operator ") else 0


@cache
def _local_type() -> re.Pattern[str]:
    """Match from a function's parameters to the space after the name of a type inside it."""
    parameters = _bracketed("(", ")") + "(?:(?: const| volatile| &&?)+(?=::))?"
    return re.compile(f"(?:{parameters})++::(?:{parameters}|[^ ()])++ ")


@cache
def _msvc_local_type() -> re.Pattern[str]:
    function = _bracketed("`", "'")
    return re.compile(f"[^(`]*\\b(?:struct|class|union|enum) (?=`)(?:{function}|[^ `])++ ")


def _rust_owner(text: str) -> Owner:
    """A trait's method goes with the type that implements it, or the trait if that is built in.

    Only the standard library can give a built-in type methods of its own.
    """
    text, arguments = _collapse(text.replace("::<", "<"))
    if text.startswith(_ARGUMENTS) and arguments:
        outer = arguments.pop(0)
        inner, inner_arguments = _collapse(outer[1:-1])
        paths = re.findall(r"\w+(?:::\w+)+\x01?", inner)
        text = (paths[0] if paths else f"core::{inner.translate(_UNMASK)}") + text[1:]
        if paths and _ARGUMENTS in paths[0]:
            arguments = [outer, *arguments] if inner_arguments else arguments
    return _owner(_UNNAMED.sub("", text).split("::"), arguments, is_type=False)


def _owner(path: list[str], arguments: list[str], is_type: bool) -> Owner:
    templated = arguments and any(_ARGUMENTS in component for component in path)
    readable = [part if part.isprintable() else part.translate(_UNMASK) for part in path]
    return Owner(tuple(readable), arguments[0] if templated else "", is_type)


def leading_identifiers(mangled: str) -> tuple[list[str], str]:
    """Return them and the letter that follows: "E" ends the name, "I" opens template arguments."""
    start = _START.match(mangled)
    if not start:
        return [], ""
    path, position = ["std"] if start[2] else [], start.end()
    while length := _LENGTH(mangled, position):
        position = length.end() + int(length[1])
        path.append(mangled[length.end() : position])
        if not start[1]:  # not nested: parameters come next
            break
    return path, mangled[position : position + 1]


@cache
def head_matcher() -> Callable[[str], re.Match[str] | None]:
    """Match a function's scope, its last identifier, and the "E" or "I" that follows."""
    return re.compile(f"_Z(?:N[rVKRO]*)?(({IDENTIFIER})++)(?:B5cxx11)?([EI])").match
