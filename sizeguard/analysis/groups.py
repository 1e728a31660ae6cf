"""Group the bytes of a binary. Without a filter, the rows add up to its file size."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import compress

from msgspec import Struct, field

from sizeguard.errors import SizeguardError
from sizeguard.snapshot.model import Binary, By, ByteClass, Group, Symbols
from sizeguard.symbols.buckets import DEFAULT_BUCKETS, OTHER, BucketRules, bucket_rows
from sizeguard.symbols.demangle import demangle
from sizeguard.symbols.namespaces import namespaces_of
from sizeguard.symbols.qualified import family_of

UNNAMED_FUNCTIONS = "[unnamed functions]"
NO_COMPILE_UNIT = "[no compile unit]"
_UNOWNED = {
    ByteClass.CODE: "[unnamed code]",
    ByteClass.RODATA: "[unnamed rodata]",
    ByteClass.DATA: "[unnamed data]",
}


class Grouping(Struct, frozen=True):
    by: By = "namespace"
    filter: str | None = None  # a regular expression, searched for in demangled names
    buckets: BucketRules = field(default_factory=lambda: DEFAULT_BUCKETS)


def group(binary: Binary, grouping: Grouping, keys: list[str] | None = None) -> list[Group]:
    """Return every row, largest first. `keys` has each symbol's row, if that is known already."""
    symbols = binary.symbols
    if grouping.by in ("class", "section") and grouping.filter is None:
        rows = _by_place(grouping.by, ((p.section, p.kind, p.size) for p in binary.parts))
    elif symbols is None:
        raise SizeguardError(
            f"{binary.path} was measured without symbols, so it cannot be split by {grouping.by}",
            "measure it with symbols, or group by class or section",
        )
    elif grouping.filter is None:
        keyed = (keys, None) if keys else keys_of(symbols, grouping, binary.units)
        rows = _by_name(symbols, *keyed) + unowned_rows(binary, symbols)
    else:
        symbols = matching(symbols, grouping.filter)
        if grouping.by in ("class", "section"):
            rows = _by_place(grouping.by, _places(binary, symbols))
        else:
            rows = _by_name(symbols, *keys_of(symbols, grouping, binary.units))
    return sorted((row for row in rows if row.size), key=lambda row: (-row.size, row.name))


def overhead_columns(symbols: Symbols) -> dict[ByteClass, list[int]]:
    return {
        ByteClass.DYNAMIC_SYMBOLS: symbols.dynamic_symbols,
        ByteClass.STATIC_SYMBOLS: symbols.static_symbols,
        ByteClass.UNWIND: symbols.unwind,
        ByteClass.RELOCATIONS: symbols.relocations,
    }


def overheads(symbols: Symbols) -> list[int]:
    return [a + b + c + d for a, b, c, d in zip(*overhead_columns(symbols).values(), strict=True)]


def select(symbols: Symbols, wanted: Sequence[bool]) -> Symbols:
    columns = (getattr(symbols, name) for name in symbols.__struct_fields__)
    return Symbols(*(list(compress(column, wanted)) for column in columns))


def matching(symbols: Symbols, pattern: str | None) -> Symbols:
    if pattern is None:
        return symbols
    search = _compile(pattern).search
    return select(symbols, [bool(search(demangle(name))) for name in symbols.name])


def unowned_bytes(binary: Binary, symbols: Symbols) -> dict[ByteClass, int]:
    """What is left of each class after the symbols and the unnamed functions."""
    left = dict(binary.classes)
    for _, kind, size in _places(binary, symbols):
        left[kind] -= size
    left[ByteClass.CODE] -= binary.unnamed_functions.size
    left[ByteClass.UNWIND] -= binary.unnamed_functions.unwind
    return left


def unowned_rows(binary: Binary, symbols: Symbols) -> list[Group]:
    unnamed = binary.unnamed_functions
    total = unnamed.size + unnamed.unwind
    return [Group(UNNAMED_FUNCTIONS, total, False, unnamed.size, unnamed.unwind, unnamed.count)] + [
        Group(_UNOWNED.get(kind, f"[{kind}]"), size, False, size, 0, 0)
        for kind, size in unowned_bytes(binary, symbols).items()
    ]


def keys_of(
    symbols: Symbols, grouping: Grouping, units: Sequence[str] = ()
) -> tuple[list[str], Sequence[Hashable] | None]:
    """Return each symbol's row and, where rows count instances, its instance."""
    if grouping.by == "namespace":
        return namespaces_of(symbols.name), None
    if grouping.by == "template":
        families = [family_of(name) for name in symbols.name]
        return [family for family, _ in families], [instance for _, instance in families]
    if grouping.by == "compileunit":
        labels = [*units, NO_COMPILE_UNIT]  # the last one takes unit -1
        return [labels[unit] for unit in symbols.unit] or labels[-1:] * len(symbols.name), None
    if grouping.by == "bucket":
        # Buckets overlap, and rows must not: a symbol in two buckets has a row named for both.
        keys = [OTHER] * len(symbols.name)
        for bucket, rows in bucket_rows(symbols.name, grouping.buckets).items():
            for row in rows:
                keys[row] = bucket if keys[row] == OTHER else f"{keys[row]} + {bucket}"
        return keys, None
    return [demangle(name) for name in symbols.name], None


def _by_name(
    symbols: Symbols, keys: list[str], instances: Sequence[Hashable] | None
) -> list[Group]:
    own = dict.fromkeys(keys, 0)
    overhead = own.copy()
    for key, size, extra in zip(keys, symbols.size, overheads(symbols), strict=True):
        own[key] += size
        overhead[key] += extra
    if instances is None:
        counts = Counter(compress(keys, symbols.size))
    else:
        distinct = set(compress(zip(keys, instances, strict=True), symbols.size))
        counts = Counter(key for key, _ in distinct)
    return [
        Group(key, size + overhead[key], key != NO_COMPILE_UNIT, size, overhead[key], counts[key])
        for key, size in own.items()
    ]


def _places(binary: Binary, symbols: Symbols) -> list[tuple[str, ByteClass, int]]:
    """Where the symbols' bytes lie: section, class and size."""
    sizes = [0] * (len(binary.parts) + 1)  # the last one takes part -1
    for index, size in zip(symbols.part, symbols.size, strict=True):
        sizes[index] += size
    own = [(part.section, part.kind, size) for part, size in zip(binary.parts, sizes, strict=False)]
    return own + [
        (f"[{kind}]", kind, sum(costs)) for kind, costs in overhead_columns(symbols).items()
    ]


def _by_place(by: By, places: Iterable[tuple[str, ByteClass, int]]) -> list[Group]:
    sizes: Counter[str] = Counter()
    for section, kind, size in places:
        sizes[kind.value if by == "class" else section] += size
    unnamed = (ByteClass.PADDING, ByteClass.HEADERS, ByteClass.OTHER)
    return [
        Group(name, size, not name.startswith("[") and name not in unnamed, size, 0, 0)
        for name, size in sizes.items()
    ]


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise SizeguardError(f"the filter {pattern} is not a regular expression: {error}") from None
