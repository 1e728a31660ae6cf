"""Take a fat Mach-O file apart."""

from collections.abc import Iterator

from sizeguard.inputs.sniff import HEAD_SIZE, Kind, sniff


def slices_of(data: memoryview) -> Iterator[tuple[Kind, memoryview]]:
    """Yield a fat file's slices, or any other file whole."""
    pieces = [data]
    if sniff(bytes(data[:HEAD_SIZE])) == "fat":
        from sizeguard.formats.macho.fat import slices

        pieces = slices(data)
    for piece in pieces:
        yield sniff(bytes(piece[:HEAD_SIZE])), piece
