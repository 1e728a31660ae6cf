"""Laws of attribution and comparison, on real fixtures and on generated symbol lists."""

import random
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from support.builds import Function, build, library, linked, mangled
from support.paths import DEMO_WHEEL, FIXTURE_BIN, ROOT

from sizeguard import diff, measure, to_json
from sizeguard.analysis.breakdown.dimensions import DIMENSIONS, Grouping
from sizeguard.analysis.breakdown.rows import Breakdown
from sizeguard.snapshot.model import Basis

pytestmark = pytest.mark.mostly_slow

GROUPINGS = list(DIMENSIONS)
FILES = sorted(
    p for p in FIXTURE_BIN.iterdir() if p.suffix in (".so", ".dylib", ".dll", ".o", ".a")
)
PAIRS = [(path, random.Random(index).choice(FILES)) for index, path in enumerate(FILES)]
PAIRS += [
    (FIXTURE_BIN / old, FIXTURE_BIN / new)
    for old, new in [
        ("libsample.so", "libsample-stripped.so"),
        ("libsample.dylib", "libsample-stripped.dylib"),
        ("libsample-gnu.so", "libsample-stripped.so"),
        ("sample.dll", "sample-arm64.dll"),
    ]
]
RELEASED = ROOT / "tests/data/schema-1/snapshot.json"

names = st.builds(
    mangled,
    st.lists(st.sampled_from(["m", "n", "Parse", "Size"]), min_size=2, max_size=3).map("::".join),
    st.none() | st.integers(0, 3),
)


@st.composite
def builds(draw):
    functions, stripped = draw(st.dictionaries(names, st.integers(0, 99))), draw(st.booleans())
    exports = [name for name in functions if stripped or draw(st.booleans())]
    padding, cost = draw(st.integers(1, 50)), 0 if stripped else 24
    return build(
        library(functions, exports=exports, padding=padding, entry_cost=cost, stripped=stripped)
    )


functions = st.builds(
    Function,
    owner=st.sampled_from([None, "m", "n", "o"]),
    size=st.sampled_from([8, 100, 150, 4000]),
    code=st.integers(1, 4),
    literals=st.integers(0, 2),
    basis=st.sampled_from([Basis.EVIDENCE, Basis.NEIGHBOURS, Basis.CALLERS]),
)
linked_builds = st.builds(linked, st.lists(functions, min_size=1), named=st.booleans()).map(build)


@cache
def measured(path, infer=True):
    return measure(path, compile_units=True, infer=infer)


def rows(result):
    return sorted(
        (b.arch if b.status != "changed" else "", row.name, row.old, row.new, row.delta)
        for artifact in result.artifacts
        for b in artifact.binaries
        for row in b.groups
    )


def assert_laws(old, new, by):
    for binary in old.artifacts[0].binaries:
        sizes = [row.size for row in Breakdown(binary, Grouping(by)).rows()]
        assert sum(sizes) == binary.metrics.file_size
        assert min(sizes) > 0
    same = diff(old, old, by=by)
    assert (rows(same), same.warnings, same.artifacts[0].status) == ([], [], "unchanged")
    forth, back = diff(old, new, by=by), diff(new, old, by=by)
    (artifact,) = forth.artifacts
    assert sum(m.delta for m in artifact.members) == artifact.metrics["installed_size"].delta
    for binary in artifact.binaries:
        assert sum(row.delta for row in binary.groups) == binary.metrics["file_size"].delta
    assert_mirrored(forth, back)


def assert_mirrored(forth, back):
    assert all(old >= 0 and new >= 0 for _, _, old, new, _ in rows(forth))
    assert rows(forth) == sorted(
        (arch, name, b, a, -delta) for arch, name, a, b, delta in rows(back)
    )


@pytest.mark.parametrize("by", GROUPINGS)
def test_the_laws_hold_between_fixtures(by):
    for old, new in PAIRS:
        assert_laws(measured(old), measured(new), by)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(builds(), builds(), st.sampled_from(GROUPINGS))
def test_the_laws_hold_between_generated_builds(old, new, by):
    assert_laws(old, new, by)


@pytest.mark.slow
@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(linked_builds, linked_builds, st.sampled_from(GROUPINGS[:3]))
def test_the_laws_hold_between_generated_stripped_builds(old, new, by):
    assert_laws(old, new, by)


@pytest.mark.parametrize("by", GROUPINGS)
def test_the_laws_hold_when_one_side_has_no_inference(by):
    for old, new in PAIRS[-4:]:
        assert_laws(measured(old, infer=False), measured(new), by)
        assert_laws(measured(old), measured(new, infer=False), by)


@pytest.mark.parametrize("by", GROUPINGS)
def test_a_filtered_diff_mirrors(by):
    for pair in PAIRS:
        old, new = map(measured, pair)
        assert_mirrored(
            *(diff(*sides, by=by, filter="m|Node") for sides in ((old, new), (new, old)))
        )


@pytest.mark.parametrize("by", GROUPINGS)
def test_a_snapshot_without_pieces_shows_no_growth_against_its_own_file(by):
    released = measure(RELEASED)
    for artifact in released.artifacts:
        assert all(binary.pieces is None for binary in artifact.binaries)
        old = replace(released, artifacts=[artifact])
        path = DEMO_WHEEL if artifact.wheel else FIXTURE_BIN / artifact.name
        assert rows(diff(old, measured(path), by=by)) == []
        assert_laws(old, measured(FIXTURE_BIN / "libsample-stripped.so"), by)


@pytest.mark.slow
def test_a_snapshot_diffs_exactly_as_its_binary(tmp_path):
    for old, new in PAIRS:
        (tmp_path / "old.json").write_bytes(to_json(measured(old)))
        saved = measure(tmp_path / "old.json")
        for by in GROUPINGS:
            assert diff(saved, measured(new), by=by) == diff(measured(old), measured(new), by=by)
