"""The well-known libraries of libraries.toml, and which C names of a symbol table are theirs."""

import re
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path

from msgspec import Struct

PYTHON_ENTRY = "PyInit_"
CYTHON, SWIG = "Cython", "SWIG"
_CYTHON_PREFIXES = ("__pyx_", "__Pyx_")


class Library(Struct, frozen=True):
    name: str
    checked: str  # the real build that it was held against: deb or wheel, package and version
    fork_of: str = ""  # it has that one's facts too; its own texts and tables tell the two apart
    is_cpp: bool = False
    is_binding: bool = False  # it is compiled into its user's code, and so has no run of its own
    symbols: str = ""  # a binary that defines one of these has the library
    symbol_parts: str = ""  # or one that has this in its name, where the whole name varies
    names: str = ""  # a pattern for the start of its C names, which counts only in such a binary
    namespaces: str = ""
    texts: tuple[str, ...] = ()  # how its messages start
    tables: tuple[str, ...] = ()  # how its constants start: the width of one, a colon, the values
    has_inner_tables: bool = False  # no public function uses one, so their users' callers are its
    paths: str = ""  # a pattern for its source files
    version: str = ""  # a pattern for a text that states the version
    number: str = ""  # a pattern for the bare version, if a function does nothing but return that

    def marks(self) -> list[bytes]:
        """The texts and tables, as a little-endian binary holds them."""
        found = [text.encode() for text in self.texts]
        for table in self.tables:
            width, *values = map(int, table.replace(":", "").split())
            found.append(b"".join(n.to_bytes(width, "little", signed=n < 0) for n in values))
        return found

    def lineage(self) -> list["Library"]:
        return [self, known_libraries()[self.fork_of]] if self.fork_of else [self]


@cache
def known_libraries() -> dict[str, Library]:
    import tomllib

    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    for entry in entries.values():
        entry |= {key: tuple(entry[key]) for key in ("texts", "tables") if key in entry}
    return {name: Library(name, **entry) for name, entry in entries.items()}


def without_originals(names: Collection[str]) -> list[Library]:
    """A fork has the marks of its original, and may have those of a fork that is listed later."""
    families: dict[str, Library] = {}
    for library in known_libraries().values():
        family = library.fork_of or library.name
        if library.name in names and not (family in families and families[family].fork_of):
            families[family] = library
    return list(families.values())


def libraries_defining(names: Iterable[str]) -> list[Library]:
    """Those that these symbols show. A prefix alone does not, as a user's code may have it too."""
    unscoped = [name for name in names if name and name[:3] != "_ZN"]
    text, (by_symbol, by_part) = " ".join(unscoped), _signs()
    found = {name for symbol in by_symbol.keys() & unscoped for name in by_symbol[symbol]}
    found.update(name for part, names in by_part.items() if part in text for name in names)
    return without_originals(found)


@cache
def _signs() -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The libraries that each symbol shows, and each part of one."""
    by_symbol: dict[str, list[str]] = {}
    by_part: dict[str, list[str]] = {}
    for library in known_libraries().values():
        for signs, words in ((by_symbol, library.symbols), (by_part, library.symbol_parts)):
            for word in words.split():
                signs.setdefault(word, []).append(library.name)
    return by_symbol, by_part


class Owners:
    """The libraries of one binary, as owners of its C names and namespaces."""

    def __init__(self, libraries: Iterable[Library], module: str = "") -> None:
        facts = [(library.name, entry) for library in libraries for entry in library.lineage()]
        self._namespaces = {n: name for name, entry in facts for n in entry.namespaces.split()}
        self._module = module
        named = [(name, entry.names) for name, entry in facts if entry.names]
        self._names = [name for name, _ in named]
        either = "|".join(f"(?:{pattern})()" for _, pattern in named)
        self._match = re.compile(either or "(?!)", re.VERBOSE).match

    @classmethod
    def of_table(cls, names: Collection[str]) -> "Owners":
        libraries = libraries_defining(names)
        if not any(library.name == CYTHON for library in libraries):
            return cls(libraries)
        # Several modules can be linked into one file. Each spells its name in its functions'.
        modules = sorted(n.removeprefix(PYTHON_ENTRY) for n in names if n.startswith(PYTHON_ENTRY))
        text = " ".join(names) if modules[1:] else ""
        return cls(libraries, max(modules, key=lambda m: text.count(f"{len(m)}{m}_"), default=""))

    def of_scope(self, scope: str) -> str:
        """A class outside any namespace is named like a C function, as `hb_font_t` is."""
        return self._namespaces.get(scope) or self.of_identifier(scope)

    def of_identifier(self, name: str) -> str:
        """Empty if it is no library's. What Cython made of the user's code is the module's."""
        if found := self._match(name):
            return self._names[(found.lastindex or 1) - 1]
        return self._module if name.startswith((*_CYTHON_PREFIXES, PYTHON_ENTRY)) else ""


NO_OWNERS = Owners(())
