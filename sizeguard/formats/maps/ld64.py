"""The maps of Apple's linkers and of ld64.lld, with or without a column of sizes."""

import re
from collections.abc import Iterator

from sizeguard.formats.maps.model import NUMBER, LinkMap, bad_line, ends_early

START = re.compile(rb"# Path: .*\n# Arch: ")
_FILE = re.compile(r"\[ *(\d{1,9})\] (.*)")
_SECTION = re.compile(rf"0x({NUMBER})\s+0x({NUMBER})\s+(\S+)\s+(\S+)")
_SYMBOL = re.compile(rf"0x({NUMBER})\s+(?:0x({NUMBER})\s+)?\[ *(\d{{1,9}})\]\s(.*)")
_ARCHIVE_INDEX = re.compile(r"\[\d+\](?=\()")  # Xcode 15 writes `libx.a[2](member.o)`
# Stubs and pointers are listed under the names of their targets, and literals by their content.
_NAMELESS = re.compile(
    r".*,__(\w*stubs|stub_helper|\w*got|\w+_symbol_ptr|unwind_info|eh_frame|literal\d+|thread_ptrs)$"
)
_LABEL = re.compile(r"[lL](tmp|[_.]|CPI|JTI)|literal string: |\d+-byte-literal|anon$|CFString$|-$")
_ALWAYS_NAMED = ("__DATA,__data", "__DATA,__bss", "__DATA,__common")


def parse(lines: Iterator[str]) -> LinkMap:
    files: dict[int, str] = {}
    link = LinkMap(formats=("macho",), has_trailer=False)
    for line in lines:
        if line == "# Symbols:":
            break
        if file := _FILE.fullmatch(line):
            files[int(file[1])] = _ARCHIVE_INDEX.sub("", file[2])
        elif row := _SECTION.fullmatch(line):
            link.add_section(f"{row[3]},{row[4]}", int(row[1], 16), int(row[2], 16))
        elif line and not line.startswith("#"):
            raise bad_line(line)
    else:
        raise ends_early("it ends before its list of symbols")

    starts = []
    for line in lines:
        if line.startswith("# Dead Stripped Symbols"):
            link.has_trailer = True
            break
        # What does not match is the rest of a string literal that holds a line break.
        if row := _SYMBOL.fullmatch(line):
            if int(row[3]) not in files:
                raise bad_line(line)
            address, size = int(row[1], 16), int(row[2], 16) if row[2] else None
            name = "" if _LABEL.match(row[4]) else row[4].removeprefix("_")
            link.add_symbol(address, size, name)
            if int(row[3]):  # file 0 is the linker itself
                starts.append((address, files[int(row[3])]))
    if not link.has_trailer:
        _require_last_section(link)
    extents = [
        (address, address + size)
        for name, address, size in link.sections
        if address is not None and not _NAMELESS.match(name)
    ]
    link.infer_inputs(starts, extents)
    return link


def _require_last_section(link: LinkMap) -> None:
    """Symbols are listed by address, so the last ones must reach the last data."""
    reached = max((symbol.address + (symbol.size or 0) for symbol in link.symbols), default=-1)
    has_sizes = any(symbol.size for symbol in link.symbols)
    for name, address, size in link.sections:
        if size and name in _ALWAYS_NAMED and reached < (address or 0) + size * has_sizes:
            raise ends_early(f"its symbols stop before the end of section {name}")
