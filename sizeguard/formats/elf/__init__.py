"""ELF: Linux and most other Unix systems."""

from sizeguard.formats.traits import Traits

TRAITS = Traits(name="elf", title="ELF", system="linux", sized_exports=True, takes_debug_file=True)
