"""ELF: Linux and most other Unix systems."""

from collections.abc import Sequence

from sizeguard.formats.elf.recipes import recipes_for
from sizeguard.formats.traits import ExportList, Tooling, Traits


def _version_script(names: Sequence[str]) -> str:
    listed = "".join(f'    "{name}";\n' for name in names)
    return "{\n" + (f"  global:\n{listed}" if names else "") + "  local: *;\n};\n"


TRAITS = Traits(
    name="elf",
    title="ELF",
    system="linux",
    sized_exports=True,
    takes_debug_file=True,
    tooling=Tooling(
        recipes=recipes_for,
        drop_dependency="Link with `-Wl,--as-needed`, or take it out of `target_link_libraries`.",
        hide_exports="Compile with `-fvisibility=hidden` (CMake: `CXX_VISIBILITY_PRESET hidden`) "
        "and mark the API",
        export_list=ExportList("map", _version_script),
        usual_padding=lambda page_size, sections: max(2 * page_size, 16 << 10),
        version_entry_size=2,
    ),
)


def recognize(head: bytes) -> str | None:
    return "elf" if head.startswith(b"\x7fELF") else None
