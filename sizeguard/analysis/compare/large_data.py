"""Give a large string or table a row of its own in a comparison, where that says more."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from sizeguard.analysis.breakdown.rows import Breakdown
from sizeguard.analysis.breakdown.summary import user_of
from sizeguard.analysis.compare.result import Cause
from sizeguard.snapshot.model import Basis, Blob, ByteClass
from sizeguard.system.grouping import grouped

_LEAST_CHANGE = 1024
_UNEXPLAINED = 0.25  # of a variable: so much other data may have changed for it to be surely new
_MOSTLY_ITSELF = 1.5  # the change of a row, as a multiple of that of a variable in it
_FEWEST_MARKS = 2  # in common; one can be chance
_DATA = (ByteClass.RODATA, ByteClass.DATA)


class _Found(NamedTuple):
    sign: int  # -1 in the old build, and 1 in the new
    side: Breakdown
    blob: Blob

    @property
    def size(self) -> int:
        return sum(size for kind, size in self.blob.classes.items() if self.side.counts(kind))

    @property
    def row(self) -> str | None:
        """That of its user, if that has an owner."""
        item, side = self.blob.user, self.side
        has_owner = item >= 0 and (side.inferred[item] or side.items.bases[item] == Basis.EXACT)
        return side.keys[item] if has_owner else None


class LargeData(NamedTuple):
    row: Cause
    blobs: list[Blob]  # of the later build


def set_large_data_apart(
    old: Breakdown | None, new: Breakdown | None, lopsided: Collection[str] = ()
) -> list[LargeData]:
    """Take data from its users if it changed hands, or if it is most of their change.

    So what only moved cancels out. Data that has a name stays in the row of that, if both
    builds would name it, or if the row is among the `lopsided`, which came or went as a whole.
    """
    sides = {sign: side for sign, side in ((-1, old), (1, new)) if side}
    grouping = next(iter(sides.values())).grouping
    found = [_Found(sign, side, b) for sign, side in sides.items() for b in side.binary.blobs]
    if grouping.filter is not None or not grouping.dimension.sets_data_apart or not found:
        return []
    row_deltas: Counter[str | None] = Counter()
    for sign, side in sides.items():
        row_deltas.update(side.by_row(sign * side.sizes()))
    growth = sum(sign * side.binary.classes[k] for sign, side in sides.items() for k in _DATA)
    is_one_sided = len({side.binary.has_all_names for side in sides.values()}) > 1
    taken, variables = [], []
    for alike in _by_content(entry for entry in found if entry.blob.begins):
        delta, rows = sum(entry.sign * entry.size for entry in alike), {e.row for e in alike}
        in_both = len({entry.sign for entry in alike}) > 1
        hidden = [entry for entry in alike if is_one_sided and _loses_its_name(entry)]
        if (not hidden and all(map(_is_named, alike))) or all(e.blob.is_in_code for e in alike):
            continue
        has_moved = in_both and (len(rows) > 1 or any(entry.blob.is_in_code for entry in alike))
        # Cuts move between builds, so a change has to show in the size of all data too.
        is_real = abs(delta) >= _LEAST_CHANGE and 2 * growth * delta >= delta * delta
        # If its user hardly grew, the other build had that data too, in smaller cuts.
        is_most = all(0.5 <= row_deltas[row] / (delta or 1) <= 2 for row in rows - {None})
        if any(entry.blob.user not in entry.side.binary.label_users for entry in hidden):
            is_with_code = not in_both and all(row in lopsided for row in rows)
            is_alone = all(row_deltas[row] / (delta or 1) <= _MOSTLY_ITSELF for row in rows)
            if is_real and (is_alone or not is_with_code):
                variables.append((max(hidden, key=lambda entry: entry.size), alike))
        elif has_moved or (is_real and is_most):
            taken.append(alike)
    named = grouped(taken, lambda alike: _name(max(alike, key=lambda e: (e.sign, e.size))))
    rest = [_taken(name, [e for alike in groups for e in alike]) for name, groups in named.items()]
    return rest + _taken_by_name(variables, growth - sum(data.row.delta for data in rest))


def _taken_by_name(variables: list[tuple[_Found, list[_Found]]], growth: int) -> list[LargeData]:
    """Each comes with the data that is like it. `growth` is that of all data with no row yet.

    The build without names may have one in other cuts, unless these explain all that growth.
    """
    named = grouped(variables, lambda found: user_of(found[0].side.binary, found[0].blob)[0])
    taken = [_taken(name, [e for _, alike in v for e in alike]) for name, v in named.items()]
    unexplained = abs(growth - sum(data.row.delta for data in taken))
    for number, (row, blobs) in enumerate(taken):
        is_sure = unexplained <= _UNEXPLAINED * abs(row.delta) and not (row.old and row.new)
        row = replace(row, inferred=0 if is_sure else abs(row.delta), certain=False)
        taken[number] = LargeData(row, blobs)
    return taken


def _by_content(found: Iterable[_Found]) -> list[list[_Found]]:
    """Those that begin alike, or that have samples of their content in common.

    Data is cut where it is referred to, so an index's offset or a false reference moves a cut.
    """
    entries = list(found)
    joined = list(range(len(entries)))  # each points to an earlier one of its group, or to itself

    def first_of(number: int) -> int:
        while joined[number] != number:
            number = joined[number]
        return number

    firsts: dict[object, int] = {}  # by beginning and by sample
    for number, (_, _, blob) in enumerate(entries):
        shared = Counter(firsts.setdefault(mark, number) for mark in blob.marks)
        alike = [other for other, count in shared.items() if count >= _FEWEST_MARKS]
        for other in (firsts.setdefault((blob.kind, blob.begins), number), *alike):
            low, high = sorted((first_of(other), first_of(number)))
            joined[high] = low
    return [
        [entries[n] for n in group] for group in grouped(range(len(entries)), first_of).values()
    ]


def _name(entry: _Found) -> str:
    user, _ = user_of(entry.side.binary, entry.blob)
    return entry.blob.title + f" used by {user}" * bool(user)


def _taken(name: str, found: list[_Found]) -> LargeData:
    sizes, counts = Counter[int](), Counter[int]()
    for entry in found:
        sizes[entry.sign] += entry.size
        counts[entry.sign] += entry.blob.count
        for kind, size in entry.blob.classes.items():
            entry.side.set_apart[kind] += size
            if entry.blob.user >= 0:
                entry.side.items.take(entry.blob.user, kind, size)
    is_guess = any(user_of(entry.side.binary, entry.blob)[1] for entry in found)
    row = Cause(
        name=name,
        kind="data",
        old=sizes[-1],
        new=sizes[1],
        delta=sizes[1] - sizes[-1],
        old_count=counts[-1],
        new_count=counts[1],
        counts="string" if found[0].blob.kind == "strings" else "table",
        inferred=max(sizes.values()) * is_guess,
        certain=is_guess,
        own_delta=sizes[1] - sizes[-1],
    )
    return LargeData(row, [entry.blob for entry in found if entry.sign > 0])


def _is_named(entry: _Found) -> bool:
    """Whether the data is a symbol itself and still has its bytes, or the linker told its row."""
    item, items = entry.blob.user, entry.side.items
    is_variable = 0 <= item < items.first_piece and items.own[item] > 0
    is_data = is_variable and items.binary.parts[items.parts[item]].kind is not ByteClass.CODE
    return bool(is_data) or item in entry.side.fixed


def _loses_its_name(entry: _Found) -> bool:
    """Whether the data is a symbol that stripping removes."""
    item, side = entry.blob.user, entry.side
    is_symbol = side.binary.has_all_names and item not in side.fixed and _is_named(entry)
    return is_symbol and not side.items.symbols.exported[item]
