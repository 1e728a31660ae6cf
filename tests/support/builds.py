"""Binaries from literal symbol lists, with figures that add up."""

from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.summary import summarize
from sizeguard.snapshot.model import Basis, ByteClass, Evidence, Part, Pieces, Symbols
from support import snapshots


def mangled(path, instance=None):
    """`m::A::f` as a function without parameters; with `instance`, the template `f<N>`."""
    parts = "".join(f"{len(part)}{part}" for part in path.split("::"))
    return f"_ZN{parts}Ev" if instance is None else f"_ZN{parts}ILi{instance}EEEvv"


def library(
    functions, *, path="pkg/libx.so", exports=(), padding=0, entry_cost=0, dynsym=0, **fields
):
    """`functions` maps mangled names to sizes. Each also has a static entry of `entry_cost`."""
    names, sizes = list(functions), list(functions.values())
    zeros = [0] * len(names)
    sections = {
        ByteClass.CODE: (".text", sum(sizes)),
        ByteClass.STATIC_SYMBOLS: (".symtab", entry_cost * len(names)),
        ByteClass.PADDING: ("[padding]", padding),
    }
    if dynsym:
        sections[ByteClass.DYNAMIC_SYMBOLS] = (".dynsym", dynsym)
    parts = [Part(name, kind, size) for kind, (name, size) in sections.items()]
    exported = [name in exports for name in names]
    binary = snapshots.binary(
        path,
        size=sum(part.size for part in parts),
        metrics={"text_size": sum(sizes), "exports": sum(exported)},
        classes=dict.fromkeys(ByteClass, 0) | {part.kind: part.size for part in parts},
        parts=parts,
        symbols=Symbols(
            names, zeros, sizes, exported, zeros, [entry_cost] * len(names), zeros, zeros
        ),
        **fields,
    )
    return summarize(binary, Grouping())


class Function(NamedTuple):
    owner: str | None
    size: int
    code: int  # its fingerprint
    literals: int = 0
    basis: Basis = Basis.EVIDENCE


def linked(functions, *, named=False, path="pkg/libx.so"):
    """A stripped library of these functions, in file order. With `named`, they have symbols."""
    zeros, (owners, sizes, codes, literals, bases) = (
        [0] * len(functions),
        map(list, zip(*functions, strict=True)),
    )
    names = [mangled(f"{f.owner or 'other'}::f{n}x{f.code}") for n, f in enumerate(functions)]
    binary = library(dict(zip(names, sizes, strict=True)), path=path, padding=1, stripped=not named)
    known = sorted(set(owners) - {None})
    if named:
        columns = {"rodata": zeros, "data": zeros, "fingerprint": codes, "literals": literals}
        symbols, pieces = replace(binary.symbols, **columns), Pieces(*[[]] * 11)
    else:
        symbols = Symbols(*[[]] * 8)
        pieces = Pieces(
            [""] * len(functions), zeros, sizes, zeros, zeros, zeros, zeros, codes, literals,
            evidence=[known.index(owner) if owner else -1 for owner in owners],
            basis=[basis.value if owner else 0 for owner, basis in zip(owners, bases, strict=True)],
        )  # fmt: skip
    evidence = [Evidence("type information", owner) for owner in known if not named]
    binary = replace(binary, symbols=symbols, pieces=pieces, evidence=evidence, inference=True)
    return summarize(binary, Grouping())


def build(*binaries, **fields):
    return snapshots.snapshot(snapshots.wheel(*binaries, **fields))
