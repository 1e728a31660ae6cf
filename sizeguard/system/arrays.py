"""Set operations and searches on integer columns, where numpy's own are slow for our sizes."""

from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sizeguard.system.memory import return_freed_memory

Column = NDArray[np.int64]
Batch = TypeVar("Batch", bound=tuple[NDArray[Any], ...])
_MANY = 1 << 14  # searches; fewer do not pay for a table
_BUCKETS_PER_KEY, _FEWEST_BUCKETS = 4, 1 << 12
_STEPS = 2


def distinct(*columns: Column) -> Column:
    """Sorted. `np.unique` hashes, which takes ten times as long, and imports masked arrays."""
    values = np.sort(np.concatenate(columns, axis=None))
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    return values[is_first]


def joined_batches(batches: list[Batch]) -> Iterator[NDArray[Any]]:
    """Join each column, and empty the list as it goes: they can be hundreds of megabytes."""
    columns = [list(column) for column in zip(*batches, strict=True)]
    batches.clear()
    while columns:
        column = np.concatenate(columns.pop(0))
        return_freed_memory(column.nbytes)
        yield column


def firsts_of(values: Column) -> Column:
    """The index of one entry for each distinct value. None is negative."""
    order = np.argsort(values)
    firsts: Column = order[np.diff(values[order], prepend=-1) != 0]
    return firsts


def among(values: Column, keys: Column) -> NDArray[np.bool_]:
    """As `np.isin`."""
    if not len(keys := distinct(keys)):
        return np.zeros(values.shape, bool)
    found: NDArray[np.bool_] = keys[count_up_to(keys, values) - 1] == values
    return found


def count_up_to(keys: Column, wanted: Column) -> Column:
    """How many of the sorted keys are at most each wanted value.

    A binary search stalls at every step. A table of even buckets leaves a step or two to take.
    """
    buckets = max(_BUCKETS_PER_KEY * len(keys), _FEWEST_BUCKETS)
    if len(wanted) < max(_MANY, buckets // 8) or not len(keys) or keys[0] < 0 or wanted.ndim > 1:
        return np.searchsorted(keys, wanted, "right")
    last = int(keys[-1])
    shift = (last // buckets).bit_length()
    firsts = np.cumsum(np.bincount((keys >> shift) + 1))
    counts = firsts.take(wanted >> shift, mode="clip")
    rows = np.flatnonzero(keys.take(counts, mode="clip") <= wanted)
    for _ in range(_STEPS):
        counts[rows] += 1
        rows = rows[keys.take(counts[rows], mode="clip") <= wanted[rows]]
    counts[rows] = np.searchsorted(keys, wanted[rows], "right")
    return counts
