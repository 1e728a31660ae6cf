"""WebAssembly modules and objects: browsers, WASI and Pyodide."""

from collections.abc import Sequence

from sizeguard.formats.traits import ExportList, Tooling, Traits
from sizeguard.formats.wasm.recipes import recipes_for

MAGIC = b"\0asm"
PREAMBLE = MAGIC + b"\1\0\0\0"


def _linker_arguments(names: Sequence[str]) -> str:
    return "--no-export-dynamic\n" + "".join(f"--export={name}\n" for name in names)


TRAITS = Traits(
    name="wasm",
    title="WebAssembly",
    system="wasm",
    sized_exports=True,
    takes_debug_file=True,
    dwarf_hint="build with -g, or pass this very link's unstripped module as --debug-file",
    text_section="code",
    is_portable=True,
    tooling=Tooling(
        recipes=recipes_for,
        drop_dependency="Take it out of `target_link_libraries`.",
        hide_exports="Compile with `-fvisibility=hidden` and mark the API",
        export_list=ExportList("rsp", _linker_arguments),
        extension_exports="With pyodide-build, pass `--exports pyinit` instead.",
        shared_library_section="dylink",
        usual_padding=lambda page_size, sections: 0,
        unbundled_is_system=True,
    ),
)


def recognize(head: bytes) -> str | None:
    """A file that ends inside its preamble is cut short, which the reader will say."""
    return "wasm" if head.startswith(MAGIC) and PREAMBLE.startswith(head[:8]) else None


def describe_foreign(head: bytes) -> tuple[str, str]:
    """For a file that has the magic and is not recognized: what it is, and what to do."""
    if head[6:8] == b"\1\0":
        return (
            "a WebAssembly component, not a core module",
            "measure the modules that it was made from",
        )
    version = int.from_bytes(head[4:8], "little")
    return f"WebAssembly of version {version}, not 1", "build or download it again"
