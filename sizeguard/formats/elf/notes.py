"""ELF notes."""

from collections import defaultdict
from collections.abc import Iterator
from struct import unpack_from

from sizeguard.formats.elf.image import Image, SectionHeader

_HEADER_SIZE = 12
_ADJOINING = 16  # ranges this close count as one


def notes(image: Image, section: SectionHeader) -> Iterator[tuple[bytes, int, memoryview]]:
    """Yield each note's name, type and content."""
    data, position = image.content(section), 0
    while position + _HEADER_SIZE <= len(data):
        name_size, size, kind = unpack_from(image.prefix + "III", data, position)
        position += _HEADER_SIZE
        start = position + name_size + -name_size % 4
        yield bytes(data[position : position + name_size]), kind, data[start : start + size]
        position = start + size + -size % 4


def merged_attributes_size(image: Image, section: SectionHeader) -> int:
    """The size of `.gnu.build.attributes` once strip has joined the ranges of equal notes.

    Red Hat's compilers write this section, so most manylinux binaries have it.
    """
    ranges = defaultdict(list)
    latest: dict[int, list[int]] = {}
    for name, kind, content in notes(image, section):
        if len(content) == 2 * image.word_size:  # else it has the range of the note before
            latest[kind] = image.words(content)
        start, end = latest.get(kind, (0, 0))
        if start < end:
            ranges[name, kind].append((start, end))

    size = 0
    written: set[tuple[int, ...]] = set()
    for (name, kind), found in ranges.items():
        joined: list[tuple[int, int]] = []
        for start, end in sorted(found):
            if joined and start <= joined[-1][1] + -joined[-1][1] % _ADJOINING:
                joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
            else:
                joined.append((start, end))
        size += len(joined) * (_HEADER_SIZE + len(name) + -len(name) % 4)
        written.update((kind, *span) for span in joined)
    return min(size + len(written) * 2 * image.word_size, section.file_size)
