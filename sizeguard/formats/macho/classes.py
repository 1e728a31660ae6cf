"""The class of each Mach-O section and of each table in __LINKEDIT."""

from sizeguard.formats.macho.bounds import Blob
from sizeguard.snapshot.model import ByteClass

# The symbol table, its strings and chained fixups hold several classes each, and are split.
BLOB_CLASSES = {
    Blob.EXPORT_TRIE: ByteClass.DYNAMIC_SYMBOLS,
    Blob.CONTENTS: ByteClass.DYNAMIC_SYMBOLS,
    Blob.MODULES: ByteClass.LINKAGE,
    Blob.REFERENCES: ByteClass.LINKAGE,
    Blob.INDIRECT_SYMBOLS: ByteClass.LINKAGE,
    Blob.TWO_LEVEL_HINTS: ByteClass.LINKAGE,
    Blob.BIND: ByteClass.LINKAGE,
    Blob.WEAK_BIND: ByteClass.LINKAGE,
    Blob.LAZY_BIND: ByteClass.LINKAGE,
    Blob.REBASE: ByteClass.RELOCATIONS,
    Blob.EXTERNAL_RELOCATIONS: ByteClass.RELOCATIONS,
    Blob.LOCAL_RELOCATIONS: ByteClass.RELOCATIONS,
    Blob.SPLIT_INFO: ByteClass.RELOCATIONS,
    Blob.OPTIMIZATION_HINTS: ByteClass.RELOCATIONS,
    Blob.FUNCTION_STARTS: ByteClass.UNWIND,
    Blob.DATA_IN_CODE: ByteClass.OTHER,
    Blob.SIGNING_REQUIREMENTS: ByteClass.RESOURCES,
    Blob.SIGNATURE: ByteClass.RESOURCES,
}

_BY_NAME = {
    "__unwind_info": ByteClass.UNWIND,
    "__compact_unwind": ByteClass.UNWIND,
    "__eh_frame": ByteClass.UNWIND,
    "__gcc_except_tab": ByteClass.UNWIND,
    "__stub_helper": ByteClass.LINKAGE,
    "__objc_stubs": ByteClass.LINKAGE,
    "__got": ByteClass.LINKAGE,
    "__auth_got": ByteClass.LINKAGE,
    "__chain_starts": ByteClass.RELOCATIONS,
    "__info_plist": ByteClass.RESOURCES,
}
# Non-lazy, lazy, lazy-dylib and thread-local symbol pointers, and symbol stubs.
_LINKAGE_TYPES = {0x6, 0x7, 0x10, 0x14, 0x8}
_S_ATTR_INSTRUCTIONS = 0x80000400
_S_ATTR_DEBUG = 0x02000000
_VM_PROT_WRITE = 2


def section_class(segment: str, name: str, flags: int, protection: int) -> ByteClass:
    if segment == "__DWARF":
        return ByteClass.DEBUG
    if name in _BY_NAME:
        return _BY_NAME[name]
    if flags & 0xFF in _LINKAGE_TYPES:
        return ByteClass.LINKAGE
    if flags & _S_ATTR_DEBUG:
        return ByteClass.DEBUG
    if flags & _S_ATTR_INSTRUCTIONS or name == "__text":
        return ByteClass.CODE
    # An object file has a single, writable segment, so there the name must tell.
    if segment == "__TEXT" or not protection & _VM_PROT_WRITE:
        return ByteClass.RODATA
    return ByteClass.DATA
