"""Rules about files as they are shipped: stripping and padding."""

from collections.abc import Iterator, Sequence

from sizeguard.analysis.advice.fixes import Fix, padding_fix, strip_fix
from sizeguard.analysis.advice.result import Advice, Claims, Suggestion, total
from sizeguard.analysis.advice.subject import Subject
from sizeguard.snapshot.knowledge import nested_in
from sizeguard.snapshot.model import INSIDE, Artifact, ByteClass
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import percent, short_size

_LARGE_PAGES = ("aarch64", "arm", "ppc64", "ppc64le", "loongarch64", "mips", "mips64")


def unstripped(subject: Subject) -> Iterator[Suggestion]:
    binary, recipes = subject.binary, subject.recipes
    size, classes = binary.metrics.file_size, binary.classes
    saving = size - subject.shipped_size
    tables = {
        "symbols": classes[ByteClass.STATIC_SYMBOLS],
        "debug information": classes[ByteClass.DEBUG],
    }
    gaps = max(0, saving - sum(tables.values()))  # strip also closes patchelf's gaps
    if subject.is_patched:  # it has to be stripped first, and patchelf then opens them again
        saving, gaps = saving - gaps, 0
    if not recipes or binary.stripped or saving < max(256, size // 100):
        return
    amounts = (tables | {"gaps": gaps}).items()
    held = " and ".join(f"{short_size(n)} of {what}" for what, n in amounts if n * 20 > saving)
    evidence = f"It holds {held} that the loader never reads."
    claims = {"static": {0: saving - gaps}, "padding": {0: gaps}}
    yield _estimate("unstripped", binary.path, claims, evidence, strip_fix(subject, recipes))


def unstripped_archives(artifact: Artifact) -> Iterator[Suggestion]:
    """Only static libraries: in a compressed archive, the saving in installed bytes is unknown."""
    by_archive = grouped(
        nested_in(artifact).binaries, lambda binary: binary.path.partition(INSIDE)[0]
    )
    for member in artifact.members:
        objects = by_archive.get(member.path, []) if member.kind == "static_library" else []
        saving = sum(item.classes[ByteClass.DEBUG] for item in objects if not item.stripped)
        if saving and (recipes := Subject(artifact, objects[0]).recipes):
            evidence = f"A static library holds {short_size(saving)} of debug information:"
            fix = Fix(
                f"Run `{recipes.strip_archive}` on it, or compile without debug information.",
                "A full strip removes the symbols that linking against it needs.",
            )
            claims = {f"debug {member.path}": {0: saving}}
            yield _estimate("unstripped-archive", member.path, claims, evidence, fix, [member.path])


def padding(subject: Subject) -> Iterator[Suggestion]:
    """Padding beyond what it takes to align a few segments to the system's page size."""
    binary, tooling = subject.binary, subject.tooling
    if not tooling:
        return
    found = binary.classes[ByteClass.PADDING]
    page = 64 << 10 if binary.arch in _LARGE_PAGES else 4 << 10
    saving = found - tooling.usual_padding(page, len(binary.sections))
    if saving < max(64 << 10, binary.metrics.file_size // 25):
        return
    share = percent(found, binary.metrics.file_size)
    evidence = f"{short_size(found)}, {share} of the file, is filler."
    fix = Fix(
        padding_fix(subject, tooling.recipes(binary), page),
        "Filler compresses well, so the download shrinks little.",
    )
    yield _estimate("padding", binary.path, {"padding": {0: saving}}, evidence, fix)


def _estimate(
    rule: str, path: str, claims: Claims, evidence: str, fix: Fix, names: Sequence[str] = ()
) -> Suggestion:
    advice = Advice(
        rule=rule,
        subject=path,
        saving=total(claims),
        certainty="estimate",
        evidence=evidence,
        names=list(names),
        fix=fix.text,
        caveat=fix.caveat,
    )
    return Suggestion(advice, claims)
