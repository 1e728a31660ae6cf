"""The quick set operations and searches, held against numpy's own."""

import numpy as np
import pytest
from support.real_wheels import download

import sizeguard
from sizeguard.system.arrays import among, count_up_to, distinct, firsts_of, joined_batches

EDGES = np.array([-(2**63), -1, 0, 1, 2**62, 2**63 - 1])


def columns(seed):
    """Keys that repeat and cluster, and enough wanted values for the table of buckets."""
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
    natural = wanted[wanted >= 0]
    assert natural[firsts_of(natural)].tolist() == sorted(set(natural.tolist()))


def test_joining_batches_lets_go_of_them():
    batches = [(np.array([1]), np.array([2])), (np.array([3, 4]), np.array([5, 6]))]
    assert [column.tolist() for column in joined_batches(batches)] == [[1, 3, 4], [2, 5, 6]]
    assert batches == []


@pytest.mark.slow
def test_threads_change_nothing_in_a_large_library():
    wheel = download("onnx==1.18.0", "manylinux2014_x86_64")
    alone, threaded = (sizeguard.to_json(sizeguard.measure(wheel, jobs=n)) for n in (1, 4))
    assert alone == threaded
