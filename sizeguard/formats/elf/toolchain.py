"""What an ELF file records about the tools that built it."""

from sizeguard.formats.elf import image as elf
from sizeguard.formats.elf.image import Image
from sizeguard.formats.elf.notes import notes
from sizeguard.formats.records import text
from sizeguard.snapshot.model import Toolchain

_NT_GNU_BUILD_ID, _NT_GNU_GOLD_VERSION = 3, 4
_LINKERS = ("Linker: ", "mold ")


def read_toolchain(image: Image) -> Toolchain:
    comment = image.named(".comment")
    raw = bytes(image.content(comment)[:4096]) if comment else b""
    entries = sorted({text(entry).strip() for entry in raw.split(b"\0")} - {""})
    compilers = [entry for entry in entries if not entry.startswith(_LINKERS)]
    linkers = [entry.removeprefix("Linker: ") for entry in entries if entry.startswith(_LINKERS)]
    gnu = {
        kind: bytes(content[:256])
        for section in image.of_type(elf.SHT_NOTE)
        if section.name.startswith(".note")
        for name, kind, content in notes(image, section)
        if name == b"GNU\0"
    }
    if _NT_GNU_GOLD_VERSION in gnu:
        linkers.append(text(gnu[_NT_GNU_GOLD_VERSION].rstrip(b"\0")))
    if image.named(".go.buildinfo"):
        compilers.insert(0, "Go")
    return Toolchain(
        compiler="; ".join(compilers) or None,
        linker="; ".join(linkers) or None,
        build_id=gnu.get(_NT_GNU_BUILD_ID, b"").hex() or None,
        bits=8 * image.word_size,
        byte_order=image.order,
    )
