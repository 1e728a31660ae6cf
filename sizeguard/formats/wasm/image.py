"""The sections of a module, and the tables that its sizes depend on."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

from sizeguard.errors import INTERRUPTED, ContentError, cut_short, damaged
from sizeguard.formats.layout import Dropped
from sizeguard.formats.records import extent, uleb128
from sizeguard.formats.wasm import PREAMBLE
from sizeguard.formats.wasm.cursor import Cursor
from sizeguard.system.limits import Limit

# By id. A custom section, 0, has a name of its own.
_STANDARD = (
    *("custom", "type", "import", "function", "table", "memory", "global", "export"),
    *("start", "element", "code", "data", "datacount", "tag"),
)
FUNCTION, TABLE, MEMORY, GLOBAL, TAG = range(5)
# The import modules through which the linker and the loader resolve symbols by name alone.
BY_NAME = ("env", "GOT.mem", "GOT.func")
# Data has its address in memory. Code has none, nor has a passive segment, so each is counted from
# the start of its section: stripping may move the sections.
CODE_BASE, _UNPLACED_BASE = 1 << 48, 1 << 49
_OF_ONE_TYPE, _OF_ONE_MODULE = 0x7E, 0x7F
_DYLINK_MEM_INFO, _DYLINK_NEEDED = 1, 2
Entry = TypeVar("Entry")


class SectionHeader(NamedTuple):
    name: str
    is_custom: bool
    offset: int  # of its id
    start: int  # of its content, after a custom section's name
    end: int


class Import(NamedTuple):
    module: str
    name: str
    kind: int
    is_wide: bool  # a 64-bit memory or table


class Export(NamedTuple):
    name: str
    kind: int
    number: int  # the index among those of its kind
    cost: int


class Body(NamedTuple):
    offset: int  # of its length
    start: int
    end: int
    address: int  # of `offset`


class Segment(NamedTuple):
    offset: int
    size: int
    address: int


class Image:
    """Raises ContentError if a section or one of these tables is not whole."""

    def __init__(self, data: memoryview) -> None:
        extent(data, 0, len(PREAMBLE), "its header")
        self.data, self.sections, self.dropped = data, _sections(data), Dropped()
        self.imports = self._entries("import", _read_imports)
        self.exports = self._entries("export", _read_exports)
        memories = self._entries("memory", lambda c: (c.limits() for _ in c.vector()))
        self.bits = 64 if any(memories) or any(item.is_wide for item in self.imports) else 32
        self.bodies = self._entries("code", _read_bodies)
        self.segments = self._entries("data", _read_segments)
        _check_count(self, "function", "code", len(self.bodies))
        _check_count(self, "datacount", "data", len(self.segments))
        # Only a module that is linked dynamically records the size of its memory.
        self.memory_size, self.needed = _read_dylink(self)

    def cursor(self, name: str, *, custom: bool = False) -> Cursor | None:
        for section in self.sections:
            if section.name == name and section.is_custom == custom:
                return Cursor(self.data, section.start, section.end, name)
        return None

    def imported(self, kind: int) -> list[Import]:
        return [item for item in self.imports if item.kind == kind]

    @property
    def is_object(self) -> bool:
        """`--emit-relocs` leaves a linked module its linking section, but that has a memory."""
        has_memory = self.cursor("memory") or any(
            item.name != "__linear_memory" for item in self.imported(MEMORY)
        )
        return self.cursor("linking", custom=True) is not None and not has_memory

    def _entries(self, name: str, read: Callable[[Cursor], Iterable[Entry]]) -> list[Entry]:
        cursor = self.cursor(name)
        entries = list(read(cursor)) if cursor else []
        if cursor and cursor.position != cursor.end:
            raise damaged(f"its {name} section is longer than its entries")
        return entries


def _sections(data: memoryview) -> list[SectionHeader]:
    sections: list[SectionHeader] = []
    position, seen = len(PREAMBLE), set()
    most = Limit.MODULE_ENTRIES.ceiling
    while position < len(data):
        if (kind := data[position]) >= len(_STANDARD):
            raise damaged(f"the section at byte {position:,} has the unknown id {kind}")
        name = _STANDARD[kind]
        try:
            size, start = uleb128(data, position + 1)
        except IndexError:
            raise cut_short(f"the header of its {name} section", len(data) + 1, len(data)) from None
        extent(data, start, size, f"its {name} section")
        cursor = Cursor(data, start, start + size, name)
        if not kind:
            name = cursor.name()
        elif kind in seen:
            raise damaged(f"it has two {name} sections")
        seen.add(kind)
        sections.append(SectionHeader(name, not kind, position, cursor.position, cursor.end))
        if len(sections) > most:
            Limit.MODULE_ENTRIES.enforce(len(sections))
        position = cursor.end
    return sections


def _check_count(image: Image, declaring: str, holding: str, found: int) -> None:
    """A module records no total size, so only this shows a cut between two sections."""
    cursor = image.cursor(declaring)
    declared = cursor.number() if cursor else 0 if declaring == "function" else found
    if declared and not image.cursor(holding):
        raise ContentError(
            f"is cut short: it has a {declaring} section, but no {holding} section", INTERRUPTED
        )
    if declared != found:
        raise damaged(
            f"its {declaring} section declares {declared:,} entries, "
            f"and its {holding} section has {found:,}"
        )


def _read_imports(cursor: Cursor) -> Iterator[Import]:
    """In the compact encodings, an entry without a name stands for a list from one module."""
    count = 0
    for _ in cursor.vector():
        module, name, kind = cursor.name(), cursor.name(), cursor.byte()
        if name or kind not in (_OF_ONE_MODULE, _OF_ONE_TYPE):
            group = [Import(module, name, *_import_type(cursor, kind))]
        elif kind == _OF_ONE_TYPE:
            shared = _import_type(cursor, cursor.byte())
            group = [Import(module, cursor.name(), *shared) for _ in cursor.vector()]
        else:
            group = [
                Import(module, cursor.name(), *_import_type(cursor, cursor.byte()))
                for _ in cursor.vector()
            ]
        Limit.MODULE_ENTRIES.enforce(count := count + len(group))
        yield from group


def _import_type(cursor: Cursor, kind: int) -> tuple[int, bool]:
    if kind > TAG:
        raise damaged(f"one of its imports is of the unknown kind {kind}")
    if kind in (TABLE, GLOBAL):
        cursor.value_type()
    for _ in range({FUNCTION: 1, GLOBAL: 1, TAG: 2}.get(kind, 0)):
        cursor.number()
    return kind, kind in (TABLE, MEMORY) and cursor.limits()


def _read_exports(cursor: Cursor) -> Iterator[Export]:
    for _ in cursor.vector():
        start = cursor.position
        yield Export(cursor.name(), cursor.byte(), cursor.number(), cursor.position - start)


def _read_bodies(cursor: Cursor) -> Iterator[Body]:
    shift = CODE_BASE - cursor.position
    for _ in cursor.vector():
        offset = cursor.position
        start = cursor.skip(cursor.number())
        yield Body(offset, start, cursor.position, offset + shift)


def _read_segments(cursor: Cursor) -> Iterator[Segment]:
    """A segment that is passive, in a further memory or out of order is given no real address."""
    shift, taken = _UNPLACED_BASE - cursor.position, 0
    for _ in cursor.vector():
        flags = cursor.number()
        memory = cursor.number() if flags & 2 else 0
        address = -1 if flags & 1 else cursor.constant()
        offset = cursor.skip(size := cursor.number())
        if memory == 0 and taken <= address < CODE_BASE - size:
            taken = address + size
        else:
            address = offset + shift
        yield Segment(offset, size, address)


def _read_dylink(image: Image) -> tuple[int | None, list[str]]:
    if section := image.cursor("dylink.0", custom=True):
        parts = dict(section.subsections())
        memory, needed = parts.get(_DYLINK_MEM_INFO), parts.get(_DYLINK_NEEDED)
        memory_size = memory.number() if memory else 0
    elif needed := image.cursor("dylink", custom=True):  # before LLVM 14
        memory_size, *_ = (needed.number() for _ in range(4))
    else:
        return None, []
    if memory_size >= CODE_BASE:
        raise damaged("its dylink section asks for more memory than there can be")
    return memory_size, [needed.name() for _ in needed.vector()] if needed else []
