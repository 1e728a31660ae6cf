"""The static library, Rust crate or Go module of each symbol and piece."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sizeguard.analysis.breakdown.labels import Labels
from sizeguard.analysis.compare.result import OWN_OBJECTS, UNKNOWN_LIBRARY
from sizeguard.formats.library_paths import library_of_archive, library_of_source
from sizeguard.snapshot.model import Evidence
from sizeguard.symbols.buckets import BucketRules
from sizeguard.symbols.demangle import is_rust
from sizeguard.symbols.names import RUNTIMES, Names, crate_of, names_of

if TYPE_CHECKING:
    from sizeguard.analysis.breakdown.items import Items


def linked_from(items: "Items") -> list[str]:
    """The archive that the linker took each item from, or "".

    A Rust symbol has none: its name tells the crate, also after LTO has merged the objects.
    """
    if not items.binary.has_exact_libraries:
        return [""] * items.count
    archives = [*map(library_of_archive, items.binary.libraries), ""]
    units = zip(items.units, items.names, strict=True)
    return [archives[unit] and ("" if is_rust(name) else archives[unit]) for unit, name in units]


def by_library(items: "Items", _names: Names, _: BucketRules) -> Labels:
    """The first source that knows an item's library wins."""
    binary = items.binary
    by_unit = [name or OWN_OBJECTS for name in binary.libraries] or [""] * len(binary.units)
    by_unit.append("")  # for unit -1
    by_owner = _vendored_owners(binary.evidence)
    namespaces = names_of(items.symbols).namespaces + [""] * len(items.pieces.name)

    def library(item: int, archive: str, found: Evidence | None) -> tuple[str, bool]:
        if archive:
            return archive, False
        if item < items.first_piece and (crate := crate_of(items.names[item], namespaces[item])):
            return crate, False
        if found and found.traits.is_library and found.traits.is_exact:
            return found.owner, item >= items.first_piece and not items.names[item]
        if name := by_unit[items.units[item]]:
            return name, binary.libraries_inferred
        if found and found.traits.is_library:
            return found.owner, True
        name = by_owner.get(found.owner if found else namespaces[item], "")
        return name or UNKNOWN_LIBRARY, bool(name)

    rows = list(map(library, range(items.count), linked_from(items), items.evidence))
    return Labels([name for name, _ in rows], [inferred for _, inferred in rows])


def _vendored_owners(evidence: Sequence[Evidence]) -> dict[str, str]:
    """The library of each inferred owner that is a crate, or has most source paths in one."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for found in evidence:
        if found.traits.is_file and found.owner not in RUNTIMES:
            votes[found.owner][library_of_source(found.text)] += 1
        elif found.traits.is_library and not found.traits.is_exact:
            votes[found.owner][found.owner] += 1
    return {
        owner: name
        for owner, counts in votes.items()
        for name, count in counts.most_common(1)
        if 2 * count > counts.total()
    }
