"""Know a binary without a build id again after it was stripped."""

import re

from sizeguard.formats.layout import NO_ADDRESS, Layout
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.compression import quickest_crc32
from sizeguard.system.files import windows

# patchelf, which auditwheel runs, and delvewheel rewrite or add these after the link.
REWRITTEN_SECTIONS = re.compile(r"\.(interp|dynamic|note|rsrc|dlvwhl|gnu_debug)")
_PROGRAM = (ByteClass.CODE, ByteClass.RODATA, ByteClass.DATA)


def loaded_checksum(layout: Layout, image: memoryview) -> str | None:
    """Of its code and data with their addresses. None if it has a build id, or no such bytes."""
    if layout.toolchain.build_id or layout.debug_only or layout.kind == "object":
        return None
    crc32, checksum, size = quickest_crc32(), 0, 0
    for region in sorted(layout.regions, key=lambda region: region.address):
        is_kept = region.kind in _PROGRAM and not REWRITTEN_SECTIONS.match(region.section)
        if is_kept and region.size and region.address != NO_ADDRESS:
            checksum = crc32(b"%x" % region.address, checksum)
            for window in windows(image[region.offset : region.offset + region.size]):
                checksum = crc32(window, checksum)
            size += region.size
    return f"{checksum:08x}{size:x}" if size else None
