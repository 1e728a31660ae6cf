"""The class of an ELF section: by name, else by type, else by flags."""

from sizeguard.formats.elf import image as elf
from sizeguard.snapshot.model import ByteClass

DEBUG_PREFIXES = (".debug", ".zdebug", ".stab", ".gdb_index", ".line", ".gnu.debuglto_")

_BY_PREFIX = (
    ((*DEBUG_PREFIXES, ".gnu_debug", ".ctf", ".BTF"), ByteClass.DEBUG),
    ((".eh_frame", ".gcc_except_table", ".ARM.ex", ".sframe"), ByteClass.UNWIND),
    ((".plt", ".iplt", ".got", ".gnu.version", ".interp", ".glink", ".toc"), ByteClass.LINKAGE),
    ((".dynstr",), ByteClass.DYNAMIC_SYMBOLS),
    ((".strtab", ".llvm_addrsig"), ByteClass.STATIC_SYMBOLS),
    ((".rela.dyn", ".rel.dyn", ".relr.dyn", ".crel"), ByteClass.RELOCATIONS),
    (
        (".shstrtab", ".comment", ".group", ".ARM.attr", ".riscv.attr", ".gnu.attr"),
        ByteClass.HEADERS,
    ),
)
_BY_TYPE = {
    elf.SHT_SYMTAB: ByteClass.STATIC_SYMBOLS,
    elf.SHT_SYMTAB_SHNDX: ByteClass.STATIC_SYMBOLS,
    elf.SHT_DYNSYM: ByteClass.DYNAMIC_SYMBOLS,
    elf.SHT_HASH: ByteClass.DYNAMIC_SYMBOLS,
    elf.SHT_GNU_HASH: ByteClass.DYNAMIC_SYMBOLS,
    elf.SHT_REL: ByteClass.RELOCATIONS,
    elf.SHT_RELA: ByteClass.RELOCATIONS,
    elf.SHT_RELR: ByteClass.RELOCATIONS,
    elf.SHT_DYNAMIC: ByteClass.LINKAGE,
    elf.SHT_NOTE: ByteClass.HEADERS,
}


def section_class(section: elf.SectionHeader) -> ByteClass:
    if section.name.startswith((".rela.debug", ".rel.debug")):
        return ByteClass.DEBUG
    for prefixes, kind in _BY_PREFIX:
        if section.name.startswith(prefixes):
            return kind
    if section.sh_type in _BY_TYPE:
        return _BY_TYPE[section.sh_type]
    if not section.loaded:
        return ByteClass.OTHER
    if section.sh_flags & elf.SHF_EXECINSTR:
        return ByteClass.CODE
    return ByteClass.DATA if section.sh_flags & elf.SHF_WRITE else ByteClass.RODATA
