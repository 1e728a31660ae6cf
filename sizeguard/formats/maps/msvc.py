"""The maps of link.exe and lld-link, which list symbols without their sizes."""

import re
from collections.abc import Iterator

from sizeguard.formats.maps.model import NUMBER, LinkMap, bad_line, ends_early

START = re.compile(rb" .{1,260}\n\r?\n Timestamp is ")
_TIMESTAMP = re.compile(rf" Timestamp is ({NUMBER})(.*)")
_PLACE = r" ([0-9a-fA-F]{4}):([0-9a-fA-F]{8})"
_GROUP = re.compile(rf"{_PLACE} ({NUMBER})H \S.*")
_SYMBOL = re.compile(
    rf"{_PLACE} +(\S.*?)(?<! ) ++([0-9a-fA-F]{{8,16}}) (?:[f ] )?(?:[i ] )? *+(.*)"
)
# Labels, unwind records, literals and the slots of imports.
_LABEL = re.compile(r"[$.]|\?\?_C@|__(real|xmm|ymm|zmm)@|__imp_|\\177|\x7f|__\w*IMPORT_DESCRIPTOR")


def parse(lines: Iterator[str]) -> LinkMap:
    link = LinkMap(formats=("pe",), has_trailer=False, numbers_sections=True)
    groups: list[tuple[int, int, int]] = []
    for line in lines:
        if "Publics by Value" in line:
            break
        if stamp := _TIMESTAMP.match(line):
            link.timestamp = None if "Repro" in stamp[2] else int(stamp[1], 16) or None
        elif group := _GROUP.fullmatch(line):
            groups.append((int(group[1], 16), int(group[2], 16), int(group[3], 16)))

    starts, bases = [], {}
    has_statics = False
    for line in lines:
        if row := _SYMBOL.fullmatch(line):
            if number := int(row[1], 16):  # 0 is for absolute symbols
                address = int(row[4], 16)
                bases[number] = address - int(row[2], 16)
                link.add_symbol(address, None, "" if _LABEL.match(row[3]) else row[3])
                starts.append((address, _file(row[5])))
        elif line == " Static symbols":
            has_statics = True
        elif line.startswith((" Exports", "Line numbers for", "FIXUPS")):
            link.has_trailer = True
            break
        elif line.strip() and not line.startswith(" entry point at"):
            raise bad_line(line)
    if not has_statics:
        raise ends_early("it lacks the list of static symbols that ends such a map")

    ends: dict[int, int] = {}
    for number, offset, size in groups:
        ends[number] = max(ends.get(number, 0), offset + size)
    for number, end in ends.items():
        link.add_section(str(number), bases.get(number), end)
    extents = [(bases[n] + at, bases[n] + at + size) for n, at, size in groups if n in bases]
    link.infer_inputs(starts, extents)
    return link


def _file(column: str) -> str:
    """`zlib:inflate.obj` is a member of zlib.lib.

    `<linker-defined>` is no file, nor is `* CIL library *:* CIL module *`, which link.exe gives to
    some aliases under /LTCG.
    """
    if column.startswith(("<", "*")) or column.endswith("*"):
        return ""
    library, colon, member = column.partition(":")
    if not colon or member.startswith(("\\", "/")):
        return column
    return f"{library}{'' if library.endswith(('.lib', '.a', '.rlib')) else '.lib'}({member})"
