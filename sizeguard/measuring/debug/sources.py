"""What a debug file of any kind offers, and the kind that is itself an image."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from sizeguard.errors import ContentError
from sizeguard.formats import FORMATS, read_image
from sizeguard.formats.dwarf import has_dwarf, line_table_cost, read_compile_units, read_line_table
from sizeguard.formats.layout import Layout
from sizeguard.inputs.members import slices_of
from sizeguard.inputs.sniff import Kind, sniff
from sizeguard.measuring.debug.checksum import loaded_checksum
from sizeguard.measuring.debug.location import Location
from sizeguard.snapshot.model import Binary

if TYPE_CHECKING:
    from sizeguard.formats.tables import CompileUnits, LineTable, SymbolEntries

FROM_ONE_LINK = "take the debug file from the link that made the binary"
_LINK_WITH_ID = "link with -Wl,--build-id, and take both files from that one link"


@dataclass(frozen=True, kw_only=True)
class DebugSource(ABC):
    """Names for one image. It holds no bytes, so it is cheap to send to a worker.

    Its methods raise ContentError or OSError, to which the caller adds the file's name.
    """

    location: Location
    has_symbols: bool
    has_units: bool
    line_table_cost: int = 0  # the bytes that reading its line table goes through; 0 without one
    build_id: str | None = None  # that of its image
    has_libraries: ClassVar[bool] = False  # its units name their static library, and read quickly

    @property
    def has_names(self) -> bool:
        return self.has_symbols or self.has_units

    def belongs_to(self, binary: Binary) -> bool:
        return self.build_id is not None and self.build_id == binary.toolchain.build_id

    @abstractmethod
    def symbols(self, layout: Layout) -> "SymbolEntries":
        """In the addresses of `layout`, which it belongs to and which has its tables."""

    @abstractmethod
    def compile_units(self, layout: Layout) -> "CompileUnits":
        """In the addresses of `layout`, which it belongs to and which has its tables."""

    def line_table(self, layout: Layout) -> "LineTable | None":
        """In the addresses of `layout`, which it belongs to."""
        return None

    def identity(self, binary: Binary | None) -> str:
        """How it differs from a binary that it does not belong to, as in "has build id 1f"."""
        return _has_id(self.build_id)

    def identity_of(self, binary: Binary) -> str:
        """The same fact about that binary."""
        return _has_id(binary.toolchain.build_id)

    def has_served(self, binary: Binary) -> bool:
        """False for a binary from a snapshot that was saved without these names."""
        return not self.has_symbols or binary.names != "exports"

    def mismatch_hint(self, binary: Binary | None) -> str:
        return FROM_ONE_LINK

    def slices_hint(self, archs: Sequence[str]) -> str:
        """How to serve every slice of a universal binary, of which it serves only one."""
        return "pass the dSYM or the unstripped build of the whole universal file"


@dataclass(frozen=True, kw_only=True)
class DebugImage(DebugSource):
    """One slice of an unstripped build, a split debug file or a dSYM."""

    slice: int
    arch: str
    checksum: str | None  # stands in for a build id that it lacks

    def belongs_to(self, binary: Binary) -> bool:
        has_same_bytes = self.checksum is not None and self.checksum == binary.loaded_checksum
        return (has_same_bytes or super().belongs_to(binary)) and self.arch == binary.arch

    def identity(self, binary: Binary | None) -> str:
        is_compared = self.checksum and binary and not binary.toolchain.build_id
        return "has other code or data" if is_compared else super().identity(binary)

    def symbols(self, layout: Layout) -> "SymbolEntries":
        tables = _of_same_code(read_image(*self._content(), tables=True), layout).tables
        assert tables is not None
        return tables.static

    def compile_units(self, layout: Layout) -> "CompileUnits":
        kind, data = self._content()
        return read_compile_units(_of_same_code(read_image(kind, data, tables=False), layout), data)

    def line_table(self, layout: Layout) -> "LineTable":
        kind, data = self._content()
        return read_line_table(_of_same_code(read_image(kind, data, tables=False), layout), data)

    def mismatch_hint(self, binary: Binary | None) -> str:
        has_ids = self.build_id and (binary is None or binary.toolchain.build_id)
        return FROM_ONE_LINK if has_ids or self.checksum else _LINK_WITH_ID

    def _content(self) -> tuple[Kind, memoryview]:
        return list(slices_of(self.location.content()))[self.slice]


def debug_images(location: Location, head: bytes) -> Iterator[DebugImage]:
    if sniff(head) not in (*FORMATS, "fat"):
        return
    for index, (kind, data) in enumerate(slices_of(location.content())):
        if kind in FORMATS:
            layout = read_image(kind, data, tables=False)
            yield DebugImage(
                location=location,
                has_symbols=layout.has_symbol_table,
                has_units=has_dwarf(layout),
                line_table_cost=line_table_cost(layout),
                build_id=layout.toolchain.build_id,
                slice=index,
                arch=layout.arch,
                checksum=loaded_checksum(layout, data),
            )


def _of_same_code(debug_image: Layout, layout: Layout) -> Layout:
    """wasm-opt rewrites a module's code and keeps its build id."""
    if layout.format == "wasm" and debug_image.text_size != layout.text_size:
        raise ContentError(
            f"has the binary's build id but not its code: {debug_image.text_size:,} bytes of it, "
            f"not {layout.text_size:,}",
            "run wasm-opt with -g, keep that module, and strip a copy of it",
        )
    return debug_image


def _has_id(build_id: str | None) -> str:
    return f"has build id {build_id}" if build_id else "has no build id"
