"""The class of each PE or COFF section, apart from the data directories that lie in it."""

from sizeguard.snapshot.model import ByteClass

_BY_NAME = {
    ".pdata": ByteClass.UNWIND,
    ".xdata": ByteClass.UNWIND,
    ".sxdata": ByteClass.UNWIND,
    ".edata": ByteClass.DYNAMIC_SYMBOLS,
    ".idata": ByteClass.LINKAGE,
    ".didat": ByteClass.LINKAGE,
    ".drectve": ByteClass.LINKAGE,
    ".reloc": ByteClass.RELOCATIONS,
    ".rsrc": ByteClass.RESOURCES,
    ".symtab": ByteClass.STATIC_SYMBOLS,  # Go keeps the COFF symbol table in a section
}
# Stripping may cut a name to eight bytes.
EH_FRAME = ".eh_fram"
_UNWIND_PREFIXES = (EH_FRAME, ".gcc_exc", ".pdata.", ".xdata.")
DEBUG_PREFIXES = (".debug", ".zdebug", ".stab")
_SCN_CODE = 0x20000020  # CNT_CODE or MEM_EXECUTE
_SCN_MEM_WRITE = 0x80000000
SCN_NOT_LINKED = 0xA00  # LNK_INFO or LNK_REMOVE


def section_class(name: str, flags: int) -> ByteClass:
    group = name.partition("$")[0]
    if group in _BY_NAME:
        return _BY_NAME[group]
    if name.startswith((*DEBUG_PREFIXES, ".gnu_deb")):
        return ByteClass.DEBUG
    if name.startswith(_UNWIND_PREFIXES):
        return ByteClass.UNWIND
    if flags & SCN_NOT_LINKED:
        return ByteClass.OTHER
    if flags & _SCN_CODE:
        return ByteClass.CODE
    return ByteClass.DATA if flags & _SCN_MEM_WRITE else ByteClass.RODATA
