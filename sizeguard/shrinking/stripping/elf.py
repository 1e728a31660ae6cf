"""Strip an ELF file by cutting sections out of it.

GNU strip lays the segments out anew, which can break a file that patchelf has changed. Here what
stays keeps its order, and moves down by whole pages at most.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from math import lcm
from struct import pack, pack_into
from typing import NamedTuple

from sizeguard.formats.elf import image as elf
from sizeguard.formats.elf.image import Image, SectionHeader
from sizeguard.formats.records import column
from sizeguard.shrinking.stripping.rewriting import Pieces, aligned, is_blank, require, same_bytes

# The largest page of each machine that runs Python. GPUs and the like load code by its symbols.
_PAGES = {
    **dict.fromkeys(("x86_64", "x86", "s390", "s390x", "riscv32", "riscv64"), 4 << 10),
    **dict.fromkeys(("aarch64", "arm", "ppc", "ppc64", "ppc64le", "loongarch64"), 64 << 10),
    **dict.fromkeys(("mips", "mips64", "sparcv9"), 64 << 10),
}
_DEBUG = re.compile(r"\.z?debug(_.*)?|\.stab(str|\..*)?|\.line|\.gdb_index|\.gnu_debugdata")
# PyInstaller's archive, and signatures and checksums of the file.
_READ_FROM_FILE = re.compile(r"pydata|.*[._](sig|signature|integrity|digest_md5|hmac)")
_SHF_INFO_LINK = 0x40
_PINNED = 1 << 64  # an alignment that allows no move
_PLACEHOLDER = SectionHeader("", elf.SHT_NULL, 0, 0, 0, 0, sh_addralign=0)


class _Run(NamedTuple):
    """Bytes that stay together. They may move only by a multiple of `alignment`."""

    start: int
    stop: int
    alignment: int = 1


def rewrite(data: memoryview) -> Pieces:
    image = Image(data)
    if not (removed := _removable(image)):
        return []
    _require_safe(image, removed)
    names_number = image.header.e_shstrndx
    runs = _runs(image, removed | {names_number})
    shifts, gaps, end = [], [], 0
    for run in runs:
        shifts.append((run.start - end) // run.alignment * run.alignment)
        gaps.append(range(end, run.start - shifts[-1]))
        end = run.stop - shifts[-1]

    def moved(offset: int) -> int:
        return min(offset - shifts[bisect_right(runs, offset, key=lambda run: run.start) - 1], end)

    sections = _renumbered(image, removed)
    names = _string_table(section.name for section in sections.values())
    # Before a segment that moves only by pages there may be room for these two.
    size = len(names) + image.word_size + len(sections) * image.header.e_shentsize
    names_start = next((gap.start for gap in gaps if len(gap) >= size), end)
    table_start = aligned(names_start + len(names), image.word_size)
    layout, table = image.prefix + "IIWWWWIIWW".replace("W", image.word), []
    for number, section in sections.items():
        section = section._replace(sh_offset=moved(section.sh_offset))
        if number == names_number:
            section = section._replace(sh_offset=names_start, sh_size=len(names))
        table.append(pack(layout, names.index(section.name.encode() + b"\0"), *section[1:]))

    header, segments = (bytearray(data[run.start : run.stop]) for run in _headers(image))
    places = moved(image.header.e_phoff), table_start
    pack_into(image.prefix + 2 * image.word, header, 24 + image.word_size, *places)
    pack_into(image.prefix + "HH", header, -4, len(sections), list(sections).index(names_number))
    for number, segment in enumerate(image.segments):
        field = number * image.header.e_phentsize + image.word_size
        pack_into(image.prefix + image.word, segments, field, moved(segment.p_offset))
    patches = {0: bytes(header), image.header.e_phoff: bytes(segments)}
    tables = b"".join([names.ljust(table_start - names_start, b"\0"), *table])
    fillers = [(tables if names_start in gap else b"").ljust(len(gap), b"\0") for gap in gaps]
    pieces = list(_laid_out(data, runs, fillers, patches))
    return [*pieces, tables] if names_start == end else pieces


def _removable(image: Image) -> set[int]:
    """Debug information, the symbol table, and the tables that serve only those."""
    free = {n: s for n, s in enumerate(image.sections) if n and not s.loaded}
    symbols = {n for n, s in free.items() if s.sh_type == elf.SHT_SYMTAB}
    removed = symbols | {n for n, s in free.items() if _DEBUG.fullmatch(s.name)}
    removed |= {n for n, s in free.items() if s.sh_link in symbols or _target(s) in removed}
    wanted = {s.sh_link for n, s in enumerate(image.sections) if n not in removed}
    removed |= {free[n].sh_link for n in symbols} & free.keys() - wanted
    return removed - {image.header.e_shstrndx}


def _target(section: SectionHeader) -> int:
    """The section that its `sh_info` names, or 0."""
    is_link = section.sh_type in (elf.SHT_REL, elf.SHT_RELA) or section.sh_flags & _SHF_INFO_LINK
    return section.sh_info if is_link else 0


def _require_safe(image: Image, removed: set[int]) -> None:
    header = image.header
    require(not image.is_object, "it is an object file, and the linker needs its symbols")
    require(not image.debug_only, "it is a debug file")
    require(image.arch in _PAGES, "it is for a GPU or another machine that may need its symbols")
    is_linked = header.e_type in (elf.ET_EXEC, elf.ET_DYN) and image.segments_of(elf.PT_LOAD)
    require(is_linked, "it is neither a library nor a program")
    kept = [section for n, section in enumerate(image.sections) if n not in removed]
    require(
        0 < header.e_shstrndx < header.e_shnum
        and header.e_phoff >= image.header_size
        and header.e_phnum == len(image.segments)
        and kept[0] == _PLACEHOLDER
        and not image.sections[header.e_shstrndx].loaded
        and all(section.sh_link != header.e_shstrndx for section in kept)
        and all(segment.p_offset <= len(image.data) for segment in image.segments),
        "its headers are laid out in an unusual way",
    )
    is_read = any(_READ_FROM_FILE.fullmatch(section.name) for section in kept)
    require(not is_read, "it holds a signature, checksum or archive that is read from the file")
    require(not _reads_itself(image), "it seems to read its own file")


def _reads_itself(image: Image) -> bool:
    """Most programs that name their file only ask for its path, or print backtraces."""

    def holds(name: str, pattern: bytes) -> bool:
        section = image.named(name)
        return bool(section and re.search(pattern, image.content(section)))

    if holds(".dynstr", rb"\0nlist(64)?\0"):
        return True
    is_program = image.header.e_type == elf.ET_EXEC or image.segments_of(elf.PT_INTERP)
    if not is_program or not holds(".rodata", rb"/proc/self/exe\0"):
        return False
    opens_it = holds(".dynstr", rb"\0") and not holds(".dynstr", rb"readlink|realpath")
    return opens_it or holds(".rodata", rb"\.symtab\0") or holds(".dynstr", rb"gelf_getsym\0")


def _headers(image: Image) -> tuple[_Run, _Run]:
    """The file header, and the table of segments."""
    start, loads = image.header.e_phoff, image.segments_of(elf.PT_LOAD)
    holders = [s for s in loads if s.p_offset <= start < s.p_offset + s.p_filesz]
    # Kernels before 5.18 find the table by adding its offset to the first segment's address.
    is_pinned = loads[0].p_vaddr - loads[0].p_offset in [s.p_vaddr - s.p_offset for s in holders]
    stop = start + len(image.segments) * image.header.e_phentsize
    return _Run(0, image.header_size), _Run(start, stop, _PINNED if is_pinned else image.word_size)


def _runs(image: Image, cut: set[int]) -> list[_Run]:
    """What stays, in the order of the file. Only a cut parts two runs."""
    header, page = image.header, _PAGES[image.arch]
    kept, holes = list(_headers(image)), []
    holes.append(_Run(header.e_shoff, header.e_shoff + header.e_shnum * header.e_shentsize))
    holes += _earlier_section_table(image)
    for s in image.segments:
        alignment = lcm(s.p_align or 1, page if s.p_type == elf.PT_LOAD else 1)
        kept.append(_Run(s.p_offset, s.p_offset + s.p_filesz, alignment))
    for number, section in enumerate(image.sections):
        if section.file_size:
            stop = section.sh_offset + section.file_size
            run = _Run(section.sh_offset, stop, section.sh_addralign or 1)
            (holes if number in cut else kept).append(run)
    end = 0
    for run in sorted(kept + holes):
        if not is_blank(image.data[end : run.start]):  # no header says what these bytes are
            kept.append(_Run(end, run.start))
        end = max(end, run.stop)
    require(is_blank(image.data[end:]), "it has data after its last section")

    runs, cuts = [kept[0]], sorted(hole.stop for hole in holes)
    for run in sorted(kept):
        last = runs[-1]
        if bisect_right(cuts, last.stop) < bisect_right(cuts, run.start):
            runs.append(run)
        else:
            alignment = min(lcm(last.alignment, run.alignment), _PINNED)
            runs[-1] = _Run(last.start, max(last.stop, run.stop), alignment)
    return runs


def _earlier_section_table(image: Image) -> list[_Run]:
    """patchelf moves the table, and leaves the old one behind the names, which it ends with."""
    names, size = image.sections[image.header.e_shstrndx], image.header.e_shentsize
    start = aligned(names.sh_offset + names.sh_size, image.word_size)
    entry = pack(image.prefix + "I4" + image.word, elf.SHT_STRTAB, 0, 0, *names[4:6])
    found = bytes(image.data[start : start + size * len(image.sections)]).find(entry)
    return [_Run(start, start + found - 4 + size)] if found > 0 and found % size == 4 else []


def _renumbered(image: Image, removed: set[int]) -> dict[int, SectionHeader]:
    """The new headers, by their old numbers.

    The loaded symbols hold the numbers of their sections, so a placeholder keeps those the same.
    """
    numbers = [n for n, section in enumerate(image.sections) if section.loaded]
    for table in image.of_type(elf.SHT_DYNSYM):
        numbers += set(column(*image.symbol_field(table, "shndx")))
    last = max((n for n in numbers if n < len(image.sections)), default=0)
    staying = [n for n in range(len(image.sections)) if n <= last or n not in removed]
    new = {old: number for number, old in enumerate(staying) if old not in removed}
    sections = dict.fromkeys(staying, _PLACEHOLDER)
    for old in new:
        section = image.sections[old]
        info = new.get(section.sh_info, 0) if _target(section) else section.sh_info
        sections[old] = section._replace(sh_link=new.get(section.sh_link, 0), sh_info=info)
    return sections


def _string_table(names: Iterable[str]) -> bytes:
    table = bytearray(1)
    for name in sorted(set(names), key=lambda name: (-len(name), name)):
        if (entry := name.encode() + b"\0") not in table:  # `.plt` is the end of `.rela.plt`
            table += entry
    return bytes(table)


def _laid_out(
    data: memoryview, runs: list[_Run], fillers: list[bytes], patches: dict[int, bytes]
) -> Iterator[bytes | memoryview]:
    for (start, stop, _), filler in zip(runs, fillers, strict=True):
        yield filler
        for place, patch in patches.items():
            if start <= place < stop:
                yield from (data[start:place], patch)
                start = place + len(patch)
        yield data[start:stop]


def verify(old: memoryview, new: memoryview) -> None:
    before, after = Image(old), Image(new)
    fault = "its stripped copy would not load the same"
    require(len(before.segments) == len(after.segments), fault)
    word, size = before.word_size, before.header_size
    # Of the file header, the places of the two tables and the count and number of the sections.
    located = [range(24 + word, 24 + 3 * word), range(size - 4, size)]
    require(_same_but_for(old[:size], new[:size], located), fault)
    entries = range(before.header.e_phoff, _headers(before)[1].stop, before.header.e_phentsize)
    located += [range(entry + word, entry + 2 * word) for entry in entries]
    for was, now in zip(before.segments, after.segments, strict=True):
        shift, page = was.p_offset - now.p_offset, _PAGES.get(before.arch, 1)
        require(was._replace(p_offset=now.p_offset) == now, fault)
        require(was.p_type != elf.PT_LOAD or shift % max(was.p_align, page) == 0, fault)
        fields = [range(f.start - was.p_offset, f.stop - was.p_offset) for f in located]
        contents = old[was.p_offset :][: was.p_filesz], new[now.p_offset :][: now.p_filesz]
        require(_same_but_for(*contents, fields), fault)
    loaded = [
        [(n, s.name, s.sh_addr, s.sh_size) for n, s in enumerate(image.sections) if s.loaded]
        for image in (before, after)
    ]
    require(loaded[0] == loaded[1], fault)


def _same_but_for(one: memoryview, other: memoryview, fields: list[range]) -> bool:
    start = 0
    for field in fields:
        if field.stop > start:
            stop = max(field.start, start)
            if not same_bytes(one[start:stop], other[start:stop]):
                return False
            start = field.stop
    return same_bytes(one[start:], other[start:])
