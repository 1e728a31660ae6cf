"""Rules about files as they are shipped: stripping, padding and compression."""

from collections.abc import Iterator

from sizeguard.analysis.advice.commands import shrink_command
from sizeguard.analysis.advice.download import USUAL_RATIO
from sizeguard.analysis.advice.result import Suggestion
from sizeguard.analysis.advice.subject import Subject
from sizeguard.snapshot.knowledge import nested_in
from sizeguard.snapshot.model import INSIDE, Artifact, ByteClass, Member
from sizeguard.system.grouping import grouped
from sizeguard.system.patterns import lazy_pattern
from sizeguard.system.wording import counted, percent, short_size
from sizeguard.toolchains.linkers import Linker, linker_of

_LARGE_PAGES = ("aarch64", "arm", "ppc64", "ppc64le", "loongarch64", "mips", "mips64")
_KEEP_NAMES = "Keep the unstripped file, for crash reports and `--debug-file`."
_SMALLEST_GAIN = 1024
_WORTH_RECOMPRESSING = 0.01  # of the download; the error of the sample stays well below it
_WORTH_DEFLATING = 0.9  # packers store what shrinks less
# Where nothing was compressed while measuring, only names tell what would shrink.
_TEXT = lazy_pattern(r"(?i)\.(py[ix]?|px[di]|[ch](pp)?|cuh?|txt|md|rst|json|xml|html|css|js|csv)$")


def unstripped(subject: Subject) -> Iterator[Suggestion]:
    binary, linker = subject.binary, subject.tools.linker
    size, classes = binary.metrics.file_size, binary.classes
    saving = size - subject.shipped_size
    tables = {
        "symbols": classes[ByteClass.STATIC_SYMBOLS],
        "debug information": classes[ByteClass.DEBUG],
    }
    gaps = max(0, saving - sum(tables.values()))  # strip also closes patchelf's gaps
    if subject.is_patched:  # it has to be stripped first, and patchelf then opens them again
        saving, gaps = saving - gaps, 0
    if not linker or binary.stripped or saving < max(256, size // 100):
        return
    amounts = (tables | {"gaps": gaps}).items()
    held = " and ".join(f"{short_size(n)} of {what}" for what, n in amounts if n * 20 > saving)
    fix, caveat = _strip_fix(subject, linker)
    if linker.is_shrinkable and (command := shrink_command(subject.artifact)):
        fix = f"{command} strips it. Or r{fix[1:]}"
    yield Suggestion(
        subject=binary.path,
        claims={"static": {0: saving - gaps}, "padding": {0: gaps}},
        evidence=f"It holds {held} that the loader never reads.",
        fix=fix,
        caveat=caveat,
    )


def _strip_fix(subject: Subject, linker: Linker) -> tuple[str, str]:
    """Return the fix and its caveat."""
    tools, language = subject.tools, subject.tools.language
    if not linker.strip:
        by_flag = f"Link with `{linker.strip_flag}`{linker.strip_note}."
        how = tools.setting("strip_in_link") or by_flag
        return how, "Link once more with names, for crash reports and `--debug-file`."
    run = f"Run `{linker.strip}` on"
    order = " `strip` can break a file that patchelf has changed." * subject.is_patched
    if tools.is_vendored:
        when = "the wheel is repaired" if subject.artifact.wheel else "it is bundled"
        return f"{run} the original library, before {when}.", _KEEP_NAMES + order
    how, caveat = f"{run} {language.file_to_strip}", _KEEP_NAMES
    if subject.is_patched:
        how += " before the wheel is repaired"
    if setting := tools.setting("strip", linker.strip_flag):
        how += f", {setting}"
    if tools.map_flag and tools.back_end.has_link_flags:
        flags = language.link_arguments.format(tools.map_flag)
        caveat += f" {language.stripping_link} leaves none: then write a map with `{flags}`."
    return f"{how}.", caveat + order


def unstripped_archives(artifact: Artifact) -> Iterator[Suggestion]:
    """Only static libraries: in a compressed archive, the saving in installed bytes is unknown."""
    by_archive = grouped(
        nested_in(artifact).binaries, lambda binary: binary.path.partition(INSIDE)[0]
    )
    for member in artifact.members:
        objects = by_archive.get(member.path, []) if member.kind == "static_library" else []
        saving = sum(item.classes[ByteClass.DEBUG] for item in objects if not item.stripped)
        if saving and (linker := linker_of(objects[0])):
            fix = f"Run `{linker.strip_archive}` on it, or compile without debug information."
            caveat = "A full strip removes the symbols that linking against it needs."
            if any(s.name.startswith(".gnu.lto_") for item in objects for s in item.sections):
                fix = "Compile it with `-g0`."
                caveat = "It holds GCC's LTO objects, which no longer link once they are stripped."
            yield Suggestion(
                subject=member.path,
                claims={f"debug {member.path}": {0: saving}},
                evidence=f"A static library holds {short_size(saving)} of debug information:",
                names=[member.path],
                fix=fix,
                caveat=caveat,
            )


def padding(subject: Subject) -> Iterator[Suggestion]:
    """Padding beyond what it takes to align a few segments to the system's page size."""
    binary, linker = subject.binary, subject.tools.linker
    if not linker:
        return
    found, size = binary.classes[ByteClass.PADDING], binary.metrics.file_size
    page = 64 << 10 if binary.arch in _LARGE_PAGES else 4 << 10
    saving = found - linker.usual_padding(page, len(binary.sections))
    if saving < max(64 << 10, size // 25):
        return
    fix, usual = linker.other_padding, linker.usual_alignment or page
    if linker.alignment_flag and (binary.page_size or 0) > usual:
        flag = f"{linker.alignment_flag}{usual}"
        fix = f"{subject.tools.language.linking_with(flag)}."
        if subject.tools.is_vendored:
            fix = f"It is another project's library: bundle a build that was linked with `{flag}`."
    yield Suggestion(
        subject=binary.path,
        claims={"padding": {0: saving}},
        evidence=f"{short_size(found)}, {percent(found, size)} of the file, is filler.",
        fix=fix,
        caveat="Filler compresses well, so the download shrinks little.",
    )


def uncompressed(artifact: Artifact) -> Iterator[Suggestion]:
    """Members of a zip that are stored, and that deflate would shrink."""
    measured = artifact.deflated_sizes
    stored = {member.path: member for member in artifact.members if member.is_stored}
    sizes = {
        path: _guessed(member) if measured is None else measured.get(path, member.size)
        for path, member in stored.items()
    }
    sizes = {path: n for path, n in sizes.items() if n < _WORTH_DEFLATING * stored[path].size}
    gains = {path: (stored[path].compressed_size or 0) - n for path, n in sizes.items()}
    if sum(gains.values()) < _SMALLEST_GAIN:
        return
    held = short_size(sum(stored[path].size for path in sizes))
    yield Suggestion(
        subject=artifact.name,
        deflated_files=sizes,
        download_saving=sum(gains.values()),
        download_basis="ratio" if measured is None else "compressed",
        evidence=f"{counted(len(sizes), 'file')} of {held} {'is' if len(sizes) == 1 else 'are'} "
        "stored without compression.",
        names=sorted(gains, key=lambda path: -gains[path])[:3],
        fix=f"{shrink_command(artifact)} deflates them. Or pass `ZIP_DEFLATED` to `zipfile`, "
        "which stores by default.",
        caveat=None
        if artifact.kind == "wheel"
        else "A file that is mapped straight from the archive, as in an APK, has to stay stored.",
    )


def recompress(artifact: Artifact) -> Iterator[Suggestion]:
    gain, size = artifact.recompression_gain or 0, artifact.metrics.file_size
    if gain >= max(4 * _SMALLEST_GAIN, _WORTH_RECOMPRESSING * size):
        yield Suggestion(
            subject=artifact.name,
            recompresses=True,
            download_saving=gain,
            download_basis="compressed",
            evidence=f"By a sample, a better compressor takes {percent(gain, size)} off it.",
            fix=f"{shrink_command(artifact)} deflates it again, with libdeflate.",
        )


def _guessed(member: Member) -> int:
    shrinks = member.kind in ("binary", "static_library", "debug") or _TEXT.search(member.path)
    return round(member.size * USUAL_RATIO) if shrinks else member.size
