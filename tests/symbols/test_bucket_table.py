"""The default buckets on compiled symbols, in all three formats and both C++ manglings."""

import pytest
from support import binutils
from support.command import measure_binary
from support.paths import FIXTURE_BIN

from sizeguard.symbols.buckets import DEFAULT_BUCKETS, bucket_rows
from sizeguard.symbols.qualified import qualified_name

TABLE = {
    "m::Graph::ParseFromString": {"parse"},
    "json_parse": {"parse"},
    "m::Parser::Next": {"parse"},
    "m::Deserialize": {"parse"},
    "m::Graph::SerializeSize": {"serialize", "size"},
    "m::Graph::ByteSizeLong": {"size"},
    "m::Graph::PrintToStream": {"print"},
    "m::Graph::DebugString": {"print"},
    "m::SparseTensor::dims": {"other"},
    "m::Buf::Resize": {"other"},
    "m::Fingerprint": {"other"},
    "m::Load": {"other"},
    "std::vector::clear": {"other"},
}
NAMED_BUCKETS = ("parse", "serialize", "size", "print")
LIBRARIES = [
    "libsample.so",
    "libsample-stripped.so",
    "libsample-arm.so",
    "libsample.dylib",
    "libsample-x86_64.dylib",
    "sample.dll",
    "sample-x86.dll",
    "sample-mingw.dll",
]


def members(bucket):
    return [symbol for symbol, buckets in TABLE.items() if bucket in buckets]


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_symbol_of_the_table_lands_in_its_buckets(library):
    names = measure_binary(FIXTURE_BIN / library)["symbols"]["name"]
    rows = bucket_rows(names, DEFAULT_BUCKETS)
    found = {
        qualified_name(name): {bucket for bucket in rows if row in rows[bucket]} or {"other"}
        for row, name in enumerate(names)
    }
    assert {symbol: found.get(symbol) for symbol in TABLE} == TABLE


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_bucket_counts_the_exports_that_the_table_gives_it(library):
    binary = measure_binary(FIXTURE_BIN / library)
    counts = {name: bucket["exports"] for name, bucket in binary["buckets"].items()}
    in_a_bucket = len(TABLE) - len(members("other"))
    assert counts == {
        **{name: len(members(name)) for name in NAMED_BUCKETS},
        "other": binary["metrics"]["exports"] - in_a_bucket,
    }


@pytest.mark.slow
def test_the_bytes_of_a_bucket_are_those_that_nm_gives_its_symbols():
    path = FIXTURE_BIN / "libsample.so"
    sizes = binutils.symbol_sizes(path)
    demangled = binutils.output("c++filt", "--no-params", *sizes).splitlines()
    by_name = dict(zip(demangled, sizes.values(), strict=True))
    buckets = measure_binary(path)["buckets"]
    for name in NAMED_BUCKETS:
        assert buckets[name]["bytes"] == sum(by_name[symbol] for symbol in members(name)), name
