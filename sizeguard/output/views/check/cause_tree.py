"""Causes from many limits and platforms, joined so that each is told once.

The upper level holds files and folders, and the lower one what is inside a binary.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sizeguard.analysis.compare.result import Cause
from sizeguard.output.views.check.entries import DOWNLOAD, INSTALLED, Entry
from sizeguard.output.views.common.changes import (
    detail_name,
    detail_remark,
    origin_spans,
    remark,
    row_name,
)
from sizeguard.output.views.common.document import Line, Name, Span, Toned, listed
from sizeguard.output.views.common.marks import mark
from sizeguard.output.views.common.notes import prose
from sizeguard.snapshot.metrics import Family, parse_metric
from sizeguard.system.grouping import grouped
from sizeguard.system.wording import counted, exact, short_size, signed

_BINARY = re.compile(r"(.*/|)(?:lib)?([^/.]+)[^/]*\.(?:so|pyd|dylib|dll)(?:\.\d+){0,4}")
_LONGEST_PATH = 500  # matching a longer one could take long
_NEGLIGIBLE = 0.05  # of the largest cause beside it
_PARTS = 3


class Sighting(NamedTuple):
    """A cause's figure in one artifact."""

    entry: Entry
    row: Cause
    measure: str  # download, installed or a metric; empty for the size of a lone file


@dataclass
class Node:
    names: list[str] = field(default_factory=list)  # a binary has one for each platform
    sightings: list[Sighting] = field(default_factory=list)
    inside: "dict[str, Node]" = field(default_factory=dict)
    needs: list[str] = field(default_factory=list)  # new dependencies

    def add(self, sighting: Sighting) -> None:
        self.sightings.append(sighting)

    def within(self, name: str, key: str | None = None) -> "Node":
        node = self.inside.setdefault(key or name, Node())
        if name not in node.names:
            node.names.append(name)
        return node

    @property
    def name(self) -> tuple[Span, ...]:
        if len(self.names) == 1:
            return (row_name(self.names[0]),)
        return (Name(re.sub(r"\.[^/]*$", ".*", self.names[0])),)

    def all_sightings(self) -> list[Sighting]:
        return self.sightings + [s for node in self.inside.values() for s in node.sightings]


class CauseTree:
    def __init__(self, compared: bool) -> None:
        self.compared = compared  # else its rows are the largest parts, not changes
        self.root = Node()
        self.hints: list[str] = []

    def __bool__(self) -> bool:
        return bool(self.root.inside)

    def file(self, path: str, entry: Entry) -> Node:
        """A platform that shrank does not share its rows with those that grew."""
        way = "down" if self.compared and entry.has_shrunk else "up"
        return self.root.within(path, f"{way} {file_key(path)}")

    def title(self, words: str) -> tuple[Span, ...]:
        only = self._only_binary()
        if only:
            return (Toned(words, "strong"), " in ", *only.name, ":")
        return (Toned(f"{words}:", "strong"),)

    def lines(self, most: int) -> Iterator[Line]:
        everywhere = {s.entry for node in self.root.inside.values() for s in node.all_sightings()}
        yield from self._lines(self._only_binary() or self.root, 1, most, everywhere)

    def _only_binary(self) -> Node | None:
        """A binary that is all there is, and has no figures of its own, stands in the title."""
        nodes = list(self.root.inside.values())
        only = nodes[0] if len(nodes) == 1 else None
        return only if only and only.inside and not (only.sightings or only.needs) else None

    def _lines(self, parent: Node, indent: int, most: int, around: set[Entry]) -> Iterator[Line]:
        """A row names its artifacts only if they are not those of the row `around` it."""
        nodes = list(parent.inside.values())
        ranked = _by_weight(nodes)[:most]
        for rank, node in enumerate(ranked):
            needs = (", now needs ", *listed(node.needs, 5)) if node.needs else ()
            yield Line((*node.name, *self._figures(node, around), *needs), indent)
            if rank < _PARTS:
                seen = {sighting.entry for sighting in node.sightings} or around
                yield from self._lines(node, indent + 1, min(most, _PARTS), seen)
        if rest := len(nodes) - len(ranked):
            yield Line(Toned(f"and {rest:,} smaller", "dim"), indent)

    def _figures(self, node: Node, around: set[Entry]) -> Iterator[Span]:
        """As ` +860 KiB download, +1.48 MiB installed (+933 files)`."""
        if not node.sightings:
            return
        first, *others = grouped(node.sightings, lambda s: s.measure).values()
        main = max(first, key=lambda s: (abs(s.row.delta), isinstance(s.row, Cause)))
        seen = list(dict.fromkeys(s.entry for s in node.sightings))
        parts = list(self._parts(main))
        further = [span for alike in others for span in (", ", *self._further(alike))]
        yield from (" ", *amount(first, self.compared), *([] if parts else further))
        if len(seen) > 2:
            yield f" in {counted(len(seen), 'artifact')}"
        elif len(seen) > 1 or set(seen) != around:
            yield from (" on ", *listed([entry.place for entry in seen], 2))
        about = list(self._about(main.row))
        if len(seen) > 1 and (parts or (about and self._differ(first, about))):
            yield from ("; on ", Name(main.entry.place))
        yield from (*about, *parts)
        if parts and further:
            yield from ("; also ", *further[1:])

    def _further(self, alike: Sequence[Sighting]) -> tuple[Span, ...]:
        """A bucket has other members than the whole, so its largest is named."""
        is_bucket = parse_metric(alike[0].measure).family is Family.BUCKET
        part = list(self._parts(alike[0], most=1))[1:] if is_bucket else []
        return (*amount(alike, self.compared), *((" (", *part, ")") if part else ()))

    def _differ(self, sightings: Sequence[Sighting], about: list[Span]) -> bool:
        return any(list(self._about(sighting.row)) != about for sighting in sightings)

    def _about(self, row: Cause) -> Iterator[Span]:
        cause = row if isinstance(row, Cause) else None
        said = remark(row, cause.counts if cause else "symbol") if self.compared else ""
        if cause and cause.note:
            yield from (f" ({said}, " if said else " (", *prose(cause.note), ")")
        elif said:
            yield f" ({said})"
        yield from origin_spans(row)

    def _parts(self, sighting: Sighting, most: int = _PARTS) -> Iterator[Span]:
        cause = sighting.row
        if not isinstance(cause, Cause):
            return
        rows = [
            row
            for row in cause.details[:most]
            if row.name != cause.name and abs(row.delta) >= _NEGLIGIBLE * abs(cause.delta)
        ]
        # Parts with an origin have commas of their own, and one origin is told once.
        between = "; " if any(row.pulled_in_by for row in rows) else ", "
        told = [cause.pulled_in_by]
        for index, row in enumerate(rows):
            figure = mark(row) + _figure(row.delta, sighting.measure, self.compared)
            yield from (between if index else ": ", detail_name(row, cause), f" {figure}")
            if self.compared and (said := detail_remark(row, cause)):
                yield f" ({said})"
            if row.pulled_in_by not in told:
                told.append(row.pulled_in_by)
                yield from origin_spans(row)


def file_key(path: str) -> str:
    """The same for one binary on every platform."""
    match = _BINARY.fullmatch(path) if len(path) <= _LONGEST_PATH else None
    return f"{match[1]}{match[2]}.*" if match else path


def amount(alike: Sequence[Sighting], compared: bool) -> tuple[Span, ...]:
    """The figure of one measure with its label, or the range of them."""
    measure = alike[0].measure
    rows = sorted((sighting.row for sighting in alike), key=lambda row: row.delta)
    if rows[-1].delta < 0:
        rows.reverse()
    ends = dict.fromkeys(_figure(row.delta, measure, compared) for row in (rows[0], rows[-1]))
    text = max(map(mark, rows)) + " to ".join(ends)
    if measure in ("", DOWNLOAD, INSTALLED):
        return (f"{text} {measure}".rstrip(),)
    return (f"{text} in ", Name(measure))


def _figure(value: int, measure: str, compared: bool) -> str:
    text = exact(value) if parse_metric(measure).is_count else short_size(value)
    return signed(value, text) if compared else text


def _by_weight(nodes: Sequence[Node]) -> list[Node]:
    """The largest first, by any measure, and without those that are negligible by all."""
    figures = [node.sightings or node.all_sightings() for node in nodes]
    largest = {
        measure: max(abs(sighting.row.delta) for sighting in alike) or 1
        for measure, alike in grouped((s for f in figures for s in f), lambda s: s.measure).items()
    }
    weights = [max((abs(s.row.delta) / largest[s.measure] for s in f), default=0) for f in figures]
    ranked = sorted(zip(weights, nodes, strict=True), key=lambda pair: -pair[0])
    return [node for weight, node in ranked if weight >= _NEGLIGIBLE or node.needs]
