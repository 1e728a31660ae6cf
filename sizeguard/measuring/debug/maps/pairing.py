"""Tell whether a map is that of an image. A map has no build id, so its layout is compared.

Each check returns the first difference, as the rest of a sentence that starts with the map's name.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain, pairwise

from sizeguard.formats.layout import NO_ADDRESS, Layout
from sizeguard.formats.maps.model import LinkMap
from sizeguard.measuring.debug.checksum import REWRITTEN_SECTIONS
from sizeguard.measuring.debug.maps.placed import Placed
from sizeguard.snapshot.model import Binary, ByteClass
from sizeguard.symbols.demangle import demangle

_COMPARED = (ByteClass.CODE, ByteClass.RODATA, ByteClass.DATA, ByteClass.UNWIND)
_PE_HEADER_POINTER, _TIMESTAMP_OFFSET = 0x3C, 8
_LONGEST_PE_NAME = 8  # stripping cuts longer ones
_JUMP, _TRAP, _ALIGNMENT = b"\xe9", b"\xcc", 16
_X86_FILLER = bytes.fromhex("00cc90662e0f1f4044808400")


def size_difference(link: LinkMap, image: Binary) -> str | None:
    """Needs only what a snapshot keeps."""
    sections = image.sections
    if link.numbers_sections:
        for name, _, size in link.sections:
            if not 0 < int(name) <= len(sections):
                return f"has a section {name}, which the binary lacks"
            if size > (section := sections[int(name) - 1]).vm_size:
                return _other_size(section.name, size, section.vm_size)
        return None
    ours: Counter[str] = Counter()
    theirs: Counter[str] = Counter()
    for name, _, size in link.sections:
        ours[name] += size
    for section in sections:
        is_kept = section.kind in _COMPARED and not REWRITTEN_SECTIONS.match(section.name)
        if section.vm_size and is_kept:
            theirs[section.name] += section.vm_size
    # On Windows, GNU ld lists a section with the padding that it has in the file.
    padded = {(s.name, s.file_size) for s in sections if image.format == "pe"}
    for name, size in theirs.most_common():
        if image.format == "pe" and name not in ours and len(name) == _LONGEST_PE_NAME:
            ours[name] = sum(n for long, n in ours.items() if long.startswith(name))
        if ours[name] != size and (name, ours[name]) not in padded:
            return _other_size(name, ours[name], size)
    return None if theirs else "has sections, and the binary has none to compare"


def _other_size(name: str, ours: int, theirs: int) -> str:
    return f"gives section {name} {ours:,} bytes, and the binary gives it {theirs:,}"


def content_difference(link: LinkMap, layout: Layout, data: memoryview) -> str | None:
    """For a map whose sections have the right sizes. `layout` has its tables."""
    placed = Placed(link, layout)
    causes = chain(
        _timestamp(link, data),
        _section_addresses(placed),
        _cut(placed, data),
        _exports(placed, data),
        _functions(placed, data),
    )
    return next(causes, None)


def _timestamp(link: LinkMap, data: memoryview) -> Iterator[str]:
    at = int.from_bytes(data[_PE_HEADER_POINTER:][:4], "little") + _TIMESTAMP_OFFSET
    theirs = int.from_bytes(data[at:][:4], "little")
    if link.timestamp not in (None, theirs):
        yield f"has the timestamp {link.timestamp:08x}, and the binary has {theirs:08x}"


def _section_addresses(placed: Placed) -> Iterator[str]:
    layout, theirs = placed.layout, {}
    for region in sorted(layout.regions, key=lambda region: -region.address):
        if region.address != NO_ADDRESS and region.size:
            theirs[region.section] = region.address + layout.dwarf_base
    compared = {s.name for s in layout.sections if s.kind in _COMPARED}
    for name, address, size in placed.link.sections:
        if placed.link.numbers_sections:
            name = layout.sections[int(name) - 1].name
        if size and address is not None and name in compared and not REWRITTEN_SECTIONS.match(name):
            compared.remove(name)  # a later section of the same name lies elsewhere
            if theirs.get(name, address) != address:
                yield f"puts section {name} at {address:#x}, and the binary at {theirs[name]:#x}"


def _cut(placed: Placed, data: memoryview) -> Iterator[str]:
    """Such a map ends with symbols in address order, so a cut one lacks only the last names."""
    link = placed.link
    if link.has_trailer:
        return
    first = min([*placed.unnamed_functions, *_unnamed_leaves(placed, data)], default=None)
    if first is None:
        return
    last = link.symbols[-1].address - placed.layout.dwarf_base if link.symbols else -1
    has_no_statics = all(a.address <= b.address for a, b in pairwise(link.symbols))
    if first > last or (link.numbers_sections and has_no_statics):
        yield f"is cut short, or of another link: it lacks the function at {first:#x}"


def _unnamed_leaves(placed: Placed, data: memoryview) -> Iterator[int]:
    """On x64 Windows a leaf has no unwind record, but shows by the traps that align it."""
    if (placed.layout.format, placed.layout.arch) != ("pe", "x86_64"):
        return
    known = {*placed.starts, *placed.functions}
    for address, size in placed.functions.items():
        gap = -(address + size) % _ALIGNMENT
        if gap and address + size + gap not in known:
            after = placed.bytes_at(data, address + size, gap + 1)
            if placed.is_code(address + size + gap) and len(after.lstrip(_TRAP)) == 1:
                yield address + size + gap


def _exports(placed: Placed, data: memoryview) -> Iterator[str]:
    ours: dict[str, set[int]] = defaultdict(set)
    theirs: dict[str, set[int]] = defaultdict(set)
    for by_name, by_address in ((ours, placed.names), (theirs, placed.exports)):
        for address, names in by_address.items():
            for name in names:
                by_name[name].add(address)
    for name, addresses in theirs.items():
        listed = ours.get(name) or ours.get(demangle(name))
        if listed and not listed & addresses:
            address = min(addresses)
            # An incremental link exports a jump to the function.
            if placed.layout.format != "pe" or placed.bytes_at(data, address, 1) != _JUMP:
                yield f"puts {name} at {min(listed):#x}, and the binary at {address:#x}"


def _functions(placed: Placed, data: memoryview) -> Iterator[str]:
    """Compare with the unwind records or function starts, which stripping keeps."""
    layout, starts = placed.layout, sorted(placed.names)
    if layout.arch == "arm":  # one record covers all the neighbours that unwind alike
        return
    is_exact = layout.format == "elf"  # elsewhere a function's size may include padding
    for address, size in placed.functions.items():
        if not placed.is_code(address) or (home := placed.input_at(address)) is None:
            continue
        if address not in placed.names:
            # The record of a signal's trampoline starts a byte early.
            inside = bisect_right(starts, address + 1)
            if inside < len(starts) and starts[inside] < address + size:
                # In assembly a record may start before the padding that aligns its function.
                lead = placed.bytes_at(data, address, starts[inside] - address)
                if not layout.arch.startswith("x86") or lead.strip(_X86_FILLER):
                    name, at = placed.names[starts[inside]][0], starts[inside]
                    yield f"puts {name} at {at:#x}, inside another function of the binary"
        if not is_exact:
            continue
        room = home.address + home.size - address
        is_alone = address in placed.section_names and not placed.is_shared(address)
        listed = min(placed.sizes.get(address) or room, room)
        is_short = False
        if layout.arch.startswith("x86") and 0 < listed - size < _ALIGNMENT:
            # Assembly may count the padding up to an aligned end as part of a function.
            is_sized = is_alone or (placed.sizes.get(address) and (address + listed) % _ALIGNMENT)
            rest = placed.bytes_at(data, address + size, listed - size)
            is_short = bool(is_sized) and not rest.strip(_X86_FILLER)
        if is_short or size > (listed if is_alone else room) or _overlaps_padding(placed, address):
            name = placed.names.get(address, [f"the function at {address:#x}"])[0]
            yield f"gives {name} {listed:,} bytes, and the binary gives it {size:,}"


def _overlaps_padding(placed: Placed, address: int) -> bool:
    """A function may outgrow its symbol by running into another, but not into padding."""
    listed, size = placed.sizes.get(address), placed.functions[address]
    return bool(listed and 0 < size - listed < _ALIGNMENT) and not any(
        at in placed.names for at in range(address + 1, address + size)
    )
