"""A binary as the passes see it, with the addresses that a snapshot leaves out."""

from sizeguard import measure
from sizeguard.formats import read_image
from sizeguard.inputs.members import slices_of
from sizeguard.measuring.parts import divide
from sizeguard.measuring.passes.claims import claim_all
from sizeguard.measuring.program.image import Image
from sizeguard.measuring.program.program import Program


def binary_of(path, **options):
    return measure(path, **options).artifacts[0].binaries[0]


def image_of(path):
    ((kind, data),) = slices_of(memoryview(path.read_bytes()))
    layout = read_image(kind, data, tables=True)
    return Image(binary_of(path, symbols=False), data, layout.tables, divide(layout, data)[1])


def program_of(path):
    image = image_of(path)
    return Program(image, *claim_all(image))


def rows_of(program, *reasons):
    """The name, address and owned bytes of each row that has one of these reasons."""
    table = program.table
    return [
        (table.names[row], int(table.addresses[row]), int(program.sizes[row]))
        for row in range(program.count)
        if table.reasons[row] in reasons and program.sizes[row]
    ]
