"""Why a figure is what it is: its top changes, or with nothing to compare its top contributors."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.binaries import by_key, dependency_difference
from sizeguard.analysis.changes import Cause, MemberChange, Row, largest_change_first
from sizeguard.analysis.configuration import common_ground
from sizeguard.analysis.contents import by_directory
from sizeguard.analysis.details import Weighted, details_of
from sizeguard.analysis.diff import member_changes
from sizeguard.analysis.groups import overhead_columns, overheads, unowned_rows
from sizeguard.analysis.pairing import pair_binaries, pair_members
from sizeguard.snapshot.metrics import own_figures
from sizeguard.snapshot.model import Artifact, Binary, ByteClass, Member, Symbols
from sizeguard.symbols.buckets import OTHER, BucketRules, bucket_rows
from sizeguard.symbols.namespaces import namespaces_of

_MOST = 3
_TEXT_SECTIONS = (".text", "__TEXT,__text")


class _Shares(NamedTuple):
    """A figure by namespace."""

    members: dict[str, Weighted]
    totals: dict[str, int]  # also of the rows that belong to no symbol
    counts: Counter[str]

    def of(self, namespace: str) -> Weighted:
        return self.members.get(namespace, [])


def binary_causes(
    old: Binary | None, new: Binary, metric: str, rules: BucketRules, shrinking: bool = False
) -> list[Cause]:
    """What grew, since that is what breaks a limit; or with `shrinking`, what shrank."""
    if metric == "dependencies":
        added = dependency_difference(old, new).added
        return [Cause(name=name, old=0, new=1, delta=1) for name in added[:_MOST]]
    if old:
        old, new = common_ground(old, new)
    if metric.startswith("measurements.") or not new.symbols or (old and not old.symbols):
        return []
    before = _shares(old, metric, rules) if old else _Shares({}, {}, Counter())
    after = _shares(new, metric, rules)
    rows = [
        Cause(
            name=name,
            old=(was := before.totals.get(name, 0)),
            new=(size := after.totals.get(name, 0)),
            delta=size - was,
            old_count=before.counts[name],
            new_count=after.counts[name],
        )
        for name in before.totals | after.totals
    ]
    return [
        replace(row, details=details_of(before.of(row.name), after.of(row.name), _MOST))
        for row in _leading(rows, -1 if shrinking else 1)
    ]


def artifact_causes(
    old: Artifact | None, new: Artifact, metric: str, rules: BucketRules
) -> list[Cause]:
    """The files and directories that grew, and under a binary what grew in it."""
    if metric.startswith("measurements."):
        return []
    members = pair_members(old, new)
    binaries = {
        after.path: (before, after) for before, after in pair_binaries(old, new, members) if after
    }
    if new.kind == "binary" and metric != "file_count" and len(new.binaries) == 1:
        return binary_causes(*binaries[new.binaries[0].path], "file_size", rules)
    causes = []
    for row in _leading(member_rows(list(member_changes(members)), metric)):
        inside: Sequence[Cause] = ()
        if row.name in binaries and metric != "file_count":
            inside = binary_causes(*binaries[row.name], "file_size", rules)
        causes.append(
            replace(
                row,
                details=[Row(**{f: getattr(c, f) for f in Row.__struct_fields__}) for c in inside],
            )
        )
    return causes


def member_rows(members: Sequence[MemberChange], metric: str = "installed_size") -> list[Cause]:
    """One row for each binary, and for each directory of other files.

    For `file_size` the deltas are of compressed bytes, where the archive tells them.
    """

    def delta(member: MemberChange) -> int:
        if metric == "file_count":
            return (member.status == "added") - (member.status == "removed")
        zipped = metric == "file_size" and member.compressed_delta is not None
        return (member.compressed_delta or 0) if zipped else member.delta

    files = {member.path: member for member in members if member.kind != "binary"}
    weights = [
        Member(path, "data", abs(delta(member)), None, None) for path, member in files.items()
    ]
    places = [(member.path, [member]) for member in members if member.kind == "binary"]
    for directory, inside in by_directory(weights):
        name = inside[0].path if len(inside) == 1 else directory
        places.append((name, [files[file.path] for file in inside]))
    return [
        Cause(
            name=name,
            counts="file",
            old=sum(member.old for member in inside),
            new=sum(member.new for member in inside),
            delta=sum(map(delta, inside)),
            old_count=sum(member.status != "added" for member in inside),
            new_count=sum(member.status != "removed" for member in inside),
        )
        for name, inside in places
    ]


def _leading(rows: Sequence[Cause], sign: int = 1) -> list[Cause]:
    ranked = sorted((row for row in rows if row.delta * sign > 0), key=largest_change_first)
    return [row for row in ranked[:_MOST] if abs(row.delta) * 50 >= abs(ranked[0].delta)]


def _shares(binary: Binary, metric: str, rules: BucketRules) -> _Shares:
    """Split a figure into the symbols' shares, by namespace, and what is left."""
    symbols = binary.symbols
    assert symbols is not None
    weights = _weights(binary, symbols, metric, rules)
    if metric in ("file_size", "compressed_size", "stripped_size"):
        removed = ("[static_symbols]", "[debug]") if metric == "stripped_size" else ()
        rest = {
            row.name: row.size for row in unowned_rows(binary, symbols) if row.name not in removed
        }
    else:
        kind = metric.removeprefix("classes.")
        name = f"[{kind}]" if kind in ("padding", "debug", "headers") else "[no symbol]"
        name = "[unnamed code]" if kind in ("code", "text_size") else name
        rest = {name: int(own_figures(binary).get(metric) or 0) - sum(weights)}
        if metric == "allocated_size":
            zeroed = sum(section.vm_size for section in binary.sections if not section.file_size)
            rest = {"[zero-filled]": zeroed, name: rest[name] - zeroed}
    namespaces = namespaces_of(symbols.name)
    named = by_key(symbols.name, namespaces, weights)
    totals = {name: sum(weight for _, weight in members) for name, members in named.items()}
    # An alias adds to the tables, but is no further function.
    counted = map(
        all, zip(weights, weights if metric.endswith("exports") else symbols.size, strict=True)
    )
    return _Shares(named, totals | rest, Counter(compress(namespaces, counted)))


def _weights(binary: Binary, symbols: Symbols, metric: str, rules: BucketRules) -> Sequence[int]:
    if metric == "exports":
        return symbols.exported
    if metric.startswith("buckets."):
        _, bucket, total = metric.split(".")
        found = bucket_rows(symbols.name, rules)
        rows = {row for name, listed in found.items() if bucket in (name, OTHER) for row in listed}
        column = symbols.exported if total == "exports" else symbols.size
        return [n if (row in rows) != (bucket == OTHER) else 0 for row, n in enumerate(column)]
    if metric == "text_size":
        parts = {
            i for i, part in enumerate(binary.parts) if part.section.startswith(_TEXT_SECTIONS)
        }
    elif metric.startswith("classes."):
        kind = ByteClass(metric.removeprefix("classes."))
        if kind in (columns := overhead_columns(symbols)):
            return columns[kind]
        parts = {index for index, part in enumerate(binary.parts) if part.kind == kind}
    else:
        shipped = metric in ("file_size", "compressed_size")
        costs = zip(symbols.size, overheads(symbols), symbols.static_symbols, strict=True)
        return [size + extra - (0 if shipped else static) for size, extra, static in costs]
    return [
        size if part in parts else 0 for part, size in zip(symbols.part, symbols.size, strict=True)
    ]
