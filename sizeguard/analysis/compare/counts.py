"""What the counts of a changed row are of, and whether they can be believed."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from sizeguard.analysis.breakdown.rows import Breakdown
from sizeguard.analysis.compare.result import Cause


def with_true_counts(
    rows: Mapping[str, Cause], old: Breakdown | None, new: Breakdown | None
) -> Iterator[Cause]:
    """`rows` is by key. One without counts is never called new or gone."""
    with_symbols = {k for side in (old, new) if side for k in side.keys[: side.items.first_piece]}
    before, after = (
        {name for found in side.binary.evidence for name in (found.owner, found.scope)}
        if side
        else set()
        for side in (old, new)
    )
    gpu = {row.name for side in (old, new) if side for row in side.gpu_rows}
    has_kernels = all(s.binary.gpu_kernels for s in (old, new) if s and s.gpu_rows)
    for key, row in rows.items():
        if key in gpu and has_kernels:
            row = replace(row, counts="kernel")
        elif key in gpu:
            row = replace(row, old_count=min(row.old_count, 1), new_count=min(row.new_count, 1))
        if row.named and (
            row.inferred or (key not in with_symbols and (key in before or key in after))
        ):
            row = replace(row, counts="function")
        # A build that has the evidence has the code too, under another label or none.
        if row.inferred and ((not row.old and key in before) or (not row.new and key in after)):
            row = replace(row, old_count=0, new_count=0)
        yield row
