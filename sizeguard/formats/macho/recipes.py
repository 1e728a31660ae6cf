"""The commands and flags that shrink a Mach-O file."""

from sizeguard.formats.traits import SAME_ADDRESS, Folding, Recipes
from sizeguard.snapshot.model import Binary


def recipes_for(binary: Binary) -> Recipes:
    """One set serves both linkers: older versions of lld sign their output as Apple's ld."""
    return Recipes(
        strip="strip -x",
        strip_flag="-Wl,-x,-S",
        folding=Folding(
            link="-fuse-ld=lld -Wl,--icf=all",
            caveat=f"{SAME_ADDRESS} Apple's linker folds only some functions, and none with "
            "`-no_deduplicate`.",
        ),
        other_padding="Link with `-Wl,-headerpad,0x1000` in place of a larger pad, and look for "
        "sections with a very large alignment.",
    )
