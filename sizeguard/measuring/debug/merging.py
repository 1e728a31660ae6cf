"""Merge what several debug files say about one image."""

from bisect import bisect_right
from collections import defaultdict

from msgspec.structs import replace

from sizeguard.formats.tables import CompileUnits


def with_map(sources: CompileUnits, objects: CompileUnits) -> CompileUnits:
    """Keep the source files of DWARF or a PDB, and take the libraries and the rest from a map."""
    placed = sorted(objects.ranges)
    starts = [start for start, _, _ in placed]
    libraries = dict.fromkeys(sources.names, "")
    held = defaultdict(set)  # the source files in each object file
    covered = set()
    for start, _, source in sorted(sources.ranges, reverse=True):
        index = bisect_right(starts, start) - 1
        if index >= 0 and start < placed[index][1]:
            covered.add(index)
            held[unit := placed[index][2]].add(sources.names[source])
            libraries[sources.names[source]] = objects.libraries[unit]
    ranges = [(start, end, sources.names[source]) for start, end, source in sources.ranges]
    for index, (start, end, unit) in enumerate(placed):
        is_one_source = len(held[unit]) == 1
        if is_one_source or index not in covered:
            name = min(held[unit]) if is_one_source else objects.names[unit]
            libraries.setdefault(name, objects.libraries[unit])
            ranges.append((start, end, name))
    indexes = {name: index for index, name in enumerate(sorted(libraries))}
    return replace(
        objects,
        names=list(indexes),
        ranges=[(start, end, indexes[name]) for start, end, name in ranges],
        libraries=[libraries[name] for name in indexes],
    )
