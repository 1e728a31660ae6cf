"""The sections of a module, and the tables that its sizes depend on."""

from dataclasses import dataclass, field
from typing import NamedTuple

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
_DYLINK_MEM_INFO, _DYLINK_NEEDED = 1, 2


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


@dataclass
class Image:
    data: memoryview
    sections: list[SectionHeader]
    imports: list[Import] = field(default_factory=list)
    exports: list[Export] = field(default_factory=list)
    bodies: list[Body] = field(default_factory=list)
    segments: list[Segment] = field(default_factory=list)
    needed: list[str] = field(default_factory=list)
    memory_size: int | None = None  # recorded only by a module that is linked dynamically
    bits: int = 32
    dropped: Dropped = field(default_factory=Dropped)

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


def open_image(data: memoryview) -> Image:
    extent(data, 0, len(PREAMBLE), "its header")
    image = Image(data, _sections(data))
    for name, read in (
        ("import", _read_imports),
        ("export", _read_exports),
        ("memory", _read_memories),
        ("code", _read_bodies),
        ("data", _read_segments),
    ):
        if cursor := image.cursor(name):
            read(image, cursor)
            if cursor.position != cursor.end:
                raise damaged(f"its {name} section is longer than its entries")
    _check_count(image, "function", "code", len(image.bodies))
    _check_count(image, "datacount", "data", len(image.segments))
    _read_dylink(image)
    return image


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


def _read_imports(image: Image, cursor: Cursor) -> None:
    for _ in cursor.vector():
        image.imports.append(item := Import(cursor.name(), cursor.name(), cursor.byte()))
        if item.kind in (TABLE, GLOBAL):
            cursor.value_type()
        if item.kind in (TABLE, MEMORY):
            image.bits = 64 if cursor.limits() else image.bits
        elif item.kind in (FUNCTION, GLOBAL, TAG):
            for _ in range(1 + (item.kind == TAG)):
                cursor.number()
        else:
            raise damaged(f"one of its imports is of the unknown kind {item.kind}")


def _read_exports(image: Image, cursor: Cursor) -> None:
    for _ in cursor.vector():
        start = cursor.position
        entry = cursor.name(), cursor.byte(), cursor.number()
        image.exports.append(Export(*entry, cursor.position - start))


def _read_memories(image: Image, cursor: Cursor) -> None:
    for _ in cursor.vector():
        image.bits = 64 if cursor.limits() else image.bits


def _read_bodies(image: Image, cursor: Cursor) -> None:
    shift = CODE_BASE - cursor.position
    for _ in cursor.vector():
        offset = cursor.position
        start = cursor.skip(cursor.number())
        image.bodies.append(Body(offset, start, cursor.position, offset + shift))


def _read_segments(image: Image, cursor: Cursor) -> None:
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
        image.segments.append(Segment(offset, size, address))


def _read_dylink(image: Image) -> None:
    if section := image.cursor("dylink.0", custom=True):
        parts = dict(section.subsections())
        memory, needed = parts.get(_DYLINK_MEM_INFO), parts.get(_DYLINK_NEEDED)
        image.memory_size = memory.number() if memory else 0
    elif needed := image.cursor("dylink", custom=True):  # before LLVM 14
        image.memory_size, *_ = (needed.number() for _ in range(4))
    if needed:
        image.needed = [needed.name() for _ in needed.vector()]
    if (image.memory_size or 0) >= CODE_BASE:
        raise damaged("its dylink section asks for more memory than there can be")
