"""What an ELF file records about the tools that built it."""

from collections.abc import Iterator
from struct import unpack_from

from sizeguard.formats.elf import image as elf
from sizeguard.formats.elf.image import Image
from sizeguard.formats.records import text
from sizeguard.model import Toolchain

_NT_GNU_BUILD_ID, _NT_GNU_GOLD_VERSION = 3, 4
_LINKERS = ("Linker: ", "mold ")


def read_toolchain(image: Image) -> Toolchain:
    comment = image.named(".comment")
    raw = bytes(image.content(comment)[:4096]) if comment else b""
    entries = sorted({text(entry).strip() for entry in raw.split(b"\0")} - {""})
    compilers = [entry for entry in entries if not entry.startswith(_LINKERS)]
    linkers = [entry.removeprefix("Linker: ") for entry in entries if entry.startswith(_LINKERS)]
    notes = dict(_gnu_notes(image))
    if _NT_GNU_GOLD_VERSION in notes:
        linkers.append(text(notes[_NT_GNU_GOLD_VERSION].rstrip(b"\0")))
    if image.named(".go.buildinfo"):
        compilers.insert(0, "Go")
    return Toolchain(
        compiler="; ".join(compilers) or None,
        linker="; ".join(linkers) or None,
        build_id=notes.get(_NT_GNU_BUILD_ID, b"").hex() or None,
        bits=8 * image.word_size,
        byte_order=image.order,
    )


def _gnu_notes(image: Image) -> Iterator[tuple[int, bytes]]:
    for section in image.of_type(elf.SHT_NOTE):
        if not section.name.startswith(".note"):
            continue
        notes, position = image.content(section), 0
        while position + 12 <= len(notes):
            name_size, size, kind = unpack_from(image.prefix + "III", notes, position)
            start = position + 12 + name_size + -name_size % 4
            if name_size == 4 and bytes(notes[position + 12 : start]) == b"GNU\0":
                yield kind, bytes(notes[start : start + min(size, 256)])
            position = start + size + -size % 4
