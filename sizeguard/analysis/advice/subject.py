"""What a rule looks at: a binary, and the others that could be loaded with it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import NamedTuple

from sizeguard.analysis.pairing.names import dependency_key
from sizeguard.snapshot.model import NO_SYMBOLS, Artifact, Binary, ByteClass, Forward, Symbols
from sizeguard.toolchains import Tools, tools_of


class Repeats(NamedTuple):
    """What a binary holds that its siblings hold too."""

    symbols: list[int]  # rows of the functions that an earlier sibling has
    pieces: list[int]
    source: str  # the sibling that has most of them
    memory_view_users: int  # the Cython modules with that support code; 0 if it is none of them


@dataclass(eq=False)
class Subject:
    artifact: Artifact
    binary: Binary
    peers: "list[Subject]" = field(default_factory=list)  # other files that could be loaded with it
    # The artifact's own binaries for this machine that stay in it, this one among them.
    siblings: "Sequence[Subject]" = ()
    # Of `siblings`, worked out once and kept on the first.
    repeats: "dict[Subject, Repeats] | None" = None

    @property
    def symbols(self) -> Symbols:
        return self.binary.symbols or NO_SYMBOLS

    @cached_property
    def tools(self) -> Tools:
        return tools_of(self.binary, self.artifact)

    @property
    def is_patched(self) -> bool:
        """auditwheel runs patchelf on what it bundles, and on what needs that."""
        if self.binary.format != "elf" or self.artifact.wheel is None:
            return False
        needed = (p for p in self.peers if p.artifact is self.artifact and p.keys & self.needs)
        return any(".libs/" in subject.binary.path for subject in (self, *needed))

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
    def is_extension(self) -> bool:
        return any(name.startswith(("PyInit", "PyModExport")) for name in self.exports)

    @cached_property
    def imports(self) -> set[str]:
        return {name for names in self.binary.imports.values() for name in names}

    @cached_property
    def code_parts(self) -> set[int]:
        return {n for n, part in enumerate(self.binary.parts) if part.kind is ByteClass.CODE}

    @cached_property
    def users(self) -> "list[Subject]":
        """A DLL does not list as a dependency the one that it forwards to."""
        keys = self.keys
        return [
            peer
            for peer in self.peers
            if not keys.isdisjoint(peer.needs) or (peer.binary.forwards and peer.forwards_to(keys))
        ]

    def forwards_to(self, keys: set[str]) -> list[Forward]:
        return [item for item in self.binary.forwards if dependency_key(item.library) in keys]

    def removal(self, rows: Iterable[int]) -> dict[str, dict[int, int]]:
        """What goes with these functions. Static symbols are left to the `unstripped` rule."""
        s, listed = self.symbols, list(rows)
        return {
            "body": {row: s.size[row] + s.unwind[row] + s.relocations[row] for row in listed},
            "export": {row: s.dynamic_symbols[row] for row in listed},
        }
