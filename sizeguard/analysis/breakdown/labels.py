"""How bytes get their rows: those without an owner, and those of each dimension."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from sizeguard.analysis.compare.result import NOT_ATTRIBUTABLE, OWN_OBJECTS, UNKNOWN_LIBRARY
from sizeguard.formats.library_paths import library_of_archive, library_of_source
from sizeguard.snapshot.evidence import LIBRARY
from sizeguard.snapshot.model import ByteClass, Evidence, Group, Part
from sizeguard.symbols.buckets import OTHER, BucketRules
from sizeguard.symbols.demangle import demangle, is_rust
from sizeguard.symbols.names import RUNTIMES, Names, crate_of, names_of

if TYPE_CHECKING:
    from sizeguard.analysis.breakdown.items import Items

UNNAMED_FUNCTIONS = "[unnamed functions]"
NO_COMPILE_UNIT = "[no compile unit]"
NO_SYMBOL = "[no symbol]"
_UNOWNED = {kind: f"[unnamed {kind}]" for kind in ("code", "rodata", "data")}
_FILLERS = (ByteClass.PADDING, ByteClass.HEADERS, ByteClass.OTHER)


class Labels(NamedTuple):
    rows: list[str]  # of each item; "" for a piece without an owner
    inferred: Sequence[bool] | None = None  # by default, where the item's owner is inferred
    instances: list[str] | None = None  # of each symbol, if a row counts those


# The names are those of the symbols, and are blank where a filter leaves one out.
Labeller = Callable[["Items", Names, BucketRules], Labels]


def remainder_name(kind: ByteClass) -> str:
    """The row of the bytes in this class that belong to no item."""
    return _UNOWNED.get(kind, f"[{kind}]")


OWNERLESS = {UNNAMED_FUNCTIONS, NO_COMPILE_UNIT, UNKNOWN_LIBRARY, NOT_ATTRIBUTABLE, NO_SYMBOL}
OWNERLESS.update(map(remainder_name, ByteClass))


def piece_row(kind: ByteClass) -> str:
    """The row of a piece in this class that has no owner."""
    return UNNAMED_FUNCTIONS if kind == ByteClass.CODE else _UNOWNED.get(kind, NO_SYMBOL)


def sections_of(items: "Items", labels: Sequence[str], row: str, size: int) -> Counter[str]:
    """Empty for a row with an owner, or if it is not known where the overhead of symbols lies."""
    binary, sizes = items.binary, Counter[str]()
    if row == UNNAMED_FUNCTIONS:
        inside = [label == row for label in labels]
        for part, own in zip(binary.parts, items.own_by_part(inside), strict=True):
            sizes[part.section] += own
        return sizes
    overheads = binary.part_overheads or [0] * len(binary.parts)
    for part, own, overhead in zip(binary.parts, items.own_by_part(), overheads, strict=False):
        if row == remainder_name(part.kind):
            sizes[part.section] += part.size - own - overhead
    is_filler = row == remainder_name(ByteClass.PADDING)
    return sizes if sizes.total() == size and not is_filler else Counter()


def by_namespace(items: "Items", names: Names, _: BucketRules) -> Labels:
    rows = names.namespaces + [""] * len(items.pieces.name)
    return Labels([e.owner if e else row for row, e in zip(rows, items.evidence, strict=True)])


def by_template(items: "Items", names: Names, _: BucketRules) -> Labels:
    rows = [family for family, _ in names.families]
    for name, found in zip(items.pieces.name, items.evidence[items.first_piece :], strict=True):
        rows.append(demangle(name) if name else (found.scope or found.owner) if found else "")
    return Labels(rows, instances=[instance for _, instance in names.families])


def by_symbol(items: "Items", names: Names, _: BucketRules) -> Labels:
    return Labels(names.demangled + [name and demangle(name) for name in items.pieces.name])


def by_bucket(items: "Items", names: Names, rules: BucketRules) -> Labels:
    """Buckets overlap, and rows must not: a symbol in two buckets has a row named for both."""
    rows = [OTHER] * items.first_piece
    for bucket, symbols in names.buckets(rules).items():
        for symbol in symbols:
            rows[symbol] = bucket if rows[symbol] == OTHER else f"{rows[symbol]} + {bucket}"
    return Labels(rows + [name and NO_SYMBOL for name in items.pieces.name])


def by_compile_unit(items: "Items", _names: Names, _: BucketRules) -> Labels:
    rows = [NO_COMPILE_UNIT] * items.first_piece + [n and NO_SYMBOL for n in items.pieces.name]
    units = zip(items.units, rows, strict=True)
    return Labels([items.binary.units[unit] if unit >= 0 else row for unit, row in units])


def by_class(parts: Sequence[Part]) -> list[Group]:
    return [Group(p.kind.value, p.size, p.kind not in _FILLERS, p.size, 0, 0) for p in parts]


def by_section(parts: Sequence[Part]) -> list[Group]:
    return [Group(p.section, p.size, p.is_in_section, p.size, 0, 0) for p in parts]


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
    """The static library, Rust crate or Go module. The first source that knows wins."""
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
    """The library of each inferred owner that is a crate or a library, or has most paths in one."""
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
    } | {found.owner: found.owner for found in evidence if found.traits is LIBRARY}
