"""Where an artifact's files changed: by distribution, binary, folder, type or compression."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec.structs import replace

from sizeguard.analysis.breakdown.files import (
    BYTECODE,
    ZIP_OVERHEAD,
    by_directory,
    suffix_of,
    zip_overhead,
)
from sizeguard.analysis.compare.binaries import status_of
from sizeguard.analysis.compare.distributions import have_distributions, pairs_by_distribution
from sizeguard.analysis.compare.result import (
    COMPRESSION,
    DOWNLOAD,
    Cause,
    ContentChange,
    MemberChange,
    Sizes,
)
from sizeguard.analysis.pairing.members import Pair, latest_of
from sizeguard.analysis.pairing.names import without_release, without_version
from sizeguard.snapshot.metrics import FILE_SIZE, Metric
from sizeguard.snapshot.model import Artifact, Member
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted

_COMPRESSIBLE = 0.9  # packers store what shrinks less, so such a file can go either way


def member_changes(pairs: Sequence[Pair[Member]]) -> Iterator[MemberChange]:
    return (member for member in map(_compared, pairs) if _has_changed(member) or member.is_moved)


def content_changes(
    old: Artifact | None,
    new: Artifact | None,
    pairs: Sequence[Pair[Member]],
    metric: Metric = FILE_SIZE,
    compression_apart: bool = False,
) -> list[ContentChange]:
    """The largest change first. Between zips the rows add up to the change in download.

    A folder is opened where `metric` changed. Only `file_size` gives download bytes, and
    `compression_apart` leaves out those that `compression_cause` tells.
    """
    before, after = (zip_overhead(side) if side else 0 for side in (old, new))
    zipped = metric == FILE_SIZE and before is not None and after is not None
    due = _compression_deltas(pairs) if compression_apart else {}

    def compared(pairs: Sequence[Pair[Member]]) -> list[MemberChange]:
        return [
            replace(m, compressed_delta=(m.compressed_delta or 0) - due[m.path])
            if m.path in due and m.status != "removed"
            else m
            for m in map(_compared, pairs)
        ]

    def delta(member: MemberChange) -> int:
        if metric.is_count:
            return (member.status == "added") - (member.status == "removed")
        return (member.compressed_delta or 0) if zipped else member.delta

    def places(members: Sequence[MemberChange]) -> Iterator[ContentChange]:
        for name, files in _by_place(members, delta):
            types = grouped(files, lambda file: suffix_of(file.path)) if files[1:] else {}
            parts = _ranked(_total(suffix, alike, zipped) for suffix, alike in types.items())
            yield replace(_total(name, files, zipped), types=parts)

    rows: list[ContentChange] = []
    if have_distributions(old, new):
        for name, change, own in pairs_by_distribution(old, new, pairs):
            members = compared(own)
            is_opened = name != BYTECODE and any(map(_has_changed, members))
            inside = _ranked(places(members)) if is_opened else []
            rows.append(replace(_total(name, members, zipped), distribution=change, places=inside))
    else:
        rows += places(compared(pairs))
    if zipped:
        nothing, overhead = Sizes.of(0, 0), Sizes.of(before or 0, after or 0)
        rows.append(
            ContentChange(name=ZIP_OVERHEAD, files=nothing, installed=nothing, download=overhead)
        )
    return _ranked(rows)


def compression_cause(pairs: Sequence[Pair[Member]]) -> Cause | None:
    """What it costs that some files are stored as they are on only one side."""
    deltas = _compression_deltas(pairs)
    if not (delta := sum(deltas.values())):
        return None
    size = sum(new.compressed_size or 0 for _, new in pairs if new and new.path in deltas)
    files = counted(sum(n * delta > 0 for n in deltas.values()), "file is", "files are")
    change = "stored instead of deflated" if delta > 0 else "deflated instead of stored"
    return Cause(
        name=COMPRESSION,
        kind="files",
        unit=DOWNLOAD,
        old=size - delta,
        new=size,
        delta=delta,
        counts="file",
        note=f"{files} now {change}",
    )


def _compression_deltas(pairs: Sequence[Pair[Member]]) -> dict[str, int]:
    """By new path."""
    deltas = {}
    for old, new in pairs:
        if not (old and new and old.size and old.compressed_size and new.compressed_size):
            continue
        deflated = min(old, new, key=lambda m: (m.compressed_size or 0) / max(m.size, 1))
        shrinks = (deflated.compressed_size or 0) < _COMPRESSIBLE * deflated.size
        if old.is_stored != new.is_stored and shrinks:
            deltas[new.path] = new.compressed_size - new.size * old.compressed_size // old.size
    return deltas


def _by_place(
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
    latest = latest_of(pair)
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
        is_moved=bool(old and new and _has_moved(old, new)),
    )


def _has_moved(old: Member, new: Member) -> bool:
    if old.path == new.path or "/" not in old.path + new.path:  # a lone binary may have any name
        return False
    return without_version(old.path) != without_version(new.path)


def _has_changed(member: MemberChange) -> bool:
    return bool(member.delta or member.compressed_delta) or member.status != "changed"


def _total(name: str, files: Sequence[MemberChange], zipped: bool) -> ContentChange:
    packed = sum(file.new_compressed or 0 for file in files)
    growth = sum(file.compressed_delta or 0 for file in files)
    counts = (sum(file.status != absent for file in files) for absent in ("added", "removed"))
    return ContentChange(
        name=name,
        files=Sizes.of(*counts),
        installed=Sizes.of(sum(file.old for file in files), sum(file.new for file in files)),
        download=Sizes.of(packed - growth, packed) if zipped else None,
    )


def _ranked(rows: Iterable[ContentChange]) -> list[ContentChange]:
    changed = (
        row
        for row in rows
        if row.weight.delta
        or row.installed.delta
        or row.files.delta
        or (row.distribution and row.distribution.versions)
    )
    return sorted(changed, key=lambda row: (-abs(row.weight.delta), row.name))
