"""PE images and COFF objects: Windows."""

from sizeguard.formats.traits import Traits

TRAITS = Traits(
    name="pe",
    title="PE",
    system="windows",
    spellings=("coff",),
    ignores_case=True,
    native_parser=True,
)
