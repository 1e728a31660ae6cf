"""Globs that match a name today and in the next release."""

import re
from collections.abc import Iterable

from sizeguard.analysis.identity import archive_without_version, without_version
from sizeguard.system.globs import path_matcher

_GAP = "\0"  # no file name holds it, so it survives escaping


def library_glob(path: str, siblings: Iterable[str] = ()) -> str:
    gapped = without_version(path, _GAP)
    if path.endswith(".pyd"):
        # On Windows the stable ABI has no tag, so its dot may go too, unless a sibling needs it.
        loose = _glob(path, gapped, keep_marks=False)
        matched = filter(path_matcher([loose]), siblings)
        if all(without_version(other) == without_version(path) for other in matched):
            return loose
    return _glob(path, gapped, keep_marks=True)


def dependency_glob(name: str, *, ignore_case: bool) -> str:
    name = name.rpartition("/")[2] or name
    name = name.lower() if ignore_case else name
    # The parts of the Windows C runtime come and go with the functions that are called.
    return "api-ms-win-crt-*.dll" if name.startswith("api-ms-win-crt-") else library_glob(name)


def artifact_glob(name: str) -> str:
    """A wheel's glob leaves open its version, its Python and the oldest system it supports."""
    name = name.rpartition("/")[2]
    fields = name.removesuffix(".whl").split("-")
    if not name.endswith(".whl") or len(fields) < 5:
        return _glob(name, archive_without_version(name, _GAP), keep_marks=True)
    tag = fields[-1].rpartition(".")[2]
    platform = re.sub(r"^((?:many|musl)linux|macosx|ios|android)[\d_]*_", rf"\1{_GAP}_", tag)
    return _escaped(f"{fields[0]}-{_GAP}-{platform}.whl")


def _glob(name: str, gapped: str, *, keep_marks: bool) -> str:
    """The mark before a gap stays, or `lib.*.so` would also match `libarrow.so`."""
    pieces = re.split(f"{_GAP}+", gapped)
    gaps = re.fullmatch("(.+?)".join(map(re.escape, pieces)), name, re.DOTALL)
    if gaps and keep_marks:
        marks = [gap[0] if gap[0] in ".-_" else "" for gap in gaps.groups()]
        pieces = [piece + mark for piece, mark in zip(pieces, [*marks, ""], strict=True)]
    return _escaped(_GAP.join(pieces))


def _escaped(gapped: str) -> str:
    """`?` stands for what a budget file would not read back as it is."""
    text = re.sub(r"[*?\[]", r"[\g<0>]", gapped).replace(_GAP, "*")
    text = re.sub(r"\\|^ | $", "?", text)
    return "".join(character if character.isprintable() else "?" for character in text) or "*"
