"""The quick set operations and searches, held against numpy's own."""

import numpy as np
import pytest

from sizeguard.formats.tables import read_names
from sizeguard.system.arrays import (
    among,
    count_up_to,
    distinct,
    firsts_of,
    joined_batches,
    numbered,
)

EDGES = np.array([-(2**63), -1, 0, 1, 2**62, 2**63 - 1])


def columns(seed):
    """Keys that repeat and cluster, and enough wanted values for the search in order."""
    random = np.random.default_rng(seed)
    highest = int(random.choice([3, 1000, 2**20, 2**40, 2**63 - 1]))
    keys = random.integers(0, highest, random.choice([0, 1, 7, 5000]))
    keys = np.concatenate([keys, keys[:50] // 2**10, EDGES[random.random(len(EDGES)) < 0.15]])
    wanted = np.concatenate([random.integers(0, highest, 20_000), keys, keys - 1, EDGES])
    return np.sort(keys), wanted


@pytest.mark.parametrize("seed", range(40))
def test_they_agree_with_numpy(seed):
    keys, wanted = columns(seed)
    assert (count_up_to(keys, wanted) == np.searchsorted(keys, wanted, "right")).all()
    assert (among(wanted, keys[::-1]) == np.isin(wanted, keys)).all()
    assert distinct(wanted, keys).tolist() == sorted({*wanted.tolist(), *keys.tolist()})
    ordered = np.sort(wanted)
    assert (count_up_to(keys, ordered) == np.searchsorted(keys, ordered, "right")).all()
    for values in (wanted, wanted[wanted >= 0] >> 20):
        unique, firsts, numbers = np.unique(values, return_index=True, return_inverse=True)
        assert firsts_of(values).tolist() == firsts.tolist()
        assert [column.tolist() for column in numbered(values)] == [
            unique.tolist(),
            numbers.tolist(),
        ]


@pytest.mark.parametrize("letters", ["ab", "aé"])
def test_names_are_read_from_anywhere_in_a_large_table(letters):
    random = np.random.default_rng(0)
    strings = ["".join(random.choice(list(letters), n)) for n in random.integers(0, 200, 5000)]
    table = "\0".join([*strings, ""]).encode()
    offsets = random.choice([n for n, byte in enumerate(table) if byte & 0xC0 != 0x80], 6000)
    names, _ = read_names(memoryview(table), offsets)
    assert names == [table[n : table.index(0, n)].decode() for n in offsets]


def test_joining_batches_lets_go_of_them():
    batches = [(np.array([1]), np.array([2])), (np.array([3, 4]), np.array([5, 6]))]
    assert [column.tolist() for column in joined_batches(batches)] == [[1, 3, 4], [2, 5, 6]]
    assert batches == []
