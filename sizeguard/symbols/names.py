"""The names of one symbol table, parsed once however many queries ask."""

from functools import cached_property

from sizeguard.snapshot.model import Symbols
from sizeguard.symbols.buckets import BucketRules, bucket_rows
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.namespaces import namespaces_of
from sizeguard.symbols.qualified import family_of


class Names:
    """Each column is worked out on first use, and has an entry for each symbol."""

    def __init__(self, mangled: list[str]) -> None:
        self.mangled = mangled
        self._buckets: tuple[BucketRules, dict[str, list[int]]] | None = None

    @cached_property
    def demangled(self) -> list[str]:
        return list(map(demangle, self.mangled))

    @cached_property
    def namespaces(self) -> list[str]:
        return namespaces_of(self.mangled)

    @cached_property
    def families(self) -> list[tuple[str, str]]:
        return list(map(family_of, self.mangled))

    def buckets(self, rules: BucketRules) -> dict[str, list[int]]:
        """The rows in each bucket."""
        if self._buckets is None or list(self._buckets[0].items()) != list(rules.items()):
            self._buckets = dict(rules), bucket_rows(self.mangled, rules)
        return self._buckets[1]


def names_of(symbols: Symbols) -> Names:
    """The result lives as long as `symbols` does, and is neither stored nor compared with it."""
    names: Names = vars(symbols).setdefault("names", Names(symbols.name))
    return names
