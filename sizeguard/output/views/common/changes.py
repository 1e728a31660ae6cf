"""Changes in words and figures, for diffs, checks and comments."""

from collections.abc import Callable, Sequence

from sizeguard.analysis.causes.choosing import MOST
from sizeguard.analysis.compare.result import Cause, Change, Component, Sizes
from sizeguard.output.document import Name, Span, Toned, Words
from sizeguard.output.views.common.marks import MARK, mark
from sizeguard.output.views.common.notes import prose
from sizeguard.output.views.common.row_names import row_name
from sizeguard.snapshot.metrics import parse_metric
from sizeguard.system.wording import counted, exact, percent, short_size, signed

# A saved result may hold any other word, which is then not ours to print.
_NOUNS = ("symbol", "function", "file", "table", "string", "kernel")
_LONGEST_CHAIN = 4


def delta(value: float | None) -> str:
    return "n/a" if value is None else signed(value, exact(value))


def toned_delta(value: float | None) -> Span:
    return Toned(delta(value), "warn" if value > 0 else "good") if value else delta(value)


def figure(cause: Cause, is_change: bool = True) -> str:
    text = exact(cause.delta) if parse_metric(cause.unit).is_count else short_size(cause.delta)
    return signed(cause.delta, text) if is_change else text


def size_delta(size: float) -> str:
    return signed(size, short_size(size))


def relative(change: Change | Sizes) -> str:
    """As ` (+9.6%)`, or nothing where there is no old figure to compare with."""
    if not change.old or not change.delta:
        return ""
    return f" ({signed(change.delta, percent(change.delta, abs(change.old)))})"


def remark(row: Cause, noun: str = "") -> str:
    """What happened to the things behind a row, as `new, 14 symbols` or `10 → 30 instances`."""
    noun = noun or (row.counts if row.named else "function")
    noun = "instance" if row.name.endswith("<>") else noun if noun in _NOUNS else "symbol"
    if row.old_count == row.new_count:
        return ""
    is_one_sided = not (row.old_count and row.new_count)
    is_unsure = is_one_sided and row.status == "changed"
    is_whole = is_one_sided and row.kind == "distribution"
    if is_unsure or (noun == "file" and max(row.old_count, row.new_count) > 1 and not is_whole):
        more = row.new_count - row.old_count
        return signed(more, counted(more, noun, noun if more == -1 else None))
    if not is_one_sided:
        return f"{exact(row.old_count)} → {counted(row.new_count, noun)}"
    count = row.old_count or row.new_count
    word = "new" if row.new_count else "gone"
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


def component_lists(components: Sequence[Component]) -> dict[str, list[str]]:
    """Under headings such as `New crates`, each with its versions."""
    lists: dict[str, list[str]] = {}
    for item in components:
        kinds = "libraries" if item.kind == "library" else f"{item.kind}s"
        verb = "New" if item.old is None else "Gone" if item.new is None else "Other versions of"
        seen = f"{MARK}Traces of {kinds} only in the {'new' if item.old is None else 'old'} build"
        versions = " → ".join(filter(None, (item.old, item.new)))
        heading = seen if item.inferred else f"{verb} {kinds}"
        lists.setdefault(heading, []).append(f"{item.name} {versions}".strip())
    return lists


def chain_spans(chain: Sequence[str] | None) -> Words:
    """As `, required by scikit-learn, required by you`. A long one loses its middle."""
    if chain is None:
        return ()
    names: list[Span] = [*map(Name, chain), "you"]
    if len(chain) > _LONGEST_CHAIN:
        names[1:-2] = [f"{len(chain) - 2:,} others in turn"]
    return tuple(span for name in names for span in (", required by ", name))


def origin_spans(row: Cause) -> Words:
    """As `, pulled in by config::expand`."""
    if not (origin := row.pulled_in_by):
        return chain_spans(row.required_by)
    name = Name(origin.name, 80)
    return (f", pulled in by {MARK * origin.inferred}", name, *[" and others"] * origin.shared)


def about_spans(cause: Cause, compared: bool) -> Words:
    """As ` (new, 14 symbols, crate 1.2), pulled in by load`."""
    said = remark(cause) if compared else ""
    note = (", " * bool(said), *prose(cause.note)) if cause.note else ()
    return (*((f" ({said}", *note, ")") if said or note else ()), *origin_spans(cause))


def part_spans(
    cause: Cause, parts: Sequence[Cause], compared: bool, amount: Callable[[Cause], str]
) -> Words:
    """As `: proto::dlpack +7,716 (new), ...`."""
    parts = [part for part in parts if part.name != cause.name]
    # Parts with an origin have commas of their own, and one origin is told once.
    between = "; " if any(part.pulled_in_by for part in parts) else ", "
    told = [cause.pulled_in_by]
    spans: list[Span] = []
    for part in parts:
        spans += [between if spans else ": ", detail_name(part, cause)]
        spans.append(f" {mark(part)}{amount(part)}")
        if compared and (said := detail_remark(part, cause)):
            spans.append(f" ({said})")
        if part.pulled_in_by not in told:
            told.append(part.pulled_in_by)
            spans += origin_spans(part)
    return tuple(spans)


def cause_spans(cause: Cause) -> Words:
    """A change in exact bytes, as `+8,128 proto (new, 14 symbols): proto::dlpack +7,716, ...`."""
    parts = part_spans(cause, cause.details[:MOST], True, lambda part: delta(part.delta))
    amount = f"{mark(cause)}{delta(cause.delta)} "
    return (amount, row_name(cause.name), *about_spans(cause, True), *parts)
