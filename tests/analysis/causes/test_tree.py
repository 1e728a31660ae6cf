"""The tree of causes finds each binary, also one that is renamed or was not measured."""

from msgspec.structs import replace
from support import snapshots
from support.builds import build, library

from sizeguard import diff
from sizeguard.analysis.causes.overview import overview
from sizeguard.analysis.causes.tree import CauseTree
from sizeguard.analysis.compare.diff import diff_by
from sizeguard.output.views.diff.artifacts import diff_view, view_depth
from sizeguard.snapshot.model import Member


def packed(binaries, sizes):
    """A wheel in which each file takes so many bytes."""
    wheel = snapshots.wheel(*binaries, size=sum(sizes.values()) + 100)
    members = []
    for path, size in sizes.items():
        installed = sum(binary.metrics.file_size for binary in binaries if binary.path == path)
        members.append(Member(path, "binary", installed, size, None))
    return replace(wheel, members=members)


def test_a_renamed_file_is_explained_by_the_slice_that_it_lost():
    before, after = "pkg/libx.1.dylib", "pkg/libx.2.dylib"
    fat = [library({"f": 5000}, path=before, arch=arch) for arch in ("aarch64", "x86_64")]
    thin = [library({"f": 5010}, path=after, arch="aarch64")]
    tree = CauseTree(packed(fat, {before: 4000}), packed(thin, {after: 2000}))
    (file,) = tree.summary(tree.of_artifact()).details
    assert [(row.name, row.kind, row.delta) for row in file.details] == [("x86_64", "slice", -5000)]


def test_a_new_fat_file_is_explained_by_what_its_slices_hold():
    fat = [library({"f": 5000, "g": 300}, arch=arch) for arch in ("aarch64", "x86_64")]
    tree = CauseTree(None, packed(fat, {"pkg/libx.so": 4000}))
    file = tree.leading(tree.of_artifact())[0]
    assert [(row.name, row.new) for row in file.details] == [("f", 10_000), ("g", 600)]


def test_the_terminal_explains_the_binary_that_its_sentence_names():
    # The first only compresses worse and exports more, so the sentence opens the second.
    sides = []
    for exports, size, download in (([], 1000, 2000), (["f"], 4000, 3000)):
        binaries = [
            library({"f": 9000}, path="liba.so", exports=exports),
            library({"g": size}, path="libb.so"),
        ]
        sides.append(
            snapshots.snapshot(packed(binaries, {"liba.so": download, "libb.so": size // 5}))
        )
    brief = diff_by(*sides, "namespace", None, None, view_depth(10, "left out", False))
    assert [row.name for row in brief.artifacts[0].summary.details[-1].details] == ["g"]
    assert diff_view(brief, 10) == diff_view(diff(*sides), 10)


def test_a_module_that_the_baseline_took_for_data_has_changed_if_its_size_has():
    new = build(library({"f": 900}, path="pkg/x.wasm", format="wasm")).artifacts[0]
    told = overview(CauseTree(snapshots.wheel(files=["pkg/x.wasm"]), new))
    assert told.changed
    assert [(file.name, file.delta) for file in told.files] == [("pkg/x.wasm", 899)]
