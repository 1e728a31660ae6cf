"""The reference tables of a binary: classes, sections, dynamic symbols, symbols and build."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from sizeguard.analysis.breakdown.dimensions import BY_CLASS, BY_SECTION, BY_SYMBOL, Dimension
from sizeguard.analysis.breakdown.summary import largest_symbols
from sizeguard.output.document import Block, Inline, Line, Name, Table, Toned, listed
from sizeguard.output.views.common import shares
from sizeguard.snapshot.model import Binary, ByteClass, LargeSymbol
from sizeguard.system.wording import counted, exact, short_size

_SECTIONS_SHOWN = 30


def anatomy(binary: Binary, dimension: Dimension, top: int) -> Iterator[Block]:
    total = binary.metrics.file_size
    if dimension is not BY_SECTION:
        sections: Counter[str] = Counter()
        for part in binary.parts:
            sections[part.section] += part.size
        yield _shares("Section", sections, max(top, _SECTIONS_SHOWN))
    if dimension is not BY_CLASS:
        yield _shares("Class", {k.value: n for k, n in binary.classes.items()}, _SECTIONS_SHOWN)
    yield from _dynamic_symbols(binary, top)
    symbols = binary.largest_symbols
    symbols = symbols[:top] if top <= len(symbols) else largest_symbols(binary, top)
    yield from _symbols("Largest symbols", symbols if dimension is not BY_SYMBOL else [])
    zeroed = [s for s in (binary.zero_filled or ())[:top] if shares.is_noticeable(s.size, total)]
    yield from _symbols("Zero-filled symbols, in memory only", zeroed)
    for label, value in (
        ("Compiler", binary.toolchain.compiler),
        ("Linker", binary.toolchain.linker),
        ("Build id", binary.toolchain.build_id),
    ):
        if value:
            yield Line((Toned(f"{label}: ", "dim"), Name(value)))


def _shares(title: str, sizes: Mapping[str, int], top: int) -> Table:
    ranked = sorted((item for item in sizes.items() if item[1]), key=lambda item: -item[1])
    total, count = sum(sizes.values()), shares.rows_shown([size for _, size in ranked], top)
    rows: list[tuple[Inline, int]] = [(Name(name), size) for name, size in ranked[:count]]
    if rest := ranked[count:]:
        rows.append((shares.more(len(rest)), sum(size for _, size in rest)))
    cells = [(label, *shares.cells(n, total)) for label, n in rows]
    return Table((title, "Size", "Share", ""), "lrrl", cells)


def _dynamic_symbols(binary: Binary, top: int) -> Iterator[Block]:
    if binary.metrics.exports is not None:
        counts = counted(binary.metrics.exports, "export")
        if binary.symbols is not None:
            counts += f" and {counted(sum(map(len, binary.imports.values())), 'import')}"
        size = short_size(binary.classes[ByteClass.DYNAMIC_SYMBOLS])
        yield Line((Toned("Dynamic symbols: ", "dim"), f"{counts}, in {size} of tables"))
    names = [
        f"{name} ({exact(len(binary.imports[name]))})" if binary.imports.get(name) else name
        for name in binary.dependencies
    ]
    if names:
        label = "Dependencies" + " (imports)" * (names != binary.dependencies)
        yield Line((Toned(f"{label}: ", "dim"), *listed(names, max(top, 30))))


def _symbols(title: str, symbols: Sequence[LargeSymbol]) -> Iterator[Table]:
    if symbols:
        yield Table(("Size", title), "rl", [(short_size(s.size), Name(s.name)) for s in symbols])
