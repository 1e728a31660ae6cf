"""The maps of GNU ld and gold, which list input sections and global symbols."""

import re
from collections.abc import Iterator

from sizeguard.formats.maps.model import NUMBER, LinkMap, bad_line, ends_early

START = re.compile(
    rb"\s{0,4}(Archive member included|As-needed library included|Merging program properties"
    rb"|Discarded input sections|There are no discarded input|Allocating common symbols"
    rb"|Memory Configuration|Memory map\r?\n|Merging object attributes)"
)
_GNU_BODY, _GOLD_BODY = "Linker script and memory map", "Memory map"
_PLACE = re.compile(rf"( ?)(\S*) +0x({NUMBER}) +0x({NUMBER})(?: (.*))?")
_SYMBOL = re.compile(rf" {{16}}0x({NUMBER}) {{16}}(\S.*)")
_STATEMENT = re.compile(r"[\w.$]+ [-+*/|&]?= |(PROVIDE|PROVIDE_HIDDEN|HIDDEN|ASSERT) \(")
# In the place of a file: the pattern that fills a gap, or data from the linker script.
_SCRIPT_DATA = re.compile(r"[ 0-9a-f]*$|(BYTE|SHORT|LONG|S?QUAD|FILL|LINKER_VERSION|ASCIZ)\b")
_OWN_THREAD_LOCAL = re.compile(r"\.t(?:data|bss)\.(.+)")
_SYMBOL_INDENT = " " * 16 + "0x"


def parse(lines: Iterator[str]) -> LinkMap:
    body = next((line for line in lines if line in (_GNU_BODY, _GOLD_BODY)), None)
    if body is None:
        raise ends_early("it ends before its list of sections")
    link = LinkMap(formats=("elf", "pe"), lists_locals=False)
    is_whole, is_loaded, wrapped = False, False, ""
    for line in lines:
        # A long section name has a line of its own, and its numbers are on the next.
        if place := _PLACE.fullmatch(wrapped + line) or (wrapped and _PLACE.fullmatch(line)):
            indent, name, address, size, file = place.groups()
            start, length = int(address, 16), int(size, 16)
            if name and not indent:
                link.add_section(name, start, length)
                is_loaded = start != 0 or name == ".text"
                is_whole |= body == _GOLD_BODY and name == ".shstrtab"
            elif is_loaded and length and name and file and not _SCRIPT_DATA.match(file):
                link.add_input(start, length, name, file)
                if own := _OWN_THREAD_LOCAL.fullmatch(name):
                    link.thread_locals.append(own[1])
        elif symbol := _SYMBOL.fullmatch(line):
            if is_loaded and not _STATEMENT.match(symbol[2]):
                link.add_symbol(int(symbol[1], 16), None, symbol[2])
        elif line.startswith("OUTPUT("):
            is_whole = True
        elif line == "Cross Reference Table":
            break
        elif "\0" in line or (line.startswith(_SYMBOL_INDENT) and len(line.split()) < 2):
            raise bad_line(line)
        wrapped = line if line.strip() and " " not in line[1:] and "(" not in line else ""
    if not is_whole:
        last = "OUTPUT line" if body == _GNU_BODY else "section .shstrtab"
        raise ends_early(f"it lacks the {last} that ends such a map")
    return link
