"""The commands and flags that shrink a Mach-O file."""

from sizeguard.formats.traits import SAME_ADDRESS, Folding, ListUse, Recipes
from sizeguard.snapshot.model import Binary

_LIST_FLAG = "-Wl,-exported_symbols_list,FILE"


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
        list_use=ListUse(f"Link with `-Wl,-dead_strip {_LIST_FLAG}`", flag=_LIST_FLAG),
        map_flag="-Wl,-map,FILE",
        drop_definitions="-Wl,-dead_strip",
        other_padding="Link with `-Wl,-headerpad,0x1000` in place of a larger pad, and look for "
        "sections with a very large alignment.",
    )
