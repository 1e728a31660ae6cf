"""Binaries from literal symbol lists, with figures that add up."""

from sizeguard.analysis.summary import Grouping, summarize
from sizeguard.snapshot.model import ByteClass, Part, Symbols
from support import snapshots


def mangled(path, instance=None):
    """`m::A::f` as a function without parameters; with `instance`, the template `f<N>`."""
    parts = "".join(f"{len(part)}{part}" for part in path.split("::"))
    return f"_ZN{parts}Ev" if instance is None else f"_ZN{parts}ILi{instance}EEEvv"


def library(functions, *, path="pkg/libx.so", exports=(), padding=0, entry_cost=0, **fields):
    """`functions` maps mangled names to sizes. Each also has a static entry of `entry_cost`."""
    names, sizes = list(functions), list(functions.values())
    zeros = [0] * len(names)
    sections = {
        ByteClass.CODE: (".text", sum(sizes)),
        ByteClass.STATIC_SYMBOLS: (".symtab", entry_cost * len(names)),
        ByteClass.PADDING: ("[padding]", padding),
    }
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


def build(*binaries, **fields):
    return snapshots.snapshot(snapshots.wheel(*binaries, **fields))
