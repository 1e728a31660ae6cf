"""A table without a symbol is cut where code refers to it. A cut that moves is no new data."""

import random

import pytest
from support.toolchains import build

from sizeguard import diff, measure

pytestmark = pytest.mark.slow


def numbers(seed, count):
    chance = random.Random(seed)
    return "unsigned char", [str(chance.randrange(256)) for _ in range(count)]


def words(seed, count):
    chance = random.Random(seed)
    return "char* const", [f'"{chance.getrandbits(80):x}"' for _ in range(count)]


def changes(folder, toolchain, *builds):
    """The rows of data. Each build has a table, and the places in it that code refers to."""
    snapshots = []
    for name, ((kind, entries), places) in zip(("old", "new"), builds, strict=True):
        source = f"static const {kind} table[] = {{{','.join(entries)}}};\n" + "".join(
            f"EXPORT const void* part{n}() {{ return table + {place}; }}\n"
            for n, place in enumerate((0, *places))
        )
        (folder / name).mkdir()
        snapshots.append(measure(build(folder / name, toolchain, source, link_flags="-s")))
    (binary,) = diff(*snapshots).artifacts[0].binaries
    assert sum(row.delta for row in binary.groups) == binary.metrics["file_size"].delta
    return [(row.old, row.new) for row in binary.groups if row.named and abs(row.delta) > 1000]


@pytest.mark.parametrize("toolchain", ["gcc-bfd", "mingw"])
@pytest.mark.parametrize(
    ("table", "before", "after"),
    [
        (numbers(1, 100_000), [30_000], [61_001]),
        (numbers(1, 100_000), [], [50_000]),
        (numbers(1, 30_000), [15_000], [18_000]),
        (words(1, 3000), [1000], [2000]),
    ],
    ids=["moved", "added", "moved a little", "strings"],
)
def test_other_cuts_in_the_same_table_name_nothing(toolchain, table, before, after, tmp_path):
    assert changes(tmp_path, toolchain, (table, before), (table, after)) == []


def test_a_table_that_only_has_other_content_is_no_cause(tmp_path):
    found = changes(tmp_path, "gcc-bfd", (numbers(1, 50_000), []), (numbers(2, 50_016), []))
    assert found == []


@pytest.mark.parametrize("count", [53_008, 90_000])
def test_a_table_that_grew_is_named(count, tmp_path):
    found = changes(tmp_path, "gcc-bfd", (numbers(1, 50_000), []), (numbers(1, count), []))
    assert found == [(50_000, count)]
