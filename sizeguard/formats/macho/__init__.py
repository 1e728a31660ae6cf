"""Mach-O: macOS and iOS."""

from collections.abc import Sequence

from sizeguard.formats.traits import ExportList, Tooling, Traits


def _symbols_list(names: Sequence[str]) -> str:
    return "".join(f"_{name}\n" for name in names)


TRAITS = Traits(
    name="macho",
    title="Mach-O",
    system="macos",
    spellings=("mach-o", "mach_o"),
    takes_debug_file=True,
    text_section="__TEXT,__text",
    native_parser=True,
    tooling=Tooling(
        strip="Run `strip -x`, or link with `-Wl,-x,-S`; in CMake, "
        "`cmake --install build --strip`.",
        fold_code="Link with optimisation on and without `-no_deduplicate`, or with "
        "`-fuse-ld=lld -Wl,--icf=safe`.",
        drop_dependency="Link with `-Wl,-dead_strip_dylibs`, or take it out of "
        "`target_link_libraries`.",
        hide_exports="Compile with `-fvisibility=hidden` (CMake: `CXX_VISIBILITY_PRESET hidden`) "
        "and mark the API",
        export_list=ExportList("-Wl,-exported_symbols_list,FILE", "exports", _symbols_list),
        usual_padding=lambda page_size, sections: 64 << 10,
        reduce_padding="Lower `-Wl,-headerpad`, and look for sections with a very large alignment.",
    ),
)
