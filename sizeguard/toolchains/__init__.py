"""The languages, linkers and build back ends: how each is recognised, and its flags and settings.

Each has a table of its own, and `tools_of` picks a binary's row from all three.
"""

import re
from typing import NamedTuple

from sizeguard.snapshot.model import Artifact, Binary
from sizeguard.toolchains.back_ends import BackEnd, back_end_of
from sizeguard.toolchains.languages import Language, Setting, language_of
from sizeguard.toolchains.linkers import Linker, linker_of

# Where auditwheel, delocate and delvewheel put other projects' libraries; and compilers' runtimes.
_VENDORED = re.compile(
    r"(?i)(^|/)([^/]*\.(dy)?libs/|(msvcp|vcruntime|vcomp|concrt)\d"
    r"|lib(stdc\+\+|c\+\+|gcc_s|gfortran|quadmath|[gi]?omp5?)[-.])"
)


class Tools(NamedTuple):
    """What built one binary."""

    language: Language
    linker: Linker | None  # None for GPU code, and for a format that this version does not know
    back_end: BackEnd
    is_vendored: bool  # whoever ships it cannot change how it is compiled

    @property
    def map_flag(self) -> str | None:
        """Makes the link write a map, as the language's compiler takes it. None if none does."""
        flag = self.linker.map_flag if self.linker and self.language.writes_map else None
        return flag and self.language.link_argument.format(flag)

    @property
    def optimize_for_size(self) -> str:
        flag = self.linker.optimize_for_size if self.linker else "-Os"
        return self.language.optimize_for_size or flag

    def setting(self, name: Setting, flag: str = "") -> str:
        """The back end's words for it, or else the language's; "" if neither has any."""
        settings = self.language.settings | self.back_end.settings.get(self.language.name, {})
        return settings.get(name, "").format(flag=flag)


def tools_of(binary: Binary, artifact: Artifact | None = None) -> Tools:
    """The wheel tells the back end, and with it a language that the binary itself may not show."""
    is_vendored = bool(_VENDORED.search(binary.path))
    back_end = back_end_of(None if is_vendored else artifact)
    return Tools(language_of(binary, back_end.language), linker_of(binary), back_end, is_vendored)


def map_hint(binary: Binary, artifact: Artifact | None = None) -> str | None:
    """None if a map or PDB was given, or would not help."""
    flag = tools_of(binary, artifact).map_flag
    if not flag or binary.has_exact_libraries or binary.kind == "object":
        return None
    return f"pass --debug-file the map from linking with {flag}"
