"""Rules about files as they are shipped: stripping and padding."""

from collections.abc import Iterator

from sizeguard.analysis.advice.fixes import padding_fix, strip_fix
from sizeguard.analysis.advice.result import Advice, Suggestion
from sizeguard.analysis.advice.subject import Subject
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
    fix = strip_fix(subject, recipes)
    amounts = (tables | {"gaps": gaps}).items()
    held = " and ".join(f"{short_size(n)} of {what}" for what, n in amounts if n * 20 > saving)
    advice = Advice(
        rule="unstripped",
        subject=binary.path,
        saving=saving,
        certainty="estimate",
        evidence=f"It holds {held} that the loader never reads.",
        fix=fix.text,
        caveat=fix.caveat,
    )
    yield Suggestion(advice, {"static": {0: saving - gaps}, "padding": {0: gaps}})


def unstripped_archives(artifact: Artifact) -> Iterator[Suggestion]:
    """Only static libraries: in a compressed archive, the saving in installed bytes is unknown."""
    nested = artifact.nested.binaries if artifact.nested else []
    by_archive = grouped(nested, lambda binary: binary.path.partition(INSIDE)[0])
    for member in artifact.members:
        objects = by_archive.get(member.path, []) if member.kind == "static_library" else []
        saving = sum(item.classes[ByteClass.DEBUG] for item in objects if not item.stripped)
        if saving and (recipes := Subject(artifact, objects[0]).recipes):
            advice = Advice(
                rule="unstripped-archive",
                subject=member.path,
                saving=saving,
                certainty="estimate",
                evidence=f"A static library holds {short_size(saving)} of debug information:",
                names=[member.path],
                fix=f"Run `{recipes.strip_archive}` on it, or compile without debug information.",
                caveat="A full strip removes the symbols that linking against it needs.",
            )
            yield Suggestion(advice, {f"debug {member.path}": {0: saving}})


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
    advice = Advice(
        rule="padding",
        subject=binary.path,
        saving=saving,
        certainty="estimate",
        evidence=f"{short_size(found)}, {percent(found, binary.metrics.file_size)} of the file, "
        "is filler.",
        fix=padding_fix(subject, tooling.recipes(binary), page),
        caveat="Filler compresses well, so the download shrinks little.",
    )
    yield Suggestion(advice, {"padding": {0: saving}})
