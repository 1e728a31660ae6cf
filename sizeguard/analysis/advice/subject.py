"""What a rule looks at: a binary, and the others that could be loaded with it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

from sizeguard.analysis.advice.back_ends import back_end_of
from sizeguard.analysis.language import Language, language_of
from sizeguard.analysis.pairing.names import dependency_key
from sizeguard.formats import traits_of
from sizeguard.formats.traits import Recipes, Tooling
from sizeguard.snapshot.model import NO_SYMBOLS, Artifact, Binary, ByteClass, Symbols

# Where auditwheel, delocate and delvewheel put other projects' libraries; and compilers' runtimes.
_VENDORED = re.compile(
    r"(?i)(^|/)([^/]*\.(dy)?libs/|(msvcp|vcruntime|vcomp|concrt)\d"
    r"|lib(stdc\+\+|c\+\+|gcc_s|gfortran|quadmath|[gi]?omp5?)[-.])"
)


@dataclass(eq=False)
class Subject:
    artifact: Artifact
    binary: Binary
    peers: "list[Subject]" = field(default_factory=list)  # other files that could be loaded with it

    @property
    def symbols(self) -> Symbols:
        return self.binary.symbols or NO_SYMBOLS

    @property
    def tooling(self) -> Tooling | None:
        """None for a format that this version does not know."""
        return traits_of(self.binary.format).tooling

    @property
    def recipes(self) -> Recipes | None:
        return self.tooling.recipes(self.binary) if self.tooling else None

    @property
    def is_vendored(self) -> bool:
        """Whoever ships it cannot change how it is compiled."""
        return bool(_VENDORED.search(self.binary.path))

    @property
    def is_patched(self) -> bool:
        """auditwheel runs patchelf on what it bundles, and on what needs that."""
        bundled = (peer for peer in (self, *self.peers) if peer.artifact is self.artifact)
        return (
            self.binary.format == "elf"
            and self.artifact.wheel is not None
            and any(
                ".libs/" in peer.binary.path and (peer is self or peer.keys & self.needs)
                for peer in bundled
            )
        )

    @cached_property
    def language(self) -> Language:
        """maturin builds only Rust, which the binary itself may not show."""
        found = language_of(self.binary)
        by_maturin = back_end_of(self.artifact) == "maturin" and not self.is_vendored
        return "rust" if found == "c" and by_maturin else found

    @property
    def is_go(self) -> bool:
        return self.language == "go"

    @property
    def is_rust(self) -> bool:
        return self.language == "rust"

    @property
    def shipped_size(self) -> int:
        return self.binary.metrics.stripped_size or self.binary.metrics.file_size

    @cached_property
    def keys(self) -> set[str]:
        """How others name it as a dependency."""
        return {dependency_key(name) for name in (self.binary.path, self.binary.soname) if name}

    @cached_property
    def needs(self) -> set[str]:
        return set(map(dependency_key, self.binary.dependencies))

    @cached_property
    def exports(self) -> dict[str, int]:
        """Each export's row."""
        names = self.symbols.name
        return {names[row]: row for row in compress(range(len(names)), self.symbols.exported)}

    @cached_property
    def imports(self) -> set[str]:
        return {name for names in self.binary.imports.values() for name in names}

    @cached_property
    def code_parts(self) -> set[int]:
        return {n for n, part in enumerate(self.binary.parts) if part.kind is ByteClass.CODE}

    @cached_property
    def users(self) -> "list[Subject]":
        return [peer for peer in self.peers if peer.needs & self.keys]

    def removal(self, rows: Iterable[int]) -> dict[str, dict[int, int]]:
        """What goes with these functions. Static symbols are left to the `unstripped` rule."""
        s, listed = self.symbols, list(rows)
        return {
            "body": {row: s.size[row] + s.unwind[row] + s.relocations[row] for row in listed},
            "export": {row: s.dynamic_symbols[row] for row in listed},
        }
