"""Two builds have most names in common, and each of those is parsed once."""

from functools import cached_property
from itertools import compress, count

from sizeguard.snapshot.model import Binary
from sizeguard.symbols.buckets import BucketRules
from sizeguard.symbols.names import Names, names_of


def share_names(old: Binary | None, new: Binary | None) -> None:
    if old and new and old.symbols and new.symbols:
        earlier = names_of(old.symbols)
        names_of(new.symbols, _LaterNames(new.symbols.name, earlier))


class _LaterNames(Names):
    def __init__(self, mangled: list[str], earlier: Names) -> None:
        super().__init__(mangled)
        self._earlier = earlier

    @cached_property
    def _sources(self) -> tuple[Names, list[int]]:
        """The added names, and the place of every name among the earlier and then those."""
        places = dict(zip(self._earlier.mangled, count()))
        added = [name for name in self.mangled if name not in places]
        places.update(zip(added, count(len(self._earlier.mangled))))
        return Names(added), list(map(places.__getitem__, self.mangled))

    @cached_property
    def namespaces(self) -> list[str]:
        added, places = self._sources
        return list(map((self._earlier.namespaces + added.namespaces).__getitem__, places))

    def buckets(self, rules: BucketRules) -> dict[str, list[int]]:
        (added, places), first_added = self._sources, len(self._earlier.mangled)
        rows = {}
        for bucket, earlier in self._earlier.buckets(rules).items():
            inside = {*earlier, *(first_added + row for row in added.buckets(rules)[bucket])}
            rows[bucket] = list(compress(count(), map(inside.__contains__, places)))
        return rows
