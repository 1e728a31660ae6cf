"""Choose from a tree of causes: the largest, and the few that one sentence tells."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.breakdown.files import BYTECODE
from sizeguard.analysis.compare.result import (
    PADDING,
    UNCALLED,
    UNKNOWN_OWNERS,
    Cause,
    added_up,
    largest_change_first,
)
from sizeguard.symbols.names import RUNTIMES, feature_of

MOST = 3
STRIPPABLE = ("[static_symbols]", "[debug]")
# Rows of an outline that stand for several.
ALL_UNKNOWN, ALL_STRIPPABLE = "[unknown owners]", "[symbols and debug]"
ALL_UNCALLED = "[uncalled code]"
_NEGLIGIBLE = 0.02  # of the largest beside it
_WORTH_TELLING = 0.1  # of all that changed in an artifact
_NEARLY = 0.75
_TELLING_OWNER = 0.25  # of what is unknown or the standard library's


class Lead(NamedTuple):
    leader: Cause
    is_most: bool
    rival: Cause | None  # if it is nearly as large, and estimates cannot tell which is larger
    opposite: Cause | None  # only if it takes back so much that the leader alone would mislead


def largest(causes: Iterable[Cause], direction: int = 0, most: int = MOST) -> list[Cause]:
    """Of those that moved in this direction, or with 0 in either."""
    moved = (cause for cause in causes if cause.delta and cause.delta * direction >= 0)
    ranked = sorted(moved, key=largest_change_first)[:most]
    return [cause for cause in ranked if abs(cause.delta) >= _NEGLIGIBLE * abs(ranked[0].delta)]


def lead_of(cause: Cause) -> Lead | None:
    """A part is most of a change if it is over half, and little pulls the other way."""
    net = cause.divided.delta
    if not net:  # padding can take up a change
        hidden = largest((row for row in cause.details if row.name != PADDING), most=1)
        padding = [row for row in cause.details if row.name == PADDING]
        return Lead(hidden[0], False, None, padding[0]) if hidden and padding else None
    if not (leaders := largest(cause.details, net, 2)):
        return None
    share = leaders[0].delta / net
    for opposite in largest(cause.details, -net, 1):
        if -opposite.delta / net >= max(0.5, share / 4):
            return Lead(leaders[0], False, None, opposite)
    first, last = leaders[0], leaders[-1]
    if first is not last and first.inferred and last.named and last.delta / first.delta >= _NEARLY:
        return Lead(first, False, last, None)
    return Lead(first, is_most(first.delta, net), None, None)


def outline(cause: Cause, opened: Callable[[Cause], Cause] = lambda file: file) -> Cause:
    """Keep the lead, and the binary that changed most if it matters. Only that one has details,
    or else the distribution that leads.
    """
    if cause.kind == "binary":
        cause = replace(cause, details=_told_together(cause))
    cause = replace(cause, details=_without_bytecode(cause))
    lead = lead_of(cause)
    kept = [lead.leader, *filter(None, [lead.rival, lead.opposite])] if lead else []
    details = {id(part): replace(part, details=[]) for part in kept}
    if lead and lead.leader.kind == "distribution" and lead.leader.status == "changed":
        details[id(lead.leader)] = outline(opened(lead.leader), opened)
    is_told = lead and lead.is_most and lead.leader.kind == "build"
    for binary in [] if is_told else told_binary(cause.details):
        details[id(binary)] = outline(opened(binary))
    return replace(cause, details=list(details.values()))


def told_binary(files: Sequence[Cause]) -> list[Cause]:
    """The one that an outline opens, if there is one."""
    least = _WORTH_TELLING * sum(abs(file.delta) for file in files)
    binaries = [file for file in files if file.kind == "binary"]
    # One of the same size as before comes last: padding may have taken up its change.
    binaries = [file for file in binaries if (file.installed or file).delta] or binaries
    return [b for b in largest(binaries, most=1) if b.status == "changed" and abs(b.delta) >= least]


def _without_bytecode(artifact: Cause) -> list[Cause]:
    """Bytecode comes with the packages and may outweigh each, but they are its cause."""
    rows = artifact.details
    packages = sum(row.delta for row in rows if row.kind == "distribution" and row.named)
    bytecode = sum(row.delta for row in rows if row.name == BYTECODE)
    is_theirs = bytecode and packages / bytecode >= _TELLING_OWNER
    return [row for row in rows if row.name != BYTECODE] if is_theirs else rows


def _told_together(binary: Cause) -> list[Cause]:
    rows, net = binary.details, binary.divided.delta
    # Stripping one build also moves bytes between owners, which then only look like causes.
    tables = [row for row in rows if row.name in STRIPPABLE]
    if is_most(sum(row.delta for row in tables), net):
        return [row for row in tables if is_most(row.delta, net)] or [_sum(ALL_STRIPPABLE, tables)]
    if len(idle := [row for row in rows if row.note == UNCALLED]) > 1:
        rows = [*(row for row in rows if row.note != UNCALLED), _uncalled(idle)]
    unknown = [row for row in rows if row.name in UNKNOWN_OWNERS]
    rows = [_feature(row) for row in rows if row.name not in UNKNOWN_OWNERS]
    rows += [_sum(ALL_UNKNOWN, unknown)] if unknown else []
    if not net:
        return rows
    vague, others = ([row for row in rows if _is_vague(row) is wanted] for wanted in (True, False))
    owner, blur = (
        largest(found, net, 1)
        for found in ([r for r in others if r.named or r.name == ALL_UNCALLED], vague)
    )
    return (
        others if owner and (not blur or owner[0].delta / blur[0].delta >= _TELLING_OWNER) else rows
    )


def _uncalled(rows: Sequence[Cause]) -> Cause:
    count = sum(row.new_count - row.old_count for row in rows)
    example = max(rows, key=lambda row: row.delta).name
    note = f"about {count:,} more functions that nothing seems to call, such as {example}"
    return replace(_sum(ALL_UNCALLED, rows), note=note)


def _is_vague(row: Cause) -> bool:
    """Such bytes are mostly there because of the owners beside them."""
    if row.name == ALL_UNKNOWN:
        return not row.note
    return row.name == PADDING or (row.name in RUNTIMES and row.inferred > 0)


def _feature(row: Cause) -> Cause:
    """`std::regex` says more than `std`."""
    parts = largest(row.details, row.delta, 1) if row.name in RUNTIMES else []
    is_feature = parts and parts[0].name == feature_of(parts[0].name)
    return parts[0] if is_feature and is_most(parts[0].delta, row.delta) else row


def is_most(part: int, whole: int) -> bool:
    return bool(whole) and 0.5 < part / whole <= 1.5


def _sum(name: str, rows: Sequence[Cause]) -> Cause:
    note = next((row.note for row in rows if row.note), None)
    like = Cause(name=name, unit=rows[0].unit, old=0, new=0, delta=0, named=False, note=note)
    return added_up(rows, like)
