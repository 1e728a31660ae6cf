"""Binaries with unrelated names pair by their content, without comparing all with all."""

import random

import pytest

from sizeguard.analysis.pairing.members import _renamed


def test_the_pairs_are_those_of_comparing_all_with_all():
    chance, paired = random.Random(1), 0
    for _ in range(500):
        old, new = (
            [(f"{side}{n}", set(chance.sample(range(9), chance.randrange(7)))) for n in range(4)]
            for side in "ab"
        )
        alike = [(a, b) for a, x in old for b, y in new if 2 * len(x & y) > max(len(x), len(y))]
        uses = [name for pair in alike for name in pair]
        expected = [(a, b) for a, b in alike if uses.count(a) == uses.count(b) == 1]
        assert _renamed(old, new) == expected
        paired += len(expected)
    assert paired > 100


@pytest.mark.parametrize(("common", "pairs"), [(0, 300), (9, 300), (30, 0)])
def test_each_binary_is_compared_with_few_others(common, pairs):
    compared = []

    class Content(set):
        def __and__(self, other):
            compared.append(other)
            return super().__and__(other)

    old, new = (
        [(n, Content([*range(common), *((n, own) for own in range(10))])) for n in range(300)]
        for _ in range(2)
    )
    assert len(_renamed(old, new)) == pairs
    assert 600 <= len(compared) <= 1800
