"""The names of one symbol table, parsed once however many queries ask, and their namespaces."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from typing import Any, TypeVar

from sizeguard.snapshot.model import Symbols
from sizeguard.symbols.buckets import OTHER, BucketRules, bucket_rows
from sizeguard.symbols.demangle import demangle, is_demangled, is_rust
from sizeguard.symbols.libraries import NO_OWNERS, Owners
from sizeguard.symbols.qualified import (
    NAME_START,
    family_of,
    head_matcher,
    namespace_name,
    owner_of,
)
from sizeguard.system.patterns import lazy_pattern

Result = TypeVar("Result")
# The usual Itanium name spells its namespace right at the start, so it need not be demangled.
_ITANIUM_START = lazy_pattern(rf"{NAME_START}(?:(?:N[rVKRO]*)?(S[tsabiod])|N[rVKRO]*(\d{{1,3}}))")
_START_LENGTH = 20
_DECORATED = ("_Z", "_R", "?", "___Z", "DW.ref.", ".refptr.")
_GENERATED = ("GCC_except_table", "OUTLINED_FUNCTION", "anon", ".L", "l_", "CSWTCH")
_NOT_PLAIN = (*_DECORATED, *_GENERATED)
_C_PREFIX = lazy_pattern(r"[A-Z]?[a-z][a-z0-9]*|[A-Z][A-Z0-9]*?(?=[A-Z][a-z]{2})|[^\W_]+")
_GO_PACKAGE = lazy_pattern(r"[\w.-]+(?:/[\w.-]+)*/[\w%-]+(?=\.)")
_CRATE = lazy_pattern(r"(?<![\w:])(\w+)::")
STANDARD_LIBRARY = "std"
RUNTIMES = (STANDARD_LIBRARY, "core", "alloc", "__gnu_cxx", "__cxxabiv1", "hashbrown")
# Parts of a standard library that weigh a great deal, under names that their users never wrote.
_FEATURES = lazy_pattern(r"regex|filesystem|__format(?!t)|std::format$|^std::backtrace$")
_GO_HELPERS = lazy_pattern(
    r"^(?:type[:.]\.?(?:eq\.|hash\.)?|go:(?:itab\.)?|go\.itab\.)(?:\[\d*\]|\*)*"
)


class Names:
    """Each column is worked out on first use, and has an entry for each symbol."""

    def __init__(self, mangled: list[str]) -> None:
        self.mangled = mangled
        self._buckets: tuple[BucketRules, dict[str, list[int]]] | None = None
        self._results: dict[tuple[object, ...], Any] = {}

    def once(self, work: Callable[..., Result], *arguments: object) -> Result:
        """`work(self, *arguments)`, for a function of a module."""
        if (key := (work, *arguments)) not in self._results:
            self._results[key] = work(self, *arguments)
        result: Result = self._results[key]
        return result

    def known(self) -> dict[str, Any]:
        """All that has been worked out, for another process to `learn`."""
        return {key: value for key, value in vars(self).items() if key not in ("mangled", "heads")}

    def learn(self, known: dict[str, Any]) -> None:
        vars(self).update(known)

    @cached_property
    def demangled(self) -> list[str]:
        return list(map(demangle, self.mangled))

    @cached_property
    def namespaces(self) -> list[str]:
        return namespaces_in(self.mangled)

    @cached_property
    def heads(self) -> list[str]:
        """Each plain Itanium name up to the end of its identifiers, and any other as it is.

        Many names share a head, so what depends on that alone is worked out once for them.
        """
        match, known = head_matcher(), dict[str, str]().setdefault
        return [
            known(head := found[0], head)
            if (found := match(name)) and name.isascii() and "$" not in name and "17h" not in name
            else name
            for name in self.mangled
        ]

    @cached_property
    def families(self) -> list[tuple[str, str]]:
        return list(map(family_of, self.mangled))

    def buckets(self, rules: BucketRules) -> dict[str, list[int]]:
        """The rows in each bucket."""
        last = self._buckets  # read once: another thread may ask with other rules
        if last is None or list(last[0].items()) != list(rules.items()):
            last = self._buckets = dict(rules), bucket_rows(self.mangled, rules)
        return last[1]


def names_of(symbols: Symbols, parsed: Names | None = None) -> Names:
    """The result lives as long as `symbols` does, and is neither stored nor compared with it.

    `parsed` holds the same names, if work on them began before `symbols` was made.
    """
    names: Names = vars(symbols).setdefault("names", parsed or Names(symbols.name))
    return names


def bucket_members(symbols: Symbols, rules: BucketRules) -> dict[str, list[int]]:
    """The rows in each bucket, and under OTHER those that are in none."""
    found = names_of(symbols).buckets(rules) if rules else {}
    matched = set[int]().union(*found.values())
    return found | {OTHER: [row for row in range(len(symbols.name)) if row not in matched]}


def namespaces_in(table: Collection[str]) -> list[str]:
    """For all the names of a binary, which together show its libraries."""
    return namespaces_of(table, Owners.of_table(table))


def namespaces_of(names: Iterable[str], owners: Owners = NO_OWNERS) -> list[str]:
    by_start: dict[str, str] = {}
    known = by_start.get
    return [known(name[:_START_LENGTH]) or _learn(name, by_start, owners) for name in names]


def namespace_of(mangled: str, owners: Owners = NO_OWNERS) -> str:
    """The library, or else the top-level C++ namespace, Rust crate or C prefix."""
    owner = owner_of(mangled)
    first = owner.path[0].removesuffix("<>")
    if len(owner.path) > 1 or owner.is_type:
        return owners.of_scope(scope := namespace_name(first)) or scope or "(lambdas)"
    return owners.of_identifier(first) or _c_prefix(first)


def _learn(name: str, by_start: dict[str, str], owners: Owners) -> str:
    if not name.startswith("_Z") and is_demangled(name):
        return namespace_of(name, owners)
    if name[:1].isalpha() and "/" not in name and not name.startswith(_NOT_PLAIN):
        library = owners.of_identifier(name.partition(".")[0])  # a plain C name, less `.cold`
        return library or (word[0] if (word := _C_PREFIX.match(name)) else name)
    if match := _ITANIUM_START.match(name):
        end = match.end() + int(match[2] or 0)
        namespace = "std" if match[1] else namespace_name(name[match.end() : end])
        if namespace and not namespace.startswith(("_GLOBAL__N", "_$", "$")):
            namespace = owners.of_scope(namespace) or namespace
            if end <= _START_LENGTH:
                by_start[name[:_START_LENGTH]] = namespace
            return namespace
    elif not name.startswith(_DECORATED):
        return owners.of_identifier(plain := demangle(name)) or _c_prefix(plain)
    return namespace_of(name, owners)


def _c_prefix(name: str) -> str:
    if name.startswith(("_GLOBAL__sub_", "__static_initialization", "__cxx_global_", "__wasm_")):
        return "(static initializers)"
    if name in _GENERATED:
        return "(compiler-generated)"
    match = ("/" in name and _GO_PACKAGE.match(name)) or _C_PREFIX.search(name)
    return match[0] if match else name or "(no name)"


def feature_of(name: str) -> str | None:
    """As `std::regex`, for a name from the standard library in any spelling."""
    # Searching for plain words is several times quicker, and most names have none.
    is_likely = "regex" in name or "filesystem" in name or "format" in name or "backtrace" in name
    found = is_likely and _FEATURES.search(name)
    return f"std::{found[0].rpartition(':')[2].lstrip('_')}" if found else None


def crate_of(mangled: str, namespace: str) -> str:
    """The first that a Rust name spells, or `core` for `<u64>::pow`. Empty for another language."""
    if not is_rust(mangled):
        return ""
    if not mangled.startswith("_R") and "$LT$" not in mangled:
        return namespace
    found = _CRATE.search(text := demangle(mangled))
    return namespace if text == mangled else found[1] if found else "core"


def go_package(name: str) -> str:
    """The import path. Go writes a dot in its last part as `%2e`, so the first dot ends it."""
    path = _GO_HELPERS.sub("", name).partition("[")[0].partition("(")[0].partition(" ")[0]
    folders, slash, last = path.rpartition("/")
    package, dot, _ = last.partition(".")
    if not dot or not package or (package == "go" and not slash):  # such as `go.buildid`
        return "runtime"
    return folders + slash + package.replace("%2e", ".")
