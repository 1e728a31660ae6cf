"""Small stripped binaries with literal evidence, for testing how it is shown."""

from zlib import crc32

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.summary import summarize
from sizeguard.snapshot.model import Basis, Blob, ByteClass, Evidence, Part, Pieces
from support import snapshots

APP = Evidence("panic location", "app", "app::main", "src/main.rs")
IDNA = Evidence("panic location", "idna", "idna::uts46", "idna-1.0.3/src/uts46.rs", "1.0.3")
LOG = Evidence("go package", "example.org/kit", "example.org/kit/log", version="v1.2.0")

BEFORE = [("main", 5000, APP, Basis.EVIDENCE), ("start", 2000, None, Basis.NONE)]
AFTER = [
    *BEFORE,
    ("map", 30_000, IDNA, Basis.EVIDENCE),
    ("beside", 10_000, IDNA, Basis.NEIGHBOURS),
    ("called", 5000, IDNA, Basis.CALLERS),
]
GO = [
    ("example.org/kit/log.Print", 900, LOG, Basis.EXACT),
    ("example.org/kit/log.Fatal", 300, LOG, Basis.EXACT),
]


def text_blob(begins):
    return Blob("text", begins, 1, {ByteClass.RODATA: 8000}, 0)


def stripped_library(functions, *, path="pkg/libx.so", blobs=(), **fields):
    """Each function is (label, size, evidence, basis). One label and size is the same code.

    Only an exact function keeps its label as a name. The first one uses all the blobs' bytes.
    """
    labels, sizes, found, bases = map(list, zip(*functions, strict=True))
    evidence, zeros = list(dict.fromkeys(filter(None, found))), [0] * len(sizes)
    rodata = sum(blob.size for blob in blobs)
    parts = [Part(".text", ByteClass.CODE, sum(sizes)), Part(".rodata", ByteClass.RODATA, rodata)]
    checksums = [crc32(repr(function[:2]).encode()) for function in functions]
    pieces = Pieces(
        name=[label * (basis == Basis.EXACT) for label, basis in zip(labels, bases, strict=True)],
        part=zeros,
        size=sizes,
        unwind=zeros,
        relocations=zeros,
        rodata=[rodata, *zeros[1:]],
        data=zeros,
        fingerprint=checksums,
        literals=checksums,
        evidence=[evidence.index(item) if item else -1 for item in found],
        basis=list(map(int, bases)),
    )
    binary = snapshots.binary(
        path,
        size=sum(sizes) + rodata,
        exports=[],
        stripped=True,
        metrics={"text_size": sum(sizes)},
        classes={part.kind: part.size for part in parts},
        parts=parts,
        pieces=pieces,
        evidence=evidence,
        blobs=list(blobs),
        **{"inference": True, "references": "code"} | fields,
    )
    return summarize(binary, Grouping())
