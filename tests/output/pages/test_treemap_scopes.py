"""What the terminal prints for real libraries can be found in the treemap and by `why`."""

import re

import pytest
from support.builds import build, library
from support.real_wheels import download
from support.treemaps import walk

from sizeguard import diff, measure, why
from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.parts_of_row import opened
from sizeguard.output.views.treemap.artifacts import diff_tree, report_tree

RE2 = ("google-re2==1.1.20240501", "google-re2==1.1.20240702")
PAIRS = {
    "libstdc++": (*RE2, "manylinux_2_28_x86_64"),
    "libc++": (*RE2, "macosx_13_0_arm64"),
    "stripped": ("google-re2==1.1.20240601", RE2[1], "win_amd64"),
    "rust": ("rpds-py==0.18.0", "rpds-py==0.22.3", "manylinux2014_x86_64"),
}


@pytest.fixture(scope="module", params=PAIRS)
def builds(request):
    *requirements, platform = PAIRS[request.param]
    return [measure(download(requirement, platform)) for requirement in requirements]


def missing(scopes, tree):
    """A scope is a tile's name, or is spelled whole in that of the one thing in it."""
    names = {tile.name for tile in walk(tree)}
    text = "\n".join(names)
    return [s for s in scopes - names if not re.search(rf"(?<![\w:]){re.escape(s)}(?!\w)", text)]


@pytest.mark.slow
def test_every_scope_of_a_report_is_in_its_treemap(builds):
    binary = builds[1].artifacts[0].binaries[0]
    rows = [row for row in binary.groups if row.named]
    scopes = {part.name for row in rows for part in [row, *opened(binary, row, Grouping())]}
    assert len(scopes) > 50
    assert missing(scopes, report_tree(builds[1])) == []


@pytest.mark.slow
def test_every_scope_of_a_diff_is_in_its_treemap(builds):
    rows = [r for r in diff(*builds).artifacts[0].binaries[0].groups if r.named and r.delta]
    # `a::*::f` sums a method over several classes, and is no scope.
    scopes = {part.name for row in rows for part in [row, *row.details] if "::*::" not in part.name}
    assert scopes
    assert missing(scopes, diff_tree(*builds)) == []


@pytest.mark.slow
def test_why_takes_a_scope_without_its_inline_namespace():
    snapshot = measure(download(RE2[1], "macosx_13_0_arm64"), graph=True)
    for scope, spelled in (("absl::Mutex", "absl::lts_"), ("std::vector<>", "std::__1::vector<")):
        (found,) = why(snapshot, scope).binaries
        assert all(spelled in match.name for match in found.matches)


def test_a_scope_has_a_tile_if_its_one_symbol_is_spelled_otherwise():
    names = ["_ZN4absl12lts_2024011615ConvertDateTimeEv", "_ZNSt3__112basic_stringIcE5clearEv"]
    names += [f"_ZN4core3ptr4drop17h{digit * 16}E" for digit in "01"]
    tiles = {tile.name for tile in walk(report_tree(build(library(dict.fromkeys(names, 10)))))}
    assert {"absl::ConvertDateTime", "std::basic_string<>", "core::ptr::drop<>"} < tiles
