"""The treemap: its sums, its commands, and the page in a browser."""

import sys

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect
from support import snapshots
from support.browser import opened
from support.builds import build, library, mangled
from support.command import run
from support.inferred import AFTER, BEFORE, GO, stripped_library, text_blob
from support.markup import ODD_NAMES

from sizeguard.analysis.diff import diff
from sizeguard.errors import InputError
from sizeguard.output.pages.treemap import diff_page, report_page
from sizeguard.output.views.treemap import diff_tree, report_tree
from sizeguard.snapshot.documents import to_json
from sizeguard.snapshot.model import Member

GROWS, SHRINKS = mangled("app::grows"), mangled("app::shrinks")
INSTANCES = {mangled("lib::make", n): 100 + n for n in range(40)}
FILES = ["pkg/a/b/one.py", "pkg/a/b/two.py", "top.txt"]
OLD = build(library({GROWS: 1000, SHRINKS: 5000, **INSTANCES}, padding=900, entry_cost=8))
NEW = build(
    library({GROWS: 5000, SHRINKS: 1000, **INSTANCES}, padding=900, entry_cost=8), files=FILES
)


def checked(tile):
    """Every tile by name, once each parent has proved to be the sum of its children."""
    if tile.children:
        assert tile.grown == sum(child.grown for child in tile.children)
        assert tile.shrunk == sum(child.shrunk for child in tile.children)
    return {tile.name: tile} | {k: v for child in tile.children for k, v in checked(child).items()}


def saved(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else to_json(content))
    return path


@pytest.mark.parametrize("most", [0, 1, 10, 1000])
def test_sums_hold_however_much_is_folded(most):
    root = report_tree(NEW, most=most)
    tiles = checked(root)
    assert root.area == NEW.artifacts[0].metrics.installed_size
    assert tiles["[padding]"].area == 900
    assert sum(tile.kind == "symbol" for tile in tiles.values()) <= most + 1


def test_a_template_counts_its_folded_instances():
    template = checked(report_tree(NEW, most=10))["lib::make<>"]
    assert template.area == sum(INSTANCES.values()) + 40 * 8
    assert template.children[-1].name == "32 small items"


def test_other_files_go_by_directory():
    directory = checked(report_tree(NEW))["pkg/a/b/"]
    assert [tile.name for tile in directory.children] == ["one.py", "two.py"]


def test_a_fat_file_has_its_slices_and_its_container():
    wheel = snapshots.wheel(library({GROWS: 30}), library({GROWS: 50}, arch="arm64"))
    fat = replace(wheel, members=[Member("pkg/libx.so", "binary", 100, None, None)])
    tiles = checked(report_tree(snapshots.snapshot(fat)))
    parts = ("(x86_64)", "(arm64)", "[container]")
    assert [tiles[f"pkg/libx.so {part}"].area for part in parts] == [30, 50, 20]


def test_a_filter_or_a_glob_leaves_the_rest_out():
    assert report_tree(NEW, "grows").area == 5008
    assert diff_tree(OLD, NEW, "shrinks").area == 4000
    assert "Other files" not in checked(report_tree(NEW, binary_glob="*.so"))
    with pytest.raises(InputError, match="no binary matches"):
        report_tree(NEW, binary_glob="*.dll")


@pytest.mark.parametrize("most", [0, 1000])
def test_growth_and_shrinkage_do_not_cancel(most):
    tiles = checked(diff_tree(OLD, NEW, most=most))
    assert (tiles["app"].grown, tiles["app"].shrunk) == (4000, 4000)
    assert "lib" not in tiles


def test_a_renumbered_clone_is_no_change():
    old, new = (build(library({f"{GROWS}.constprop.{n}": 70})) for n in (1, 2))
    assert diff_tree(old, new, most=0).area == 0


def test_stripping_is_compared_as_in_the_text_diff():
    old = build(library({GROWS: 100, SHRINKS: 60}, exports=[GROWS], entry_cost=8))
    new = build(library({GROWS: 130}, exports=[GROWS], stripped=True))
    tiles = checked(diff_tree(old, new))
    found = {tile.name: tile.grown - tile.shrunk for tile in tiles["pkg/libx.so"].children}
    assert found == {row.name: row.delta for row in diff(old, new).artifacts[0].binaries[0].groups}


@pytest.mark.parametrize("most", [0, 1000])
def test_a_stripped_binary_adds_up_and_keeps_its_inferred_bytes(most):
    binary = stripped_library(AFTER)
    root = report_tree(build(binary), most=most)
    checked(root)
    assert (root.area, root.inferred) == (binary.metrics.file_size, binary.inferred_size)


def test_an_inferred_owner_opens_into_its_scopes():
    tiles = checked(report_tree(build(stripped_library(AFTER))))
    inside = {tile.name: tile.inferred for tile in tiles["idna"].children}
    assert inside == {"idna::uts46": 30_000, "[rest of idna]": 15_000}
    assert tiles["[unnamed functions]"].inferred == 0


def test_go_goes_by_module_package_and_function():
    (package,) = checked(report_tree(build(stripped_library(GO))))["example.org/kit"].children
    assert (package.name, package.inferred) == ("example.org/kit/log", 0)
    assert [tile.name for tile in package.children] == [name for name, *_ in GO]


def test_stripped_builds_are_compared_as_in_the_text_diff():
    rebuilt = [("main", 5100, *BEFORE[0][2:]), *AFTER[1:]]
    old = build(stripped_library(BEFORE))
    new = build(stripped_library(rebuilt, blobs=[text_blob("Licence")]))
    tiles = checked(diff_tree(old, new))
    found = {tile.name: tile.grown - tile.shrunk for tile in tiles["pkg/libx.so"].children}
    assert found == {row.name: row.delta for row in diff(old, new).artifacts[0].binaries[0].groups}
    assert found == {"idna": 45_000, 'text "Licence…"': 8000, "[not attributable]": 100}


def test_a_snapshot_without_symbols_is_compared_by_class():
    tiles = checked(diff_tree(build(snapshots.binary(size=10)), build(library({GROWS: 30}))))
    assert tiles["[code]"].grown == 20


def test_both_commands_write_a_page_and_a_summary(tmp_path):
    old, new = saved(tmp_path / "old.json", OLD), saved(tmp_path / "new.json", NEW)
    for arguments in (["report", new], ["diff", old, new]):
        summary = tmp_path / f"{arguments[0]}.md"
        result = run(*arguments, "--format=html", "--filter=grows", "--summary", summary)
        assert result.code == 0, result.err
        assert "app::grows()" in result.out
        assert "app::shrinks" not in result.out
        assert "`app`" in summary.read_text()


def without(module):
    code = f"import sys; sys.modules[{module!r}] = None; from sizeguard.cli import main; main()"
    return sys.executable, "-c", code


@pytest.mark.parametrize("arguments", [["report", "absent"], ["diff", "absent", "absent"]])
def test_missing_plotly_is_reported_before_measuring(arguments):
    result = run(*arguments, "--format=html", program=without("plotly"))
    assert result.code == 2
    assert "html extra" in result.err
    assert "absent" not in result.err


def test_other_formats_import_no_html_code(tmp_path):
    new = saved(tmp_path / "new.json", NEW)
    for arguments in (["report", new], ["diff", new, new]):
        assert run(*arguments, program=without("sizeguard.output.pages")).code == 0


def point_at(page, label):
    box = page.locator("text.slicetext", has_text=label).first.bounding_box()
    page.mouse.move(box["x"] + 4, box["y"] + 6)


@pytest.mark.slow
@pytest.mark.parametrize(("dark", "width"), [(False, 1280), (True, 390)])
def test_hover_zoom_and_search(tmp_path, dark, width):
    path = saved(tmp_path / "page.html", report_page(NEW, None, None))
    with opened(path, dark=dark, width=width) as page:
        expect(page.locator("#map")).to_have_attribute("data-showing", NEW.artifacts[0].name)
        point_at(page, "app")
        expect(page.locator(".hovertext")).to_contain_text("6,016 bytes")
        page.mouse.down()
        page.mouse.up()
        expect(page.locator("#map")).to_have_attribute("data-showing", "app")
        expect(page.locator("tbody code")).to_have_text(["app::grows()", "app::shrinks()"])
        page.fill("#search", "MAKE<3")
        expect(page.locator("#caption")).to_have_text("11 matches")
        page.locator("tbody button").first.click()
        expect(page.locator("#map")).to_have_attribute("data-showing", "lib::make<>")
        page.click("#more")
        expect(page.locator("tbody tr")).to_have_count(40)
        page.locator("nav button", has_text="libx.so").click()
        expect(page.locator("#map")).to_have_attribute("data-showing", "pkg/libx.so")
        assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.slow
def test_a_diff_shows_signs_and_warnings(tmp_path):
    with opened(saved(tmp_path / "a.html", diff_page(OLD, NEW, None, ["<b>odd</b>"]))) as page:
        expect(page.locator(".warnings")).to_have_text("Warning: <b>odd</b>")
        expect(page.locator("text.slicetext", has_text="grows")).to_contain_text("+3.91 KiB")
        expect(page.locator("text.slicetext", has_text="shrinks")).to_contain_text("\u22123.91 KiB")
    with opened(saved(tmp_path / "b.html", diff_page(NEW, NEW, None, []))) as page:
        expect(page.locator(".card")).to_have_text("No change in size.")


@pytest.mark.slow
def test_inferred_tiles_are_marked_and_hatched(tmp_path):
    snapshot = build(stripped_library(AFTER))
    with opened(saved(tmp_path / "a.html", report_page(snapshot, None, None))) as page:
        expect(page.locator("text.slicetext", has_text="uts46")).to_contain_text("~29.3 KiB")
        expect(page.locator("text.slicetext", has_text="libx.so")).not_to_contain_text("~")
        expect(page.locator(".legend")).to_contain_text("~ the owner is inferred")
        assert page.locator("#map pattern").count() == 3


@pytest.mark.slow
def test_odd_names_stay_text(tmp_path):
    markup = ["%{value}", "<b>x", "<br>", "&lt;", "$x$", "<a href='x'>y", "<!--<script>"]
    names = [name for name in (*ODD_NAMES, *markup) if "/" not in name]
    snapshot = build(files=names, name="</script><img src=x>")
    with opened(saved(tmp_path / "page.html", report_page(snapshot, None, None))) as page:
        expect(page.locator("h1")).to_have_text("</script><img src=x>")
        page.locator("tbody button").click()
        expect(page.locator("#map")).to_have_attribute("data-showing", "Other files")
        shown = page.locator("tbody code").all_text_contents()
        assert {name for name in names if name.isprintable()} <= set(shown)
        assert "two\\u{a}lines" in shown
        for name in markup:
            point_at(page, name)
            expect(page.locator(".hovertext")).to_contain_text(name)
        assert page.locator("main img, main a, main script").count() == 0
