"""The joined causes of a check, as indented lines."""

import re
from collections.abc import Iterable, Iterator, Sequence

from sizeguard.analysis.causes.choosing import MOST
from sizeguard.analysis.compare.result import DOWNLOAD, INSTALLED, Cause
from sizeguard.budgets.checking.entries import Entry
from sizeguard.budgets.checking.incidents import JoinedCauses, Node, Sighting
from sizeguard.output.document import Line, Name, Span, Toned, Words, listed
from sizeguard.output.views.common.changes import about_spans, figure, part_spans
from sizeguard.output.views.common.marks import mark
from sizeguard.output.views.common.notes import prose
from sizeguard.output.views.common.row_names import row_name
from sizeguard.snapshot.metrics import Family, parse_metric
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted

_NEGLIGIBLE = 0.05  # of the largest cause beside it


def causes_title(causes: JoinedCauses, changed: str = "What grew") -> Words:
    words = changed if causes.compared else "The largest parts"
    if only := _only_binary(causes):
        return (Toned(words, "strong"), " in ", *_name(only), ":")
    return (Toned(f"{words}:", "strong"),)


def cause_lines(causes: JoinedCauses, most: int) -> Iterator[Line]:
    def lines(parent: Node, indent: int, most: int, around: set[Entry]) -> Iterator[Line]:
        nodes = list(parent.inside.values())
        ranked = _by_weight(nodes)[:most]
        for rank, node in enumerate(ranked):
            needs = (", now needs ", *listed(node.needs, 5)) if node.needs else ()
            yield Line((*_name(node), *_figures(node, around, causes.compared), *needs), indent)
            if rank < MOST:
                seen = {sighting.entry for sighting in node.sightings} or around
                yield from lines(node, indent + 1, min(most, MOST), seen)
        if rest := len(nodes) - len(ranked):
            yield Line(Toned(f"and {rest:,} smaller", "dim"), indent)

    everywhere = {s.entry for node in causes.root.inside.values() for s in node.all_sightings()}
    return lines(_only_binary(causes) or causes.root, 1, most, everywhere)


def names_hint(told: Iterable[JoinedCauses]) -> Iterator[Line]:
    for hint in list(dict.fromkeys(hint for causes in told for hint in causes.hints))[:MOST]:
        yield Line((Toned("For names,", "dim"), " ", *prose(hint), "."))


def amount(alike: Sequence[Sighting], compared: bool) -> Words:
    """The figure of one measure with its label, or the range of them."""
    measure = alike[0].measure
    rows = sorted((sighting.cause for sighting in alike), key=lambda row: row.delta)
    if rows[-1].delta < 0:
        rows.reverse()
    ends = dict.fromkeys(figure(row, compared) for row in (rows[0], rows[-1]))
    text = max(map(mark, rows)) + " to ".join(ends)
    if measure in ("", DOWNLOAD, INSTALLED):
        return (f"{text} {measure}".rstrip(),)
    return (f"{text} in ", Name(measure))


def _name(node: Node) -> Words:
    if any(seen.cause.kind == "build" or seen.cause.is_several for seen in node.sightings):
        return prose(node.names[0])
    if len(node.names) == 1:
        return (row_name(node.names[0]),)
    return (Name(re.sub(r"\.[^/]*$", ".*", node.names[0])),)


def _only_binary(causes: JoinedCauses) -> Node | None:
    """A binary that is all there is, and has no figures of its own, stands in the title."""
    nodes = list(causes.root.inside.values())
    only = nodes[0] if len(nodes) == 1 else None
    return only if only and only.inside and not (only.sightings or only.needs) else None


def _figures(node: Node, around: set[Entry], compared: bool) -> Iterator[Span]:
    """As ` +860 KiB download, +1.48 MiB installed (+933 files)`.

    It names its artifacts only if they are not those of the row `around` it.
    """
    if not node.sightings:
        return
    first, *others = grouped(node.sightings, lambda s: s.measure).values()
    main = max(first, key=lambda s: abs(s.cause.delta))
    seen = list(dict.fromkeys(s.entry for s in node.sightings))
    about, parts = about_spans(main.cause, compared), _parts(main.cause, compared)
    further = [span for alike in others for span in (", ", *_further(alike, compared))]
    yield from (" ", *amount(first, compared), *([] if parts else further))
    if len(seen) > 2:
        yield f" in {counted(len(seen), 'artifact')}"
    elif len(seen) > 1 or set(seen) != around:
        yield from (" on ", *listed([entry.place for entry in seen], 2))
    differ = any(about_spans(sighting.cause, compared) != about for sighting in first)
    if len(seen) > 1 and (parts or (about and differ)):
        yield from ("; on ", Name(main.entry.place))
    yield from (*about, *parts)
    if parts and further:
        yield from ("; also ", *further[1:])


def _further(alike: Sequence[Sighting], compared: bool) -> Words:
    """A bucket has other members than the whole, so its largest is named."""
    is_bucket = parse_metric(alike[0].measure).family is Family.BUCKET
    part = _parts(alike[0].cause, compared, most=1)[1:] if is_bucket else ()
    return (*amount(alike, compared), *((" (", *part, ")") if part else ()))


def _parts(cause: Cause, compared: bool, most: int = MOST) -> Words:
    least = _NEGLIGIBLE * abs(cause.delta)
    parts = [part for part in cause.details[:most] if abs(part.delta) >= least]
    return part_spans(cause, parts, compared, lambda part: figure(part, compared))


def _by_weight(nodes: Sequence[Node]) -> list[Node]:
    """The largest first, by any measure, and without those that are negligible by all."""
    figures = [node.sightings or node.all_sightings() for node in nodes]
    largest = {
        measure: max(abs(sighting.cause.delta) for sighting in alike) or 1
        for measure, alike in grouped((s for f in figures for s in f), lambda s: s.measure).items()
    }
    weights = [
        max((abs(s.cause.delta) / largest[s.measure] for s in f), default=0) for f in figures
    ]
    ranked = sorted(zip(weights, nodes, strict=True), key=lambda pair: -pair[0])
    return [node for weight, node in ranked if weight >= _NEGLIGIBLE or node.needs]
