"""The owners that a store keeps of each build, and their lines over time."""

import gzip
import random
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from support.builds import build, library, mangled
from support.paths import DEMO_WHEEL, FIXTURE_BIN
from support.snapshots import snapshot

from sizeguard import measure
from sizeguard.analysis.with_deps import joined
from sizeguard.history.main_line import main_line
from sizeguard.history.owners import owners_of
from sizeguard.history.provenance import Provenance
from sizeguard.history.recording import record_build
from sizeguard.history.store import open_store
from sizeguard.output.pages.shell import packed
from sizeguard.output.views.history.dashboard import dashboard_view
from sizeguard.output.views.history.owner_lines import owner_lines
from sizeguard.snapshot.metrics import artifact_figures, own_figures
from sizeguard.snapshot.model import Distribution, WheelInfo
from sizeguard.symbols.buckets import DEFAULT_BUCKETS


def owners(sizes):
    (artifact,) = build(library({mangled(name): size for name, size in sizes.items()})).artifacts
    return owners_of(artifact, DEFAULT_BUCKETS)


def count(owner):
    return 1 + sum(map(count, owner.parts))


@pytest.mark.parametrize("path", [DEMO_WHEEL, FIXTURE_BIN / "sample.dll"], ids=["wheel", "dll"])
def test_each_tree_has_its_figure_and_the_rows_of_the_report(path):
    (artifact,) = measure(path).artifacts
    limited = ("allocated_size", "classes.code", "dependencies", "file_count")
    files, *binaries = owners_of(artifact, DEFAULT_BUCKETS, limited).tracks.values()
    assert {name: tree.size for name, tree in files.items()} == artifact_figures(artifact)
    for binary, trees in zip(artifact.binaries, binaries, strict=True):
        assert {"file_size", "text_size", "exports", *limited[:3]} <= trees.keys()
        assert {name: tree.size for name, tree in trees.items()}.items() <= own_figures(
            binary
        ).items()
        rows = {row.shown_as or row.name: row.size for row in trees["file_size"].parts}
        assert rows.items() <= {row.name: row.size for row in binary.groups}.items()
        assert binary.groups[0].name in rows


def test_a_large_library_keeps_few_owners_and_says_how_large_the_others_may_be():
    sizes = {f"n{n}::c{c}::f": 10 * n + c + 1 for n in range(500) for c in range(4)}
    tree = owners(sizes).tracks["pkg/libx.so"]["file_size"]
    assert count(tree) == 301
    left_out = {f"n{n}" for n in range(500)} - {row.name for row in tree.parts}
    assert tree.left_out == max(40 * int(name[1:]) + 10 for name in left_out)
    assert tree.left_out < min(row.size for row in tree.parts)


def test_lines_stay_within_their_budget_and_keep_a_small_owner_that_climbs():
    chance, subject = random.Random(0), ("pkg/libx.so", "file_size")
    builds = [
        owners({f"n{n}::f": 9000 + chance.randrange(20) for n in range(60)} | {"slow::f": 50 * day})
        for day in range(1, 31)
    ]
    (root,) = owner_lines([None, *builds], [subject], 200).values()
    assert len(root.parts) <= 200 / 30
    assert root.parts[0].name == "slow"
    assert root.parts[0].values[::2] == [None, *range(50, 1550, 50)]


def test_a_damaged_file_of_owners_is_named_and_its_owners_are_worked_out_again(tmp_path):
    store = open_store(str(tmp_path))
    for day in (1, 2):
        when = Provenance(str(day) * 40, datetime(2025, 1, 1, tzinfo=UTC) + timedelta(day))
        record_build(store, build(library({mangled("a::f"): 100 * day})), when)
    line = main_line(store.records()[0], None)
    sound = dashboard_view(line, store, [])
    first, second = tmp_path.rglob("*owners*")
    first.write_bytes(gzip.compress(b'{"tracks": {"": {"file_size": ["", -1]}}}'))
    second.unlink()
    view = dashboard_view(line, store, [])
    (problem,) = view.problems
    assert first.name in problem
    assert packed(replace(view, problems=[])) == packed(sound)


def test_a_dependency_for_another_machine_does_not_hide_the_wheels_own_binary(tmp_path):
    def part(name, size, **fields):
        binary = library({mangled("a::f"): size}, path=f"{name}/libx.so", **fields)
        (wheel,) = build(binary, name=f"{name}-1-py3-none-any.whl").artifacts
        info = WheelInfo(name, "1", ["py3-none-any"], None)
        return Distribution(name=name, version="1", files=[]), replace(wheel, wheel=info)

    store = open_store(str(tmp_path))
    for day in (1, 2):
        artifact = joined([part("p", 100 * day), part("dep", 50, arch="aarch64")])
        when = Provenance(str(day) * 40, datetime(2025, 1, day, tzinfo=UTC))
        record_build(store, snapshot(artifact), when)
    view = dashboard_view(main_line(store.records()[0], None), store, [])
    assert view.problems == []
    (series,) = view.series
    (reason,) = series.tracks[1].lines["file_size"].compared["0-1"].reasons
    assert (reason.name, reason.delta) == ("a", 100)
