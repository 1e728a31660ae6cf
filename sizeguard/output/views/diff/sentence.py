"""The sentence that opens a diff: what happened, how much and why."""

from collections.abc import Sequence
from typing import NamedTuple

from sizeguard.analysis.breakdown.files import ZIP_OVERHEAD
from sizeguard.analysis.causes.hints import UNNAMED
from sizeguard.analysis.compare.result import (
    ArtifactDiff,
    BinaryDiff,
    Cause,
    Change,
    ContentChange,
    change,
)
from sizeguard.output.views.common.changes import relative, remark, row_name
from sizeguard.output.views.common.document import Name, Words
from sizeguard.output.views.common.marks import mark
from sizeguard.snapshot.model import NOT_PACKED
from sizeguard.system.wording import counted, short_size, signed

_UNKNOWN = "bytes whose owner is unknown"
_STRIPPABLE = ("[static_symbols]", "[debug]")
_WORTH_TELLING = 0.1  # of all that changed in an artifact


class _Part(NamedTuple):
    words: Words
    delta: int


def is_package(artifact: ArtifactDiff) -> bool:
    return artifact.kind not in NOT_PACKED


def is_lone(artifact: ArtifactDiff) -> bool:
    """Whether it is nothing but one binary."""
    sizes = [binary.metrics["file_size"] for binary in artifact.binaries]
    return sizes == [artifact.metrics["file_size"]]


def is_slice(binary: BinaryDiff, artifact: ArtifactDiff) -> bool:
    return sum(other.path == binary.path for other in artifact.binaries) > 1


def overall_sentence(artifacts: Sequence[ArtifactDiff], changed: Sequence[ArtifactDiff]) -> Words:
    sizes = [artifact.metrics["file_size"] for artifact in artifacts]
    total = change(sum(size.old or 0 for size in sizes), sum(size.new or 0 for size in sizes))
    first = changed[0]
    delta = first.metrics["file_size"].delta or 0
    if len(artifacts) == 1:
        return Name(first.name), f" was {first.status} ({_amount(delta)})."
    subject = "download" if all(map(is_package, artifacts)) else "size"
    count = f"{len(changed):,} of {counted(len(artifacts), 'artifact')}"
    said = f"{count} changed, and the total {subject} {_moved(total)}"
    if not delta:
        return (f"{said}.",)
    why: Words = (f", which was {first.status}",)
    if first.status == "changed":
        why = _artifact_why(first) if _is_divided(first) or not is_package(first) else ()
    return f"{said}; the largest change is ", Name(first.name), f" ({_amount(delta)})", *why, "."


def artifact_sentence(artifact: ArtifactDiff, binary: BinaryDiff | None, filtered: bool) -> Words:
    """`binary` is the one that is shown first. With a filter its rows do not explain it."""
    moved = _moved(artifact.metrics["file_size"])
    words: Words = (Name(artifact.name), f" {moved}")
    if is_package(artifact):
        installed = f" and the installed size {_moved(artifact.metrics['installed_size'])}"
        words = (f"The download {moved}" + installed * (not _is_divided(artifact)),)
    if is_lone(artifact):
        return *words, *(() if filtered else _artifact_why(artifact)), "."
    words += _artifact_why(artifact)
    if binary and binary.status == "changed" and not filtered and _matters(binary, artifact):
        words += ("; " + "installed, " * is_package(artifact), *_called(binary, artifact, words))
        words += (f" {_moved(binary.metrics['file_size'])}", *_binary_why(binary))
    return (*words, ".")


def _called(binary: BinaryDiff, artifact: ArtifactDiff, so_far: Words) -> Words:
    name = Name(_file_name(binary.path))
    is_named = [span for span in so_far[1:] if isinstance(span, Name)] == [name]
    if not is_slice(binary, artifact):
        return ("that binary",) if is_named else (name,)
    part = Name(binary.arch), " slice"
    return (
        ("its ", *part) if is_named or not is_package(artifact) else ("the ", *part, " of ", name)
    )


def _is_divided(artifact: ArtifactDiff) -> bool:
    """Whether its rows are download bytes, which a tar cannot tell."""
    return all(row.download for row in artifact.contents)


def _matters(binary: BinaryDiff, artifact: ArtifactDiff) -> bool:
    own = sum(abs(row.weight.delta) for row in artifact.contents if row.name == binary.path)
    total = sum(abs(row.weight.delta) for row in artifact.contents)
    return bool(binary.metrics["file_size"].delta) and own >= _WORTH_TELLING * total


def _artifact_why(artifact: ArtifactDiff) -> Words:
    size = artifact.metrics["file_size"]
    if is_lone(artifact):
        return _binary_why(artifact.binaries[0])
    if artifact.kind == "binary":  # of a fat one, only a slice that came or went is told here
        odd = [binary for binary in artifact.binaries if binary.status in ("added", "removed")]
        if len(odd) != 1 or not is_slice(odd[0], artifact):
            return ()
        return ", as its ", Name(odd[0].arch), f" slice was {odd[0].status}"
    if artifact.compression and 2 * artifact.compression.delta / (size.delta or 1) > 1:
        return (f", mostly because {artifact.compression.note}",)
    binaries = {binary.path for binary in artifact.binaries}
    return _why([_content_part(row, row.name in binaries) for row in artifact.contents])


def _content_part(row: ContentChange, is_binary: bool) -> _Part:
    if row.name == ZIP_OVERHEAD:
        return _Part(("the zip's own headers",), row.weight.delta)
    state = "new " if not row.files.old else "removed " if not row.files.new else ""
    name = Name(_file_name(row.name) if is_binary else row.name)
    return _Part((f"the {state}", name) if state else (name,), row.weight.delta)


def _binary_why(binary: BinaryDiff) -> Words:
    net = binary.metrics["file_size"].delta or 0
    # Stripping one build also moves bytes between owners, which then only look like causes.
    tables = [group for group in binary.groups if group.name in _STRIPPABLE]
    if net and 0.5 < sum(group.delta for group in tables) / net < 1.5:
        return _why(list(map(_group_part, tables)), mostly=True)
    unknown = sum(group.delta for group in binary.groups if group.name.startswith(UNNAMED))
    known = [_group_part(group) for group in binary.groups if not group.name.startswith(UNNAMED)]
    return _why([*known, _Part((_UNKNOWN,), unknown)])


def _group_part(group: Cause) -> _Part:
    name = row_name(group.name)
    said = remark(group) if group.named else ""
    state = "new " if said.startswith("new") else "removed " if said.startswith("gone") else ""
    article = f"the {state}" * bool(state or isinstance(name, str))
    return _Part((article + mark(group), name), group.delta)


def _why(parts: Sequence[_Part], mostly: bool = False) -> Words:
    """A part is "mostly" the cause if it is over half, and little pulls the other way."""
    net = sum(part.delta for part in parts)
    if not net:
        return ()
    ranked = sorted(parts, key=lambda part: -part.delta / net)
    leader, opposite = ranked[0], ranked[-1]
    against = -opposite.delta / net
    if not mostly and against >= 0.5 and against >= leader.delta / net / 4:
        return ", led by ", *_with_amount(leader), ", despite ", *_with_amount(opposite)
    if mostly or 0.5 < leader.delta / net <= 1.5:
        return ", mostly ", *leader.words
    return ", led by ", *_with_amount(leader)


def _with_amount(part: _Part) -> Words:
    return *part.words, f" ({_amount(part.delta)})"


def _moved(size: Change) -> str:
    if not size.delta:
        return "neither grew nor shrank"
    verb = "grew" if size.delta > 0 else "shrank"
    return f"{verb} by {short_size(abs(size.delta))}{relative(size)}"


def _amount(delta: float) -> str:
    return signed(delta, short_size(delta))


def _file_name(path: str) -> str:
    return path.rpartition("/")[2]
