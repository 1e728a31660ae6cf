"""Why a figure is what it is: its top changes, or with nothing to compare its top contributors."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from msgspec.structs import replace

from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.files import ZIP_OVERHEAD, suffix_of, zip_overhead
from sizeguard.analysis.breakdown.gpu import gpu_causes, kernel_notes
from sizeguard.analysis.causes.hints import with_hint
from sizeguard.analysis.compare.binaries import dependency_difference
from sizeguard.analysis.compare.components import component_changes
from sizeguard.analysis.compare.compression import compression_cause, compression_deltas
from sizeguard.analysis.compare.files import by_place, member_changes
from sizeguard.analysis.compare.result import Cause, MemberChange, largest_change_first
from sizeguard.analysis.pairing.members import Pair, pair_binaries, pair_members
from sizeguard.snapshot.metrics import FILE_SIZE, Metric, parse_metric
from sizeguard.snapshot.model import Artifact, Binary, Member
from sizeguard.symbols.buckets import BucketRules
from sizeguard.system.grouping import grouped

_MOST = 3
_MOSTLY = 2 / 3
_INSTALLED_SIZE = parse_metric("installed_size")
_AnyRow = TypeVar("_AnyRow", bound=Cause)


def binary_causes(
    old: Binary | None, new: Binary, metric: Metric, rules: BucketRules, shrinking: bool = False
) -> list[Cause]:
    """What grew, since that is what breaks a limit; or with `shrinking`, what shrank."""
    if metric.name == "dependencies":
        added = dependency_difference(old, new).added
        return [Cause(name=name, old=0, new=1, delta=1) for name in added[:_MOST]]
    if metric.name == "gpu_size":
        leading = _leading(gpu_causes(old, new), -1 if shrinking else 1)
        notes = kernel_notes(old, new, leading)
        return [replace(cause, note=notes.get(cause.name)) for cause in leading]
    if metric.is_measurement or not new.symbols or (old and not old.symbols):
        return []
    from sizeguard.analysis.compare.reconcile import Comparison  # which imports numpy
    from sizeguard.analysis.why.origins import Origins

    comparison = Comparison(old, new, Grouping(buckets=rules), metric)
    rows = _leading(comparison.rows(), -1 if shrinking else 1)
    origins = Origins(comparison)
    rows = [origins.traced(replace(row, details=comparison.details(row, _MOST))) for row in rows]
    notes = _notes(old, new) | kernel_notes(old, new, rows)
    causes = [replace(row, note=notes.get(row.name)) for row in rows]
    return with_hint(causes, new)


def _notes(old: Binary | None, new: Binary) -> dict[str, str]:
    """By row."""
    notes = {
        item.name: f"{item.old} → {item.new}" if item.old else f"{item.kind} {item.new}"
        for item in (component_changes(old, new) if old else ())
        if item.new
    }
    if old and old.stripped and not new.stripped:
        notes |= dict.fromkeys(("[static_symbols]", "[debug]"), "this build is not stripped")
    return notes


def artifact_causes(
    old: Artifact | None, new: Artifact, metric: Metric, rules: BucketRules
) -> list[Cause]:
    """The files and directories that grew, and under a binary what grew in it."""
    if metric.is_measurement:
        return []
    members = pair_members(old, new)
    binaries = {
        after.path: (before, after) for before, after in pair_binaries(old, new, members) if after
    }
    if new.kind == "binary" and metric.name != "file_count" and len(new.binaries) == 1:
        return binary_causes(*binaries[new.binaries[0].path], FILE_SIZE, rules)
    causes = []
    rows = download_causes(old, new, members) if metric.name == "file_size" else None
    if rows is None:
        unit = metric if metric.is_count else _INSTALLED_SIZE
        rows = _leading(member_rows(list(member_changes(members)), unit))
    for row in rows:
        inside: Sequence[Cause] = ()
        if row.name in binaries and metric.name != "file_count":
            inside = binary_causes(*binaries[row.name], FILE_SIZE, rules)
        hint = next((cause.hint for cause in inside if cause.hint), None)
        causes.append(replace(row, details=list(map(_as_detail, inside)), hint=hint))
    return causes


def download_causes(
    old: Artifact | None, new: Artifact, pairs: Sequence[Pair[Member]], shrinking: bool = False
) -> list[Cause] | None:
    """None unless the downloads can be divided among the files, as those of zips can.

    What is due to a change of compression is one row, and no growth of the files.
    """
    before, after = zip_overhead(old) if old else 0, zip_overhead(new)
    if before is None or after is None:
        return None
    rows = [Cause(name=ZIP_OVERHEAD, old=before, new=after, delta=after - before)]
    changes = list(member_changes(pairs))
    if compression := compression_cause(pairs):
        rows.append(compression)
        due = compression_deltas(pairs)
        changes = [
            replace(item, compressed_delta=(item.compressed_delta or 0) - due[item.path])
            if item.path in due
            else item
            for item in changes
        ]
    return _leading(rows + member_rows(changes, FILE_SIZE), -1 if shrinking else 1)


def member_rows(members: Sequence[MemberChange], metric: Metric = _INSTALLED_SIZE) -> list[Cause]:
    """One row for each binary, and for each directory of other files.

    For `file_size` the deltas are of compressed bytes, where the archive tells them.
    """

    def delta(member: MemberChange) -> int:
        if metric.name == "file_count":
            return (member.status == "added") - (member.status == "removed")
        zipped = metric.name == "file_size" and member.compressed_delta is not None
        return (member.compressed_delta or 0) if zipped else member.delta

    return [
        Cause(
            name=name,
            counts="file",
            note=_main_type(inside, delta),
            old=sum(member.old for member in inside),
            new=sum(member.new for member in inside),
            delta=sum(map(delta, inside)),
            old_count=sum(member.status != "added" for member in inside),
            new_count=sum(member.status != "removed" for member in inside),
        )
        for name, inside in by_place(members, delta)
    ]


def _as_detail(cause: Cause) -> Cause:
    """A detail does not say what it counts, so any count but of symbols is only kept as 0 or 1."""
    if cause.counts != "symbol":
        cause = replace(cause, old_count=min(cause.old_count, 1), new_count=min(cause.new_count, 1))
    for part in cause.details[:1]:  # which is dropped here, but may be most of the cause
        if not cause.pulled_in_by and part.delta > _MOSTLY * cause.delta:
            cause = replace(cause, pulled_in_by=part.pulled_in_by)
    return replace(cause, details=[], note=None, hint=None)


def _main_type(files: Sequence[MemberChange], delta: Callable[[MemberChange], int]) -> str | None:
    """As `*.c`, if files of one type make up most of the change."""
    if len(files) < 2:
        return None
    by_type = grouped(files, lambda file: suffix_of(file.path))
    weights = {suffix: sum(abs(delta(f)) for f in alike) for suffix, alike in by_type.items()}
    main = max(weights, key=weights.__getitem__)
    if not main.startswith(".") or weights[main] <= _MOSTLY * sum(weights.values()):
        return None
    return f"*{main}" if len(by_type) == 1 else f"mostly *{main}"


def _leading(rows: Sequence[_AnyRow], sign: int = 1) -> list[_AnyRow]:
    ranked = sorted((row for row in rows if row.delta * sign > 0), key=largest_change_first)
    return [row for row in ranked[:_MOST] if abs(row.delta) * 50 >= abs(ranked[0].delta)]
