"""The commands and flags that shrink a WebAssembly module."""

from sizeguard.formats.traits import Folding, ListUse, Recipes
from sizeguard.snapshot.model import Binary


def recipes_for(binary: Binary) -> Recipes:
    return Recipes(
        # wabt's wasm-strip would also remove dylink.0, without which a side module does not load.
        strip=None,
        strip_flag="-Wl,--strip-all",
        strip_note="; with Emscripten, without `-g` and `--profiling-funcs`",
        strip_archive="llvm-strip -S",
        folding=Folding(
            command="wasm-opt --all-features --duplicate-function-elimination",
            caveat="wasm-ld folds nothing.",
        ),
        list_use=ListUse("Link with `-Wl,@FILE`"),
        other_padding="",  # a module has none
    )
