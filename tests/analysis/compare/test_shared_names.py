"""The short cuts of a comparison agree with parsing every name in full."""

import pytest
from msgspec.structs import replace
from support.paths import FIXTURE_BIN

from sizeguard import measure
from sizeguard.analysis.breakdown.scopes import path_of, scope_of
from sizeguard.analysis.compare.shared_names import share_names
from sizeguard.symbols.buckets import DEFAULT_BUCKETS
from sizeguard.symbols.names import Names, names_of


def binary(name):
    measured = measure(FIXTURE_BIN / name, infer=False).artifacts[0].binaries[0]
    return replace(measured, symbols=replace(measured.symbols))  # without the parsed names


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("_ZN1a1B3runEv.cold", "a::B::run"),
        ("_ZN1a1BC2Ev", "a::B::B"),
        ("_ZN1a1BD0Ev", "a::B::~B"),
        ("_ZN1a1BC2IiEET_", "a::B::B<>"),
        ("_ZTVN1a12_GLOBAL__N_11BE", "a::B"),
        ("_ZNSt3__16vectorIiNS_9allocatorIiEEE5clearEv", "std::vector<>"),
        ("_ZN4absl12lts_202401164Cord5ClearEv", "absl::Cord::Clear"),
        ("_ZZN1a3runEvENK3$_0clEv", "a::run"),
        ("_ZNSt11regex_errorD0Ev", "std::regex"),
        ("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"),
    ],
)
def test_a_path_is_read_from_the_mangled_name(name, path):
    assert path_of(name) == scope_of(name).path == tuple(path.split("::"))


def test_names_that_are_shared_get_the_rows_that_they_would_get_alone():
    old, new = binary("libsample.dylib"), binary("libsample-gnu.so")
    assert set() < set(new.symbols.name) - set(old.symbols.name) < set(new.symbols.name)
    share_names(old, new)
    shared, alone = names_of(new.symbols), Names(new.symbols.name)
    assert type(shared) is not Names
    assert shared.namespaces == alone.namespaces
    assert shared.buckets(DEFAULT_BUCKETS) == alone.buckets(DEFAULT_BUCKETS)
    assert any(alone.buckets(DEFAULT_BUCKETS).values())
