"""Put a change of the build, or an inlined header, in the place of the rows that it explains."""

from collections.abc import Sequence

from msgspec.structs import replace

from sizeguard.analysis.causes.choosing import MOST, STRIPPABLE, is_most, largest
from sizeguard.analysis.compare.inlined_header import inlined_header
from sizeguard.analysis.compare.result import PADDING, Cause, added_up, largest_change_first
from sizeguard.analysis.compare.settings import Rebuild, SettingChange
from sizeguard.snapshot.model import Binary
from sizeguard.symbols.names import RUNTIMES

_LARGEST_RUNTIME = 3 << 20  # bytes; more than that came from elsewhere


def with_build_cause(old: Binary, new: Binary, rows: list[Cause]) -> list[Cause]:
    """The rows stay as they are unless the build explains most of their sum."""
    # If padding takes up the whole change, that is left to tell.
    padding = [] if sum(row.delta for row in rows) else [r for r in rows if r.name == PADDING]
    net = sum(row.delta for row in rows if row not in padding)
    # Settings do not write data, symbol tables or GPU code, nor bring in a library.
    code = [row for row in rows if row.kind != "data" and row.counts != "kernel"]
    code = [r for r in code if r.name not in STRIPPABLE and not r.certain and r not in padding]
    rebuild, owned = Rebuild(old, new), [row for row in code if row.named]
    header = inlined_header(old, new) if owned and not rebuild.has_other_tools else None
    if header and is_most(header.delta, sum(row.delta for row in owned)):
        return _replaced(rows, owned, replace(header, old_count=0, new_count=0))
    if not is_most(sum(row.delta for row in code), net):
        return rows
    for change in (change for change in rebuild.changes if change.adds_code):
        brought = _brought_in(rows, new)
        if change.inferred and old.has_all_names != new.has_all_names:
            # A row that only one build has may be in the other without its name.
            brought = [row for row in brought if row.name in RUNTIMES or not row.inferred]
        if is_most(sum(row.delta for row in brought), net):
            return _replaced(rows, brought, _cause(change, largest(brought, net, MOST)))
    explanation = rebuild.explanation()
    return _replaced(rows, code, _cause(explanation, [])) if explanation else rows


def _cause(change: SettingChange, shown: list[Cause]) -> Cause:
    return Cause(
        name=change.words,
        kind="build",
        old=0,
        new=0,
        delta=0,
        inferred=change.inferred,
        details=shown,
    )


def _brought_in(rows: Sequence[Cause], new: Binary) -> list[Cause]:
    """Go's linker keeps methods everywhere. A runtime adds to no owner that both builds have."""
    rows = [row for row in rows if row.name not in STRIPPABLE]
    if any(found.traits.is_package for found in new.evidence):
        return [row for row in rows if row.status == "changed"]
    rows = [row for row in rows if row.name in RUNTIMES or not (row.named and row.old and row.new)]
    return rows if abs(sum(row.delta for row in rows)) <= _LARGEST_RUNTIME else []


def _replaced(rows: Sequence[Cause], explained: Sequence[Cause], like: Cause) -> list[Cause]:
    cause = added_up(explained, like)
    cause = replace(cause, inferred=abs(cause.delta) * bool(like.inferred))
    taken = set(map(id, explained))
    return sorted([cause, *(row for row in rows if id(row) not in taken)], key=largest_change_first)
