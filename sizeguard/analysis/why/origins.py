"""Who brought a large new row of a comparison."""

from functools import cached_property
from itertools import compress

import numpy as np
from msgspec.structs import replace

from sizeguard.analysis.breakdown.labels import UNNAMED_FUNCTIONS
from sizeguard.analysis.breakdown.summary import user_of
from sizeguard.analysis.compare.reconcile import Comparison
from sizeguard.analysis.compare.result import UNCALLED, Cause, Origin, added_up
from sizeguard.analysis.why.reachability import network_of
from sizeguard.analysis.why.tracing import Tracer
from sizeguard.snapshot.model import ByteClass
from sizeguard.symbols.names import RUNTIMES
from sizeguard.system.wording import counted

_BINDINGS = ("pybind11", "nanobind", "SWIG")
_LARGE = 8192  # bytes
_TIMES_LARGER = 10  # than before, for a row to count as new
_MOSTLY = 2 / 3
_CANDIDATES = 8
_MOST_ROWS = 10  # each takes a few walks over the graph


class Origins:
    """Only the new build needs a graph. Without one, rows stay as they are."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self._rows_left = comparison, _MOST_ROWS

    @cached_property
    def _tracer(self) -> Tracer | None:
        old, new = self._comparison.old, self._comparison.new
        if not old or not new or not self._comparison.dimension.traces_origins:
            return None
        network = network_of(new.binary)
        return Tracer(network) if network else None

    def with_uncalled(self, rows: list[Cause]) -> list[Cause]:
        """Names for the new build alone spread a stray file over many rows. Mark each of them."""
        comparison, old, side = self._comparison, self._comparison.old, self._comparison.new
        if not old or not side or old.binary.has_all_names or not side.binary.has_all_names:
            return rows
        if not (tracer := self._tracer):
            return rows
        is_new = comparison.unmatched[-1] & side.items.of_class(ByteClass.CODE)
        is_idle = is_new & side.mask_of(tracer.network.unexplained)
        idle = side.by_row(side.sizes() * is_idle)
        found = [r for r in rows if r.named and not r.note and r.delta > 0]
        found = [r for r in found if idle.get(comparison.key_of(r), 0) >= _MOSTLY * r.new]
        if not found or not self._is_major(added_up(found, found[0])):
            return rows
        marked = set(map(id, found))
        return [replace(row, note=UNCALLED) if id(row) in marked else row for row in rows]

    def traced(self, row: Cause) -> Cause:
        """With `pulled_in_by` on the row, or on those of its details that say more."""
        comparison, side = self._comparison, self._comparison.new
        is_nameless = comparison.key_of(row) == UNNAMED_FUNCTIONS and self._is_major(row)
        chosen = [n for n, detail in enumerate(row.details) if _is_new_part(detail, row)]
        wanted = is_nameless or (row.named and (_is_large_and_new(row) or chosen))
        if not wanted or not side or not self._rows_left or not (tracer := self._tracer):
            return row
        in_row = side.in_row(comparison.key_of(row)) & side.chosen
        if is_nameless:  # only the new ones among them
            in_row &= comparison.unmatched[-1]
        items: list[int] = np.flatnonzero(in_row).tolist()
        if is_nameless and (note := _uncalled(tracer, items, row.delta)):
            return replace(row, note=note)
        for data in (data for data in comparison.large_data if data.row.name == row.name):
            # The name of a user that has one is in that of the row.
            users = [blob.user for blob in data.blobs if blob.user >= 0]
            items = [user for user in users if not user_of(side.binary, data.blobs[0])[0]]
        is_new = is_nameless or _is_large_and_new(row)
        origin = self._origin(tracer, items) if is_new else None
        details = list(row.details)
        # Any lesser part of a new library is pulled in by that library, which says nothing.
        least = _MOSTLY * row.delta if is_new else 0
        chosen = [n for n in chosen if details[n].delta > least]
        paths = [comparison.path_of(side.name_of(n)) for n in items if chosen]
        scopes = {path: "::".join(path) for path in set(paths)}
        for index in chosen:
            name = details[index].name
            names, prefix = (name, name.removesuffix("<>")), f"{name}::"
            within = {
                p for p, scope in scopes.items() if scope in names or scope.startswith(prefix)
            }
            inside = list(compress(items, map(within.__contains__, paths)))
            found = self._origin(tracer, inside)
            if not is_new or found == origin:
                details[index], origin = replace(details[index], pulled_in_by=found), None
        return replace(row, pulled_in_by=origin, details=details)

    def _is_major(self, row: Cause) -> bool:
        """A lesser change of code without a label is a remainder, and has no one origin."""
        code = [side.binary.classes[ByteClass.CODE] for side in self._comparison.sides]
        return row.delta >= max(_LARGE, (code[-1] - code[0]) / 2)

    def _origin(self, tracer: Tracer, items: list[int]) -> Origin | None:
        """The function that reaches the most of them, if that is at least half."""
        if not self._rows_left or not items:
            return None
        self._rows_left -= 1
        matches = set(items)
        exported = tracer.own_exports(matches)
        if 2 * tracer.reached_size(exported, matches, matches) > tracer.size_of(matches):
            return None  # it would be there without any caller
        pullers, between = tracer.pullers(matches)
        reach = {n: tracer.reached_size([n], matches, between) for n in pullers[:_CANDIDATES]}
        major = [n for n in reach if 2 * reach[n] >= tracer.size_of(matches) > 0]
        links = [tracer.link(n) for n in sorted(major, key=lambda node: -reach[node])]
        # Bindings call all of a module's own functions, which may just lack a label.
        if not links or (links[0].inferred and links[0].name.split("::")[0] in _BINDINGS):
            return None
        shared = len({link.name for link in links}) > 1
        return Origin(name=links[0].name, inferred=links[0].inferred, shared=shared)


def _uncalled(tracer: Tracer, items: list[int], growth: int) -> str | None:
    """Say so if no export reaches most of the new functions, as when a stray file is linked in."""
    idle = sorted(n for n in set(items) & set(tracer.network.unexplained) if tracer.is_code[n])
    if not idle or tracer.size_of(idle) < _MOSTLY * max(growth, tracer.size_of(items)):
        return None
    words = f"about {counted(len(idle), 'more function')} that nothing seems to call"
    text = tracer.link(*idle).text
    return f"{words}, one with the text {text}" if text else words


def _is_large_and_new(row: Cause) -> bool:
    return row.delta >= _LARGE and row.new >= _TIMES_LARGER * row.old


def _is_new_part(part: Cause, row: Cause) -> bool:
    """Within an owner that was there, inferred labels shift from one scope to the next."""
    is_sure = part.inferred < part.delta or row.name in RUNTIMES or _is_large_and_new(row)
    return is_sure and part.name != row.name and _is_large_and_new(part)
