"""A linker map as a debug file."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sizeguard.formats.layout import Layout
from sizeguard.formats.maps import is_map, read_map
from sizeguard.formats.maps.model import LinkMap
from sizeguard.measuring.debug.location import Location
from sizeguard.measuring.debug.maps.pairing import content_difference, size_difference
from sizeguard.measuring.debug.maps.placed import Placed
from sizeguard.measuring.debug.sources import DebugSource
from sizeguard.snapshot.model import Binary

if TYPE_CHECKING:
    from sizeguard.formats.tables import CompileUnits, SymbolEntries


@dataclass(frozen=True, kw_only=True)
class LinkerMap(DebugSource):
    """Pairing takes two steps: `belongs_to` compares sizes, and `objection` the rest."""

    fingerprint: str  # of its addresses and names, without the paths that change by the build
    checksum: int  # of the whole file
    outline: LinkMap  # without its long lists

    def belongs_to(self, binary: Binary) -> bool:
        return self._difference(binary) is None

    def objection(self, layout: Layout, data: memoryview) -> str | None:
        """Why it is not the map of this image, which has its tables."""
        return content_difference(_parsed(self.location, self.checksum), layout, data)

    def symbols(self, layout: Layout) -> "SymbolEntries":
        from sizeguard.measuring.debug.maps.symbols import read_symbols

        return read_symbols(Placed(_parsed(self.location, self.checksum), layout))

    def compile_units(self, layout: Layout) -> "CompileUnits":
        from sizeguard.measuring.debug.maps.units import read_units

        return read_units(Placed(_parsed(self.location, self.checksum), layout))

    def has_served(self, binary: Binary) -> bool:
        return self.fingerprint in binary.linker_maps or binary.has_all_names

    def identity(self, binary: Binary | None) -> str:
        return (binary and self._difference(binary)) or "is a linker map"

    def identity_of(self, binary: Binary) -> str:
        return "has another layout"

    def mismatch_hint(self, binary: Binary | None) -> str:
        return "take the whole map from the link that made the binary"

    def slices_hint(self, archs: Sequence[str]) -> str:
        names = [arch.replace("aarch64", "arm64") for arch in archs]
        flags = " ".join(f"-Xarch_{name} -Wl,-map,{name}.map" for name in names)
        return f"each slice's link writes over the last map, so link with {flags} and pass each map"

    def _difference(self, binary: Binary) -> str | None:
        if binary.format not in self.outline.formats or binary.kind == "object":
            return "is the map of another kind of file"
        return size_difference(self.outline, binary) or binary.linker_maps.get(self.fingerprint)


def linker_maps(location: Location, head: bytes) -> Iterator[LinkerMap]:
    if not is_map(head):
        return
    checksum = zlib.crc32(location.content())
    link = _parsed(location, checksum)
    fingerprint = zlib.crc32(repr((link.sections, link.timestamp)).encode())
    for address, size, name in link.symbols:
        fingerprint = zlib.crc32(f"{address} {size} {name}".encode(), fingerprint)
    for address, size, section, _ in link.inputs:
        fingerprint = zlib.crc32(f"{address} {size} {section}".encode(), fingerprint)
    yield LinkerMap(
        location=location,
        has_symbols=True,
        has_units=bool(link.inputs),
        fingerprint=f"{fingerprint:08x}",
        checksum=checksum,
        outline=replace(link, inputs=[], symbols=[], thread_locals=[]),
    )


@lru_cache(maxsize=1)
def _parsed(location: Location, _checksum: int) -> LinkMap:
    """The checksum keeps the cache from answering for a file that was written again."""
    return read_map(location.content())
