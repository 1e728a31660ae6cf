"""Data without a symbol: cut it where something refers to it, and give each cut to its user."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from sizeguard.formats.tables import Column, as_column
from sizeguard.measuring.passes.golang import go_program
from sizeguard.measuring.program.image import Image, once
from sizeguard.measuring.program.ranges import NOWHERE, RangeMap, firsts_by
from sizeguard.measuring.program.references import (
    References,
    code_references,
    joined_references,
    pointer_references,
    uses,
)
from sizeguard.measuring.program.table import Reason, SymbolTable, new_rows
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.arrays import among, distinct

_DEEPEST = 64  # pointers between a user and its data
_SHORT_TEXT, _LONG_TEXT = 256, 1024


class Users(NamedTuple):
    """For each row. A row that is no cut is its own user and head; a cut may have neither."""

    users: Column
    heads: Column  # the cut, on the way to it, that the user itself refers to


@once
def all_references(image: Image, owned: RangeMap) -> References:
    """The first call fixes which addresses start a function."""
    go = go_program(image)
    implied = uses(image, go.users, go.records)
    return joined_references([*code_references(image, owned), pointer_references(image), implied])


def used_data(image: Image, owned: RangeMap) -> SymbolTable:
    """Each cut runs to the next address that is referred to, or to the next owned byte."""
    spans = image.spans_of(ByteClass.RODATA, ByteClass.DATA)
    if not (spans and image.tables.read_pointers):
        return new_rows(Reason.USE, as_column(), as_column())
    starts, sizes = np.array([(span.offset, span.end - span.start) for span in spans], np.int64).T
    claimed = owned.claim(starts, starts + sizes, np.full(len(spans), NOWHERE))
    free = np.flatnonzero(claimed.owners == NOWHERE)
    gaps = RangeMap(claimed.starts[free], claimed.ends[free], np.arange(len(free)))
    targets = image.space.locate(distinct(all_references(image, owned).targets)).offsets
    starts = distinct(gaps.starts, targets[gaps.owners_at(targets) != NOWHERE])
    starts = np.delete(starts, _inside_long_text(image, starts, gaps.starts))
    ends = np.minimum(np.append(starts[1:], len(image.data)), gaps.ends[gaps.owners_at(starts)])
    # Whatever follows a short text, far beyond its end, is some table that was not seen in use.
    texts = []
    for row in np.flatnonzero(ends - starts > 2 * _SHORT_TEXT).tolist():
        head = image.data[starts[row] : starts[row] + _SHORT_TEXT].tobytes().partition(b"\0")[0]
        if 3 < len(head) < _SHORT_TEXT and head.isascii() and head.decode().isprintable():
            texts.append((starts[row] + len(head) + 1, ends[row]))
            ends[row] = texts[-1][0]
    starts = np.append(starts, as_column([start for start, _ in texts]))
    ends = np.append(ends, as_column([end for _, end in texts]))
    return new_rows(Reason.USE, image.space.addresses_of(starts), ends - starts)


def _inside_long_text(image: Image, starts: Column, fixed: Column) -> list[int]:
    """One false reference would cut a large literal in two, at another place in each build."""
    is_long = np.diff(starts) >= _LONG_TEXT
    rows = np.flatnonzero(is_long[:-1] & is_long[1:] & ~among(starts[1:-1], fixed)) + 1
    around = (image.data[starts[row] - _LONG_TEXT :][: 2 * _LONG_TEXT].tobytes() for row in rows)
    return list(compress(rows.tolist(), (text.isascii() and 0 not in text for text in around)))


def users_of(sources: Column, targets: Column, is_cut: Column, ranks: Column) -> Users:
    """Follow references, given as rows, outwards from all that is no cut.

    Of several users the one with the least rank wins, so that link order does not decide.
    """
    rows = np.arange(len(is_cut))
    users, heads = np.where(is_cut, NOWHERE, rows), np.where(is_cut, NOWHERE, rows)
    for _ in range(_DEEPEST):
        open_edges = users[targets] == NOWHERE
        sources, targets = sources[open_edges], targets[open_edges]
        ready = np.flatnonzero(users[sources] != NOWHERE)
        if not len(ready):
            break
        ready = ready[firsts_by(targets[ready], ranks[users[sources[ready]]])]
        source, target = sources[ready], targets[ready]
        heads[target] = np.where(is_cut[source], heads[source], target)
        users[target] = users[source]
    return Users(users, heads)
