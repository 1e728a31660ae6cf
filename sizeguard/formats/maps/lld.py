"""The ELF maps of lld and mold: one table, indented by output section, input and symbol."""

import re
from collections.abc import Iterator

from sizeguard.formats.maps.model import NUMBER, LinkMap, bad_line, ends_early

START = re.compile(rb" {1,16}VMA +(LMA +)?Size Align Out +In +Symbol")
_LLD_ROW = re.compile(rf" *({NUMBER}) +{NUMBER} +({NUMBER}) +\d+ ( *+)(.*)")
_MOLD_ROW = re.compile(rf" *(?:0x)?({NUMBER}) +(\d{{1,19}}) +\d+ ( *+)(.*)")
_INPUT_INDENT = 8


def parse(lines: Iterator[str]) -> LinkMap:
    is_lld = "LMA" in next(lines)
    pattern, size_base = (_LLD_ROW, 16) if is_lld else (_MOLD_ROW, 10)
    link = LinkMap(formats=("elf",))
    is_loaded = False
    for line in lines:
        if not (row := pattern.fullmatch(line)):
            if line in ("", "Cross Reference Table"):
                break
            raise bad_line(line)
        address, size, indent, name = int(row[1], 16), int(row[2], size_base), len(row[3]), row[4]
        if not indent:
            if " " not in name:  # else a statement of the linker script
                link.add_section(name, address, size)
                is_loaded = address != 0 or name == ".text"
        elif is_loaded and indent > _INPUT_INDENT:
            link.add_symbol(address, size if is_lld else size or None, name)
        elif is_loaded and size:
            file, found, section = name.rpartition(":(")
            if found and file != "<internal>":
                link.add_input(address, size, section.removesuffix(")"), file)
    if not any(section.name == ".shstrtab" for section in link.sections):
        raise ends_early("it lacks the section .shstrtab that ends such a map")
    return link
