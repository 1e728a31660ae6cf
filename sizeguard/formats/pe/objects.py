"""One COFF object file as a layout. Its addresses are file offsets."""

from itertools import pairwise

from sizeguard.errors import damaged
from sizeguard.formats.layout import Layout, Region
from sizeguard.formats.pe.classes import SCN_NOT_LINKED
from sizeguard.formats.pe.coff import Coff, CoffSection, read_coff
from sizeguard.formats.pe.regions import symbol_regions
from sizeguard.snapshot.model import ByteClass, Section, Toolchain

_NARROW_ARCHES = ("x86", "arm", "ppc")


def read_object(data: memoryview, *, tables: bool) -> Layout:
    coff = read_coff(data, 0)
    regions = _regions(coff)
    sections = [Section(s.name, s.kind, s.file_size, _vm_size(s)) for s in coff.sections]
    bits = 32 if coff.arch in _NARROW_ARCHES else 64
    decoded = None
    if tables:
        from sizeguard.formats.pe.tables import read_object_tables

        decoded = read_object_tables(coff)
    return Layout(
        format="pe",
        arch=coff.arch,
        kind="object",
        file_size=len(data),
        sections=sections,
        regions=regions,
        stripped=not coff.symbols,
        stripped_size=None,
        allocated_size=sum(section.vm_size for section in sections),
        text_size=coff.text_size,
        export_count=None,
        dependencies=None,
        toolchain=Toolchain(
            bits=None if coff.arch.startswith("machine-") else bits, byte_order="little"
        ),
        tables=decoded,
    )


def _vm_size(section: CoffSection) -> int:
    return 0 if section.kind is ByteClass.DEBUG or section.flags & SCN_NOT_LINKED else section.size


def _regions(coff: Coff) -> list[Region]:
    regions = [Region(0, coff.header_size, ByteClass.HEADERS, "[headers]"), *symbol_regions(coff)]
    for section in coff.sections:
        if section.used:
            regions.append(
                Region(section.offset, section.used, section.kind, section.name, section.address)
            )
        if place := section.relocations:
            kind = ByteClass.DEBUG if section.kind is ByteClass.DEBUG else ByteClass.RELOCATIONS
            regions.append(Region(place.start, len(place), kind, "[relocations]"))
    regions.sort(key=lambda region: region.offset)
    for before, after in pairwise(regions):
        if before.offset + before.size > after.offset:
            raise damaged(f"{after.section} overlaps {before.section}")
    return regions
