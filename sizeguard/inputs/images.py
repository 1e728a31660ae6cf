"""Measure the images that one file holds: itself, its slices, or its objects."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec import Struct

from sizeguard.attribute.binary import attribute
from sizeguard.breakdown.groups import Grouping
from sizeguard.breakdown.summary import summarize
from sizeguard.errors import ContentError
from sizeguard.formats import IMAGE_KINDS, ar, read_image
from sizeguard.formats.sniff import HEAD_SIZE, Kind, sniff
from sizeguard.model import Binary, Member

Announce = Callable[[str], None]  # names the file that is about to be parsed


class Options(Struct, frozen=True):
    symbols: bool
    grouping: Grouping


class Found(NamedTuple):
    """What one task found in an artifact."""

    members: list[Member]
    binaries: list[Binary]


def slices_of(data: memoryview) -> Iterator[tuple[Kind, memoryview]]:
    """Yield a fat file's slices, or any other file whole."""
    pieces = [data]
    if sniff(bytes(data[:HEAD_SIZE])) == "fat":
        from sizeguard.formats.macho.fat import slices

        pieces = slices(data)
    for piece in pieces:
        yield sniff(bytes(piece[:HEAD_SIZE])), piece


def is_static_library(data: memoryview) -> bool:
    return all(kind == "ar" for kind, _ in slices_of(data))


def measure_images(
    data: memoryview, path: str, compressed_size: int | None, options: Options
) -> list[Binary]:
    """Return one binary for each slice, and none for a debug-only file."""
    binaries = []
    for kind, image in slices_of(data):
        if kind not in IMAGE_KINDS:
            raise ContentError("is damaged: one of its slices is not a Mach-O image")
        layout = read_image(kind, image, tables=options.symbols)
        if not layout.debug_only:
            binary = attribute(layout, image, path, compressed_size)
            binaries.append(summarize(binary, options.grouping))
    return binaries


def measure_objects(data: memoryview, options: Options) -> Found:
    """Measure a static library. Members of one name are told apart as `a.o`, `a.o#2`."""
    found = Found([], [])
    for _, library in slices_of(data):
        seen: Counter[str] = Counter()
        for name, content in ar.members(library):
            seen[name] += 1
            path = name if seen[name] == 1 else f"{name}#{seen[name]}"
            binaries = []
            if sniff(bytes(content[:HEAD_SIZE])) in IMAGE_KINDS:
                try:
                    binaries = measure_images(content, path, None, options)
                except ContentError as error:
                    raise ContentError(f"member {name} {error.message}", error.hint) from error
            kind = "binary" if binaries else "data"
            found.members.append(Member(path, kind, len(content), None, None))  # type: ignore[arg-type]
            found.binaries.extend(binaries)
    return found
