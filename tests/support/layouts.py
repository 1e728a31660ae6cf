"""What must hold for the layout of any image, whichever reader made it."""

from collections import Counter

from msgspec.structs import replace

from sizeguard.formats.layout import Layout


def class_bytes(layout: Layout) -> Counter[str]:
    """Bytes by class, with the earlier region winning. Bytes in no region are left out."""
    owners = [None] * layout.file_size
    for region in reversed(layout.regions):
        assert 0 <= region.offset <= region.offset + region.size <= layout.file_size
        owners[region.offset : region.offset + region.size] = [region.kind] * region.size
    return Counter(filter(None, owners))


def read_soundly(reader, content: bytes) -> Layout:
    """Read with tables, and check that no table charges more than its class holds."""
    layout = reader.read(memoryview(content), tables=True)
    assert reader.read(memoryview(content), tables=False) == replace(layout, tables=None)
    classes, tables = class_bytes(layout), layout.tables
    assert len(tables.exports.names) == (layout.export_count or 0)
    assert sum(tables.exports.costs) <= classes["dynamic_symbols"]
    assert sum(tables.static.costs) <= classes["static_symbols"]
    assert sum(tables.functions.costs) <= classes["unwind"]
    assert sum(len(t.addresses) * t.cost for t in tables.relocations) <= classes["relocations"]
    return layout


def unexplained_bytes(layout: Layout, content: bytes) -> int:
    """Count the bytes that lie in no region and are not zero."""
    rest = bytearray(content)
    for region in layout.regions:
        rest[region.offset : region.offset + region.size] = bytes(region.size)
    return len(rest) - rest.count(0)
