"""The words that say why a figure changed. Every view that names a leading cause takes these."""

from collections.abc import Iterable, Sequence

from sizeguard.analysis.breakdown.files import ZIP_OVERHEAD
from sizeguard.analysis.causes.choosing import (
    ALL_STRIPPABLE,
    ALL_UNCALLED,
    ALL_UNKNOWN,
    STRIPPABLE,
    Lead,
    lead_of,
)
from sizeguard.analysis.compare.result import COMPRESSION, UNKNOWN_OWNERS, Cause, Change, Sizes
from sizeguard.output.document import Name, Words
from sizeguard.output.views.common.changes import chain_spans, figure, relative
from sizeguard.output.views.common.marks import mark
from sizeguard.output.views.common.notes import prose
from sizeguard.output.views.common.row_names import PLAIN_WORDS, row_name
from sizeguard.system.wording import short_size

_PHRASES = {
    ZIP_OVERHEAD: "the zip's own headers",
    ALL_UNKNOWN: "bytes whose owner is unknown",
    ALL_UNCALLED: "stray code",
}
_NAMELESS = "nameless code"
_STATES = {"added": "new ", "removed": "removed "}
_LONGEST_NAME = 70


def moved(size: Change | Sizes) -> str:
    if not size.delta:
        return "neither grew nor shrank"
    verb = "grew" if size.delta > 0 else "shrank"
    return f"{verb} by {short_size(abs(size.delta))}{relative(size)}"


def why(summary: Cause | None) -> Words:
    """What follows "X grew by Y", as `, mostly the new regex (+1.2 MiB installed) in core.so`."""
    if summary is None:
        return ()
    words: Words = ()
    if summary.installed and summary.divided == summary.installed and summary.details:
        words = (f"; installed, it {moved(summary.installed)}",)
    lead = lead_of(summary)
    if lead and lead.leader.kind == "distribution":
        return words + _distribution(lead)
    binary = next((part for part in summary.details if part.details), None)
    if binary is None:
        return words + _led_by(lead)
    inner, installed = lead_of(binary), "installed" * bool(binary.installed)
    is_leader = lead is not None and lead.leader is binary
    is_all = lead is not None and is_leader and lead.is_most
    if is_all and inner and inner.is_most and inner.leader.delta * binary.delta > 0:
        size = f"{figure(inner.leader)} {installed}".rstrip()
        return *words, *_led_by(inner, size), " in ", *_called(binary)
    is_named = lead is not None and is_leader and not lead.opposite
    who = (
        ("together they" if binary.is_several else "that binary",) if is_named else _called(binary)
    )
    words += (*_led_by(lead), f"; {installed}, " if installed else "; ", *who)
    return *words, f" {moved(binary.divided)}", *_led_by(inner)


def _distribution(lead: Lead) -> Words:
    """As `; +38 MiB: scipy is new, required by scikit-learn, required by you`."""
    leader, name = lead.leader, row_name(lead.leader.name)
    old, _, new = (leader.note or "").partition(" → ")
    if leader.status != "changed":
        state = " is new" if leader.status == "added" else " is gone"
        told: Words = (name, state, *chain_spans(leader.required_by))
    elif new:
        told = (name, " went from ", Name(old), " to ", Name(new), *why(leader))
    else:
        told = (name, " grew" if leader.delta > 0 else " shrank", *why(leader))
    if opposite := lead.opposite:
        told += ("; against that, ", *_with_figure(opposite))
    return f"; {figure(leader)}: ", *told


def untold(warnings: Sequence[str], summaries: Iterable[Cause | None]) -> list[str]:
    """The warnings, less those of a change of the build that is given as a cause."""
    rows = [row for summary in summaries if summary for row in summary.details]
    for row in rows:  # which grows, down to the rows of a distribution's binary
        rows += row.details
    told = tuple(f"{row.name} (" for row in rows if row.kind == "build")
    return [text for text in warnings if not text.startswith(told)]


def rows_by_words() -> dict[str, list[str]]:
    """The rows that a sentence's plain words stand for."""
    several = {ALL_UNKNOWN: sorted(UNKNOWN_OWNERS), ALL_STRIPPABLE: list(STRIPPABLE)}
    pairs = [*PLAIN_WORDS.items(), *_PHRASES.items(), (ALL_UNKNOWN, _NAMELESS)]
    return {words: several.get(row, [row]) for row, words in pairs}


def _led_by(lead: Lead | None, amount: str = "") -> Words:
    """`amount` is the figure for a leader that is most of the change."""
    if lead is None:
        return ()
    leader, is_most, rival, opposite = lead
    despite = (", despite ", *_with_figure(opposite)) if opposite else ()
    if leader.kind == "build":
        how = "mostly" if is_most else "above all"
        words = f", {how} because {mark(leader)}", *prose(leader.name)
        return *words, *_remarks(leader, amount if is_most else figure(leader)), *despite
    if is_most and leader.name == COMPRESSION and leader.note:
        return ", mostly because ", *prose(leader.note)
    if is_most:
        return ", mostly ", *_called(leader), *_remarks(leader, amount)
    beside = (" and ", *_with_figure(rival)) if rival else ()
    return ", led by ", *_with_figure(leader), *beside, *despite


def _with_figure(cause: Cause) -> Words:
    return *_called(cause), *_remarks(cause, figure(cause))


def _remarks(cause: Cause, amount: str) -> Words:
    """As ` (+1.2 MiB, 3.3.1 → 3.5.0)`."""
    note = prose(cause.note) if cause.note and cause.kind == "part" else ()
    if cause.kind == "data" and cause.counts == "table" and cause.new_count > 1:
        note = (f"{cause.new_count:,} such tables together",)
    return (f" ({amount}{', ' * bool(amount and note)}", *note, ")") if amount or note else ()


def _called(cause: Cause) -> Words:
    if cause.kind == "build":
        return (f"{mark(cause)}a change of the build",)
    if cause.is_several:
        return prose(cause.name)
    if phrase := _PHRASES.get(cause.name):
        return (_NAMELESS if cause.name == ALL_UNKNOWN and cause.note else phrase,)
    is_file = cause.kind == "binary"
    name = Name(cause.name.rpartition("/")[2], _LONGEST_NAME) if is_file else row_name(cause.name)
    state = _STATES.get(cause.status, "")
    article = f"the {state}" * bool(state or isinstance(name, str) or cause.kind == "data")
    return article + mark(cause), name, " slice" * (cause.kind == "slice")
