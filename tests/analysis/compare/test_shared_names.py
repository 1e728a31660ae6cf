"""Parsing the names of two builds together agrees with parsing each alone."""

from msgspec.structs import replace
from support.paths import FIXTURE_BIN

from sizeguard import measure
from sizeguard.symbols.buckets import DEFAULT_BUCKETS
from sizeguard.symbols.names import Names, names_of, share_names


def binary(name):
    measured = measure(FIXTURE_BIN / name, infer=False).artifacts[0].binaries[0]
    return replace(measured, symbols=replace(measured.symbols))  # without the parsed names


def test_names_that_are_shared_get_the_rows_that_they_would_get_alone():
    old, new = binary("libsample.dylib"), binary("libsample-gnu.so")
    assert set() < set(new.symbols.name) - set(old.symbols.name) < set(new.symbols.name)
    share_names(old, new)
    shared, alone = names_of(new.symbols), Names(new.symbols.name)
    assert shared.earlier is names_of(old.symbols)
    assert shared.buckets(DEFAULT_BUCKETS) == alone.buckets(DEFAULT_BUCKETS)
    assert any(alone.buckets(DEFAULT_BUCKETS).values())
