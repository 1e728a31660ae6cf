"""Changes in words and figures, for diffs, checks and comments."""

from sizeguard.analysis.compare.result import Cause, Change
from sizeguard.output.views.common.document import Name, Span, Toned
from sizeguard.output.views.common.marks import MARK, mark
from sizeguard.system.wording import counted, exact, percent, signed

_WORDS = {
    "[static_symbols]": "symbol table",
    "[dynamic_symbols]": "table of exports and imports",
    "[compression]": "compression",
    "[zip overhead]": "zip overhead",
    "[relocations]": "relocations",
    "[unnamed functions]": "unnamed functions",
    "[unnamed code]": "unnamed code",
    "[unnamed data]": "unnamed data",
    "[debug]": "debug information",
    "[unwind]": "unwind tables",
    "[not attributable]": "not attributable",
}
# A saved result may hold any other word, which is then not ours to print.
_NOUNS = ("symbol", "function", "file", "string", "kernel")


def delta(value: float | None) -> str:
    return "n/a" if value is None else signed(value, exact(value))


def toned_delta(value: float | None) -> Span:
    return Toned(delta(value), "warn" if value > 0 else "good") if value else delta(value)


def relative(change: Change) -> str:
    """As ` (+9.6%)`, or nothing where there is no old figure to compare with."""
    if not change.old or not change.delta:
        return ""
    return f" ({signed(change.delta, percent(change.delta, abs(change.old)))})"


def row_name(name: str) -> Span:
    """A cause is read by people who have not met our classes."""
    return _WORDS.get(name) or Name(name)


def remark(row: Cause, noun: str = "symbol") -> str:
    """What happened to the things behind a row, as `new, 14 symbols` or `10 → 30 instances`."""
    noun = "instance" if row.name.endswith("<>") else noun if noun in _NOUNS else "symbol"
    if row.old_count == row.new_count:
        return ""
    if (
        noun == "file" and max(row.old_count, row.new_count) > 1
    ):  # the counts are of changed files only
        more = row.new_count - row.old_count
        return signed(more, counted(more, "file", "file" if more == -1 else None))
    if row.old_count and row.new_count:
        return f"{exact(row.old_count)} → {counted(row.new_count, noun)}"
    count = row.old_count or row.new_count
    word = "new" if not row.old else "gone" if not row.new else ""
    return ", ".join(filter(None, (word, counted(count, noun) if count > 1 else "")))


def detail_name(row: Cause, cause: Cause) -> Span:
    """A Go package does not repeat its module's path."""
    inside = row.name.removeprefix(f"{cause.name}/")
    return row_name(row.name) if inside == row.name else Name(f"./{inside}")


def detail_remark(row: Cause, cause: Cause) -> str:
    """Clues come and go while the code stays, so of inferred parts only instances are counted."""
    if row.inferred and not row.name.endswith("<>"):
        return ""
    return remark(row, "function" if cause.counts == "function" else "symbol")


def origin_spans(row: Cause) -> tuple[Span, ...]:
    """As `, pulled in by config::expand`."""
    if not (origin := row.pulled_in_by):
        return ()
    name = Name(origin.name, 80)
    return (f", pulled in by {MARK * origin.inferred}", name, *[" and others"] * origin.shared)


def cause_spans(cause: Cause, compared: bool) -> tuple[Span, ...]:
    """As `+8,128 proto (new, 14 symbols): proto::dlpack +7,716, ...`."""
    amount = delta if compared else exact
    spans: list[Span] = [f"{mark(cause)}{amount(cause.delta)} ", row_name(cause.name)]
    said = remark(cause, cause.counts) if compared else ""
    if cause.note:
        spans += [f" ({said}, " if said else " (", Name(cause.note), ")"]
    elif said:
        spans.append(f" ({said})")
    spans += origin_spans(cause)
    details = [row for row in cause.details[:3] if row.name != cause.name]
    for index, row in enumerate(details):
        spans += [
            ", " if index else ": ",
            detail_name(row, cause),
            f" {mark(row)}{amount(row.delta)}",
        ]
        if compared and (said := detail_remark(row, cause)):
            spans.append(f" ({said})")
        spans += origin_spans(row)
    if cause.hint:
        spans += ["; for names, ", Name(cause.hint)]
    return tuple(spans)
