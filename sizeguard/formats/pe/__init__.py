"""PE images and COFF objects: Windows."""

from collections.abc import Sequence

from sizeguard.formats.traits import ExportList, Tooling, Traits


def _module_definition(names: Sequence[str]) -> str:
    return "EXPORTS\n" + "".join(f"    {name}\n" for name in names)


TRAITS = Traits(
    name="pe",
    title="PE",
    system="windows",
    spellings=("coff",),
    ignores_case=True,
    native_parser=True,
    tooling=Tooling(
        strip="Run `strip --strip-unneeded`, or link with `-s`.",
        fold_code="Compile with `/Gy` and link with `/OPT:ICF`.",
        drop_dependency="Take it out of `target_link_libraries`.",
        hide_exports="Turn `WINDOWS_EXPORT_ALL_SYMBOLS` off and mark only the API "
        "`__declspec(dllexport)`",
        export_list=ExportList("/DEF:FILE", "def", _module_definition),
        has_visibility=False,
        usual_padding=lambda page_size, sections: 4096 * sections,
        reduce_padding="Lower `/FILEALIGN`, and look for sections with a very large alignment.",
        unbundled_is_system=True,
    ),
)
