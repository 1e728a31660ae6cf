"""Take back the nameless constants that a symbol without a size seemed to own.

In Mach-O and COFF a symbol runs to the next one. Rust lays its constants, such as the files of
`include_bytes!`, among its statics, and the linker drops their labels.
"""

import numpy as np

from sizeguard.measuring.passes.data import all_references
from sizeguard.measuring.program.image import Image
from sizeguard.measuring.program.ranges import RangeMap
from sizeguard.measuring.program.table import declared_symbols
from sizeguard.snapshot.model import ByteClass
from sizeguard.symbols.demangle import is_rust
from sizeguard.system.arrays import distinct


def without_nameless_constants(image: Image, owned: RangeMap) -> RangeMap:
    """A read-only Rust symbol ends where something refers to an address after its start.

    Other symbols stay whole, since C and C++ do refer into tables, and always into vtables.
    """
    if not (image.tables.static.contiguous and image.tables.read_pointers):
        return owned
    symbols = declared_symbols(image)
    is_constant = [
        part.kind is ByteClass.RODATA or part.section.endswith(",__const")
        for part in image.binary.parts
    ]
    parts = image.space.locate(symbols.addresses).parts
    names = symbols.names
    rows = [
        row
        for row in np.flatnonzero(np.append(is_constant, False)[parts]).tolist()
        if names[row].startswith("anon.") or is_rust(names[row])
    ]
    if not rows:
        return owned
    targets = distinct(image.space.locate(all_references(image, owned).targets).offsets)
    following = np.append(targets, len(image.data))[np.searchsorted(targets, owned.starts, "right")]
    is_cut = np.isin(owned.owners, rows) & (following < owned.ends)
    return owned._replace(ends=np.where(is_cut, following, owned.ends))
