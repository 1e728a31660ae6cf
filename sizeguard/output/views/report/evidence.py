"""One row of a report: how its bytes got their owner, and what in the binary says so."""

from collections.abc import Iterator, Sequence

from sizeguard.analysis.breakdown.evidence import RowEvidence
from sizeguard.output.document import Block, Heading, Line, Name, Sheet, Table, Toned
from sizeguard.output.views.common import shares
from sizeguard.output.views.common.marks import MARK, mark
from sizeguard.snapshot.model import Evidence
from sizeguard.system.wording import counted, exact, percent, short_size

_BINARIES_SHOWN = 3
_EXPLANATION = (
    f"{MARK} marks bytes whose owner is inferred: from a function's own evidence, or spread from"
    " there to the functions beside it (neighbours) and those it calls (callers)."
)


def evidence_view(results: Sequence[RowEvidence], top: int) -> list[Block]:
    shown = results[:_BINARIES_SHOWN]
    blocks = [block for result in shown for block in _blocks(result, top)]
    if any(result.row.inferred for result in shown):
        blocks.append(Line(Toned(_EXPLANATION, "dim")))
    if left := len(results) - len(shown):
        more = counted(left, "more binary", "more binaries")
        blocks.append(Line(Toned(f"{more} with this row: choose with --binary GLOB.", "dim")))
    return blocks


def evidence_sheet(results: Sequence[RowEvidence]) -> Sheet:
    rows: list[Sequence[str | int | None]] = []
    for result in results:
        where = (result.artifact, result.binary.path, result.binary.arch, result.row.name)
        rows += [(*where, s.basis, s.kind, "", s.size, s.size * s.inferred) for s in result.shares]
        rows += [
            (*where, "finding", found.kind, _text(found), own + spread, own + spread)
            for found, own, spread in result.findings
        ]
    headers = ("artifact", "binary", "arch", "row", "basis", "kind", "text", "size", "inferred")
    return Sheet(headers, rows)


def _blocks(result: RowEvidence, top: int) -> Iterator[Block]:
    row, findings = result.row, result.findings
    yield Heading((Name(row.name), " in ", Name(result.binary.path)), 1)
    size = Toned(mark(row) + short_size(row.size), "strong")
    inferred = percent(row.inferred, row.size)
    yield Line((size, f" ({exact(row.size)} bytes), {inferred} of it inferred"))
    bases = []
    for share in result.shares:
        label = (share.basis, ": ", Name(share.kind)) if share.kind else share.basis
        bases.append((label, *shares.cells(share.size, row.size, MARK * share.inferred)))
    yield Table(("Basis", "Size", "Share", ""), "lrrl", bases)
    if findings:
        rows = [
            (_size(own), _size(spread), Name(found.kind), Name(_text(found)))
            for found, own, spread in findings[:top]
        ]
        yield Table(("Own", "Spread", "Kind", "Evidence"), "rrll", rows)
    if findings[top:]:
        yield Line(Toned(f"{len(findings) - top:,} more: raise --top, or use --format csv.", "dim"))


def _size(size: int) -> str:
    return MARK + short_size(size) if size else ""


def _text(found: Evidence) -> str:
    return found.text or found.scope or found.owner
