"""Where an artifact's files changed: by binary, folder and file type."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from sizeguard.analysis.breakdown.files import ZIP_OVERHEAD, by_directory, suffix_of, zip_overhead
from sizeguard.analysis.compare.binaries import status_of
from sizeguard.analysis.compare.result import ContentChange, MemberChange, Sizes
from sizeguard.analysis.pairing.members import Pair
from sizeguard.analysis.pairing.names import without_release
from sizeguard.snapshot.model import Artifact, Member
from sizeguard.system.grouping import grouped


def member_changes(pairs: Sequence[Pair[Member]]) -> Iterator[MemberChange]:
    return filter(_has_changed, map(_compared, pairs))


def content_changes(
    old: Artifact | None, new: Artifact | None, pairs: Sequence[Pair[Member]]
) -> list[ContentChange]:
    """The largest change first. Between zips the rows add up to the change in download."""
    before, after = (zip_overhead(side) if side else 0 for side in (old, new))
    zipped = before is not None and after is not None
    places = by_place(
        list(map(_compared, pairs)), lambda m: (m.compressed_delta or 0) if zipped else m.delta
    )
    rows = []
    for name, files in places:
        types = grouped(files, lambda file: suffix_of(file.path)) if files[1:] else {}
        parts = _ranked(_total(suffix, alike, zipped) for suffix, alike in types.items())
        rows.append(replace(_total(name, files, zipped), types=parts))
    if before is not None and after is not None:
        nothing, overhead = _sizes(0, 0), _sizes(before, after)
        rows.append(
            ContentChange(name=ZIP_OVERHEAD, files=nothing, installed=nothing, download=overhead)
        )
    return _ranked(rows)


def by_place(
    members: Sequence[MemberChange], delta: Callable[[MemberChange], int]
) -> list[tuple[str, list[MemberChange]]]:
    """Each binary, and each folder of other files. One changed file stands for its folder."""
    files = [member for member in members if member.kind != "binary"]
    folders = {top for m in files if m.status != "removed" and (top := _top_folder(m.path))}
    successors = {without_release(folder): folder for folder in sorted(folders)}
    weights = []
    for file in files:
        top = _top_folder(file.path)
        folder = top if top in folders else successors.get(without_release(top), top)
        # Packaging tools move licences about in the metadata, so that folder is never opened.
        inside = "" if folder.endswith(".dist-info/") else file.path.removeprefix(top)
        weights.append(Member(folder + inside, "data", abs(delta(file)), None, None))
    file_of = dict(zip(map(id, weights), files, strict=True))
    places = [(member.path, [member]) for member in members if member.kind == "binary"]
    for name, found in by_directory(weights):
        held = [file_of[id(weight)] for weight in found]
        changed = list(filter(_has_changed, held))
        places.append((changed[0].path, changed) if len(changed) == 1 else (name, held))
    return places


def _top_folder(path: str) -> str:
    return path[: path.find("/") + 1]


def _compared(pair: Pair[Member]) -> MemberChange:
    old, new = pair
    latest = new or old
    assert latest is not None
    before, after = (member.size if member else 0 for member in pair)
    packed = [member.compressed_size if member else 0 for member in pair]
    return MemberChange(
        path=latest.path,
        old_path=old.path if old and old.path != latest.path else None,
        kind=latest.kind,
        status=status_of(old, new, True),
        old=before,
        new=after,
        delta=after - before,
        compressed_delta=None if packed[0] is None or packed[1] is None else packed[1] - packed[0],
        new_compressed=packed[1],
    )


def _has_changed(member: MemberChange) -> bool:
    return bool(member.delta or member.compressed_delta) or member.status != "changed"


def _total(name: str, files: Sequence[MemberChange], zipped: bool) -> ContentChange:
    packed = sum(file.new_compressed or 0 for file in files)
    growth = sum(file.compressed_delta or 0 for file in files)
    return ContentChange(
        name=name,
        files=_sizes(*(sum(f.status != absent for f in files) for absent in ("added", "removed"))),
        installed=_sizes(sum(file.old for file in files), sum(file.new for file in files)),
        download=_sizes(packed - growth, packed) if zipped else None,
    )


def _sizes(old: int, new: int) -> Sizes:
    return Sizes(old, new, new - old)


def _ranked(rows: Iterable[ContentChange]) -> list[ContentChange]:
    changed = (row for row in rows if row.weight.delta or row.installed.delta or row.files.delta)
    return sorted(changed, key=lambda row: (-abs(row.weight.delta), row.name))
