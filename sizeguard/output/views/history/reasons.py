"""Why a figure of the dashboard changed between two builds.

Each list holds the largest reasons. The page adds a row for what is left, so that they add up.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import asdict, replace

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.gpu import gpu_causes
from sizeguard.analysis.breakdown.summary import with_buckets
from sizeguard.analysis.compare.binaries import dependency_difference
from sizeguard.analysis.compare.diff import diff
from sizeguard.analysis.compare.result import BinaryDiff, Cause, Component, ContentChange, Sizes
from sizeguard.analysis.pairing.names import without_version
from sizeguard.history.series import binaries_by_name
from sizeguard.output.views.common.changes import remark, row_name
from sizeguard.output.views.common.marks import mark
from sizeguard.snapshot.metrics import Family, Metric
from sizeguard.snapshot.model import Artifact, Binary, Snapshot
from sizeguard.symbols.buckets import DEFAULT_BUCKETS

_MOST, _MOST_PARTS = 5, 3


class Reason(Struct, frozen=True, omit_defaults=True):
    name: str
    delta: int
    remark: str = ""
    mark: str = ""
    plain: bool = False  # our own words, and no name from the build
    installed: int | None = None  # set where `delta` is of download bytes and the parts are not
    parts: "list[Reason]" = []


class BuildChange:
    """Two builds of one artifact, compared in full."""

    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        compared = diff(old, new, details=0)
        (self._diff,) = compared.artifacts
        self._old, self._new = old.artifacts[0], new.artifacts[0]
        self.warnings = list(compared.warnings)
        if (compression := self._diff.compression) and compression.note:
            self.warnings.append(compression.note)

    def reasons(self, binary: str, metric: Metric) -> list[Reason]:
        """`binary` is the name of a track, and empty for the artifact itself."""
        if metric.is_measurement:
            return []
        if binary:
            sides = (binaries_by_name(side).get(binary) for side in (self._old, self._new))
            return _largest(self._in_binary(metric, *sides))
        rows = self._diff.contents
        if metric.name == "file_count":
            return _largest(Reason(row.name, row.files.delta) for row in rows)
        if metric.name != "file_size" or self._new.kind == "binary":
            return _largest(self._place(row, row.installed) for row in rows)
        if rows and all(row.download for row in rows):
            return _largest(self._place(row, row.weight) for row in rows)
        # Only a zip tells what each file takes of the download.
        parts = _largest(replace(self._place(row, row.installed), parts=[]) for row in rows)
        old, new = self._old.metrics, self._new.metrics
        packed = Reason("all files, as packed", new.file_size - old.file_size, plain=True)
        return [replace(packed, installed=new.installed_size - old.installed_size, parts=parts)]

    def _place(self, row: ContentChange, sizes: Sizes) -> Reason:
        cause = Cause(name=row.name, counts="file", **asdict(sizes))
        reason = _reason(replace(cause, old_count=row.files.old, new_count=row.files.new))
        if slices := [binary for binary in self._diff.binaries if binary.path == row.name]:
            reason = _with_parts(reason, slices)
        elif row.types[1:]:
            types = (Reason(_type_name(part.name), part.installed.delta) for part in row.types)
            reason = replace(reason, parts=_largest(types, _MOST_PARTS))
        is_download = sizes is row.download and reason.parts
        return replace(reason, installed=row.installed.delta) if is_download else reason

    def _in_binary(self, metric: Metric, old: Binary | None, new: Binary | None) -> list[Reason]:
        if metric.name == "compressed_size":
            return []  # a zip does not tell which bytes compress well
        if metric.name == "gpu_size":
            return list(map(_reason, gpu_causes(old, new))) if new else []
        if metric.name == "dependencies":
            found = dependency_difference(old, new)
            added = [Reason(name, 1, "new") for name in found.added]
            return added + [Reason(name, -1, "gone") for name in found.removed]
        if metric.name == "file_size" and old and new:
            for known in self._diff.binaries:
                paths = known.old_path or known.path, known.path
                if known.status == "changed" and (*paths, known.arch) == (
                    old.path,
                    new.path,
                    new.arch,
                ):
                    return list(_groups(known))
        if not all(_can_divide(metric, side) for side in (old, new) if side):
            return []
        from sizeguard.analysis.compare.reconcile import Comparison  # which imports numpy

        rows = Comparison(old, new, Grouping(), metric).rows()
        return [_reason(row, is_counted=row.named) for row in rows]


def recorded_reasons(old: Artifact, new: Artifact, binary: str, metric: Metric) -> list[Reason]:
    """What the records tell without their details: the binaries, or the classes of one."""
    if not binary:
        before, after = (_file_sizes(side, metric) for side in (old, new))
        return _largest(
            replace(reason, remark=_presence(reason.name in before, reason.name in after))
            for reason in _differences(before, after)
        )
    if metric.name != "file_size":
        return []
    sides = (binaries_by_name(side).get(binary) for side in (old, new))
    before, after = ({f"[{k}]": n for k, n in b.classes.items()} if b else {} for b in sides)
    return _largest(_differences(before, after))


def _can_divide(metric: Metric, binary: Binary) -> bool:
    if metric.family is not Family.BUCKET:
        return bool(binary.symbols) or not metric.is_count
    # A record has the totals of its buckets but not their rules, so only the defaults are known.
    by_default = with_buckets(binary, DEFAULT_BUCKETS).buckets.get(metric.subject)
    return by_default is not None and by_default == binary.buckets.get(metric.subject)


def _file_sizes(artifact: Artifact, metric: Metric) -> dict[str, int]:
    named = binaries_by_name(artifact)
    if metric.name == "installed_size" or (metric.name, artifact.kind) == ("file_size", "binary"):
        return {name: binary.metrics.file_size for name, binary in named.items()}
    if metric.name != "file_size":
        return {}
    # Each slice of a fat file has the compressed size of the whole file.
    files = {b.path: (name.removesuffix(f" ({b.arch})"), b) for name, b in named.items()}
    return {name: size for name, b in files.values() if (size := b.metrics.compressed_size)}


def _differences(old: Mapping[str, int], new: Mapping[str, int]) -> Iterator[Reason]:
    return (Reason(name, new.get(name, 0) - old.get(name, 0)) for name in {**new, **old})


def _type_name(suffix: str) -> str:
    return f"*{suffix}" if suffix.startswith(".") else suffix


def _presence(was: bool, is_now: bool) -> str:
    return "" if was == is_now else "new" if is_now else "gone"


def _with_parts(file: Reason, slices: Sequence[BinaryDiff]) -> Reason:
    parts: list[Reason] = []
    for binary in slices:
        if binary.status in ("added", "removed"):
            state = "new" if binary.status == "added" else "gone"
            size = int(binary.metrics["file_size"].delta or 0)
            parts += [Reason(binary.arch, size, state)] * (len(slices) > 1)
        else:
            arch = binary.arch if len(slices) > 1 else ""
            parts += [replace(r, remark=_joined(arch, r.remark)) for r in _groups(binary)]
    name, old_name = map(without_version, (file.name, slices[0].old_path or file.name))
    said = _joined(file.remark, f"was {old_name.rpartition('/')[2]}" * (old_name != name))
    return replace(file, name=name, remark=said, parts=_largest(parts, _MOST_PARTS))


def _groups(binary: BinaryDiff) -> Iterator[Reason]:
    versions = {item.name: _versions(item) for item in binary.components if item.new}
    for row in binary.groups:
        noted = replace(row, note=row.note or versions.get(row.name))
        yield _reason(noted, is_counted=row.named)


def _versions(item: Component) -> str:
    return f"{item.old} → {item.new}" if item.old else f"{item.kind} {item.new}"


def _reason(cause: Cause, is_counted: bool = True) -> Reason:
    said = remark(cause, cause.counts) if is_counted else ""
    words = row_name(cause.name)
    name = words if isinstance(words, str) else cause.name
    return Reason(name, cause.delta, _joined(said, cause.note), mark(cause), name is words)


def _joined(*remarks: str | None) -> str:
    return ", ".join(filter(None, remarks))


def _largest(reasons: Iterable[Reason], most: int = _MOST) -> list[Reason]:
    ranked = sorted((r for r in reasons if r.delta), key=lambda r: (-abs(r.delta), r.name))
    return [reason for reason in ranked[:most] if abs(reason.delta) * 50 >= abs(ranked[0].delta)]
