"""Tiny literal snapshots, for testing what comes after measuring."""

from sizeguard.snapshot.model import (
    Artifact,
    ArtifactMetrics,
    Binary,
    BinaryMetrics,
    ByteClass,
    Member,
    Part,
    Snapshot,
    Symbols,
    Toolchain,
)


def binary(path="pkg/libx.so", *, size=1000, exports=None, internal=(), metrics=None, **fields):
    """Without `exports`, a binary as measuring only sizes leaves it."""
    symbols = None
    if exports is not None:
        names = [*exports, *internal]
        zeros = [0] * len(names)
        exported = [name in exports for name in names]
        symbols = Symbols(names, zeros, zeros, exported, zeros, zeros, zeros, zeros)
    figures = {
        "file_size": size,
        "compressed_size": size // 2,
        "stripped_size": size,
        "allocated_size": size,
        "text_size": size,
        "exports": len(exports or ()),
        "dependencies": len(fields.get("dependencies", ())),
    }
    defaults = {
        "format": "elf",
        "arch": "x86_64",
        "kind": "library",
        "stripped": False,
        "names": "exports" if fields.get("stripped") else "symbols",
        "dependencies": [],
        "classes": {ByteClass.CODE: size},
        "sections": [],
        "parts": [Part(".text", ByteClass.CODE, size)],
        "toolchain": Toolchain(),
        "symbols": symbols,
    }
    return Binary(
        path=path, metrics=BinaryMetrics(**figures | (metrics or {})), **defaults | fields
    )


def wheel(*binaries, name="pkg-1.0-py3-none-any.whl", size=5000, files=(), **fields):
    members = [Member(item.path, "binary", item.metrics.file_size, None, None) for item in binaries]
    members += [Member(path, "data", 1, None, None) for path in files]
    metrics = ArtifactMetrics(size, sum(member.size for member in members), len(members))
    return Artifact(
        name=name, kind="wheel", metrics=metrics, binaries=list(binaries), members=members, **fields
    )


def snapshot(*artifacts, errors=()):
    return Snapshot(artifacts=list(artifacts), errors=list(errors))
