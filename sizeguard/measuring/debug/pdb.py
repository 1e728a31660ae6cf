"""A PDB as a source of names. Its GUID and age are the build id of its image."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sizeguard.formats.layout import Layout
from sizeguard.formats.pdb.streams import Streams, build_id
from sizeguard.inputs.sniff import PDB_MAGIC
from sizeguard.measuring.debug.location import Location
from sizeguard.measuring.debug.sources import FROM_ONE_LINK, DebugSource
from sizeguard.snapshot.model import Binary

if TYPE_CHECKING:
    from sizeguard.formats.tables import CompileUnits, LineTable, SymbolEntries

_LINK_WITH_PDB = "compile with /Zi, link with /DEBUG, and take both files from that one link"
_LINKERS_PDB = "pass the PDB that the linker writes with /DEBUG, not the compiler's (vc140.pdb)"


@dataclass(frozen=True, kw_only=True)
class PdbFile(DebugSource):
    """It has no build id if a compiler wrote it, since it then holds only types."""

    has_libraries = True

    def symbols(self, layout: Layout) -> "SymbolEntries":
        from sizeguard.formats.pdb.symbols import read_symbols  # which imports numpy

        return read_symbols(Streams(self.location.content()))

    def compile_units(self, layout: Layout) -> "CompileUnits":
        from sizeguard.formats.pdb.compile_units import read_compile_units

        return read_compile_units(Streams(self.location.content()))

    def line_table(self, layout: Layout) -> "LineTable":
        from sizeguard.formats.pdb.lines import read_line_table

        return read_line_table(Streams(self.location.content()))

    def identity(self, binary: Binary | None) -> str:
        return super().identity(binary) if self.build_id else "is a PDB that holds only types"

    def mismatch_hint(self, binary: Binary | None) -> str:
        if not self.build_id:
            return _LINKERS_PDB
        lacks_id = binary and binary.format == "pe" and not binary.toolchain.build_id
        return _LINK_WITH_PDB if lacks_id else FROM_ONE_LINK


def pdb_files(location: Location, head: bytes) -> Iterator[PdbFile]:
    if head.startswith(PDB_MAGIC):
        data = location.content()
        found = build_id(Streams(data))
        yield PdbFile(
            location=location,
            has_symbols=True,
            has_units=True,
            line_table_cost=len(data),
            build_id=found,
        )
