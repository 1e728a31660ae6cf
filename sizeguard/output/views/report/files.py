"""An artifact's files: where its download, or else its installed size, goes."""

from collections.abc import Iterator, Sequence
from functools import partial

from sizeguard.analysis.breakdown.files import Place, places_in, places_of, types_of
from sizeguard.output.document import Block, Inline, Line, Name, Table, Toned, Words, listed
from sizeguard.output.views.common import shares
from sizeguard.snapshot.model import Artifact, Unread
from sizeguard.system.wording import counted, short_size

_TYPES_SHOWN = 5


def contents_table(artifact: Artifact, places: Sequence[Place], top: int) -> Table:
    """The rows add up to the download, or where an archive does not tell that, to the files."""
    total = sum(place.weight for place in places)
    count = shares.rows_shown([place.weight for place in places], top)
    # What the zip itself takes is never folded away, since no file accounts for it.
    shown = [*places[:count], *(p for p in places[count:] if not p.files)]
    rows: list[tuple[Inline, Place]] = []
    for place in shown:
        rows.append((_label(artifact, place), place))
        if shares.dominates(place.weight, total) and len(place.files) > 1:
            parts = (places_of if artifact.distributions else types_of)(place.files)
            parts = [t for t in parts if shares.is_noticeable(t.weight, total)]
            label = partial(_label, artifact) if artifact.distributions else _type_label
            rows += [((shares.PART, *label(t)), t) for t in parts[: shares.PARTS_SHOWN]]
    title = "Distribution" if artifact.distributions else "Contents"
    return _table(title, rows, [p for p in places[count:] if p.files], total)


def file_details(artifact: Artifact, top: int) -> Iterator[Block]:
    others = [member for member in artifact.members if member.kind != "binary"]
    if types := types_of(others):
        total = sum(place.weight for place in places_in(artifact))
        count = shares.rows_shown([t.weight for t in types], max(top // 2, _TYPES_SHOWN))
        rows: list[tuple[Inline, Place]] = [(_type_label(t), t) for t in types[:count]]
        yield _table("Other files, by type", rows, types[count:], total)
    if libraries := [member for member in others if member.kind == "static_library"]:
        names = [member.path for member in sorted(libraries, key=lambda member: -member.size)]
        yield Line((Toned("Static libraries: ", "dim"), *listed(names, 3)))
    if artifact.nested and artifact.nested.members:
        files = counted(len(artifact.nested.members), "file")
        binaries = counted(len(artifact.nested.binaries), "binary", "binaries")
        yield Line((Toned("Inside its archives: ", "dim"), f"{files}, {binaries}"))
    if artifact.wheel:
        yield Line((Toned("Tags: ", "dim"), *listed(artifact.wheel.tags, 4)))


def unread_line(label: str, files: Sequence[Unread]) -> list[Block]:
    names = [f.path for f in sorted(files, key=lambda file: -file.size) if f.kind != "link"]
    return [Line((Toned(f"{label}: ", "dim"), *listed(names, 3)))] if names else []


def _label(artifact: Artifact, place: Place) -> Words:
    """A fat binary has its architectures, and a folder the number of its files."""
    archs = [binary.arch for binary in artifact.binaries if binary.path == place.name]
    for item in artifact.distributions or ():
        if item.name == place.name:
            return _type_label(place._replace(name=f"{item.name} {item.version}".strip()))
    if len(place.files) > 1:
        return _type_label(place)
    return (Name(place.name), *[Toned(" " + "+".join(archs), "dim")] * (len(archs) > 1))


def _type_label(place: Place) -> Words:
    return Name(place.name), Toned(f" {counted(len(place.files), 'file')}", "dim")


def _table(
    title: str, rows: Sequence[tuple[Inline, Place]], rest: Sequence[Place], total: int
) -> Table:
    figures = [(label, place.weight, place.installed) for label, place in rows]
    if rest:
        sums = sum(place.weight for place in rest), sum(place.installed for place in rest)
        figures.append((shares.more(len(rest)), *sums))
    cells = [
        (label, *shares.cells(weight, total), short_size(installed) if installed else "")
        for label, weight, installed in figures
    ]
    if all(place.download is not None for _, place in rows):
        return Table((title, "Download", "Share", "", "Installed"), "lrrlr", cells)
    return Table((title, "Installed", "Share", ""), "lrrl", [row[:-1] for row in cells])
