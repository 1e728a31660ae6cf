"""The class of each section. No memory of a module is read-only, so none is `rodata`."""

from sizeguard.formats.wasm.image import SectionHeader
from sizeguard.snapshot.model import ByteClass

_STANDARD = {
    "code": ByteClass.CODE,
    "data": ByteClass.DATA,
    "export": ByteClass.DYNAMIC_SYMBOLS,
    "import": ByteClass.LINKAGE,
    "element": ByteClass.LINKAGE,
}
_CUSTOM = {
    "name": ByteClass.STATIC_SYMBOLS,
    "linking": ByteClass.STATIC_SYMBOLS,
    "dylink": ByteClass.LINKAGE,
    "dylink.0": ByteClass.LINKAGE,
    "producers": ByteClass.HEADERS,
    "target_features": ByteClass.HEADERS,
    "build_id": ByteClass.HEADERS,
    # These only say where the debug information is, as `.gnu_debuglink` does.
    "sourceMappingURL": ByteClass.HEADERS,
    "external_debug_info": ByteClass.HEADERS,
}


def section_class(section: SectionHeader) -> ByteClass:
    if not section.is_custom:
        return _STANDARD.get(section.name, ByteClass.HEADERS)
    if section.name.startswith((".debug_", "reloc..debug_")):
        return ByteClass.DEBUG
    if section.name.startswith("reloc."):
        return ByteClass.RELOCATIONS
    return _CUSTOM.get(section.name, ByteClass.OTHER)
