"""The treemap in a browser, on a desktop and a phone, mostly with real wheels."""

import re
import zipfile
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from support.browser import go_back, launched, opened, reload
from support.builds import build, library, mangled
from support.markup import ODD_NAMES
from support.real_wheels import download
from support.treemaps import embedded_tiles, walk

import sizeguard
from sizeguard.analysis.compare.diff import diff
from sizeguard.output.pages.treemap import diff_page, report_page
from sizeguard.symbols.demangle import demangle
from sizeguard.system.wording import short_size

pytestmark = pytest.mark.slow
DESKTOP, PHONE = 1280, 390
LINUX = "manylinux2014_x86_64"
BINARY = "onnx_cpp2py_export.*."


@pytest.fixture(scope="module")
def browser():
    with launched() as running:
        yield running


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def width(request):
    return request.param


@pytest.fixture
def visit(browser, width, tmp_path):
    @contextmanager
    def visiting(html, dark=False):
        path = tmp_path / "page.html"
        path.write_text(html, "utf-8")
        with opened(path, dark=dark, width=width, browser=browser) as page:
            page.wait_for_selector("main .card")
            yield page
            assert page.evaluate("document.documentElement.scrollWidth") <= width

    return visiting


def measured(requirement, platform):
    return sizeguard.measure(download(requirement, platform))


@pytest.fixture(scope="session")
def pyarrow():
    snapshot = measured("pyarrow==18.1.0", "manylinux_2_28_x86_64")
    return snapshot, report_page(snapshot, None, None)


@pytest.fixture(scope="session")
def windows():
    snapshot = measured("onnx==1.18.0", "win_amd64")
    return snapshot, report_page(snapshot, None, None)


@pytest.fixture(scope="session")
def onnx_diff():
    old, new = measured("onnx==1.17.0", LINUX), measured("onnx==1.18.0", LINUX)
    result = diff(old, new, details=0)
    return result, diff_page(old, new, result)


def tile(page, name):
    return page.locator("#map").get_by_role("button", name=re.compile(f"^{re.escape(name)}"))


def open_tile(page, name):
    tile(page, name).first.click(position={"x": 8, "y": 8})


def expect_showing(page, name):
    expect(page.locator("#map")).to_have_attribute("data-showing", name)


def names(page):
    return page.locator("tbody code").all_text_contents()


def area(locator):
    box = locator.bounding_box()
    return box["width"] * box["height"]


def fill(locator):
    return locator.evaluate("node => getComputedStyle(node).backgroundColor")


def luminance(colour):
    channels = [(int(n) / 255) ** 2.2 for n in re.findall(r"\d+", colour)[:3]]
    return sum(c * weight for c, weight in zip(channels, (0.2126, 0.7152, 0.0722), strict=True))


def test_pyarrow_has_every_symbol_in_under_15_mib(pyarrow):
    snapshot, html = pyarrow
    assert len(html.encode()) < 15 * 2**20
    found = {tile.name for tile in walk(embedded_tiles(html))}
    for symbols in (binary.symbols for binary in snapshot.artifacts[0].binaries):
        sized = {demangle(name) for name, n in zip(symbols.name, symbols.size, strict=True) if n}
        assert not sized - found


@pytest.mark.parametrize("wheel", ["pyarrow", "windows"])
def test_the_rows_are_those_of_the_text_report(wheel, request):
    snapshot, html = request.getfixturevalue(wheel)
    tiles = {tile.name: tile for tile in embedded_tiles(html).children}
    for binary in snapshot.artifacts[0].binaries:
        rows = {tile.name: tile.area for tile in tiles[binary.path].children}
        assert rows == {row.name: row.size for row in binary.groups}


def test_pyarrow_nests_and_a_search_finds_selects_and_describes(visit, pyarrow):
    with visit(pyarrow[1]) as page:
        page.locator("#why").get_by_role("link", name="arrow", exact=True).click()
        expect_showing(page, "arrow")
        assert {"compute", "ipc"} <= set(names(page)[:5])
        expect(tile(page, "compute,")).to_be_visible()

        page.fill("#search", "arrow::Array::Slice")
        expect_showing(page, "arrow::Array")
        expect(page.locator("#map [aria-current]")).to_contain_text("Slice")
        hit = "arrow::Array::Slice(long) const"
        page.locator("tbody").get_by_role("button", name=hit).click()
        page.mouse.move(0, 0)
        selected = page.locator("#map [aria-current]")
        expect(selected).to_have_attribute("aria-label", re.compile(r"Slice\(long\) const"))
        expect(selected).to_be_in_viewport()
        expect(page.locator("#description code")).to_have_text(hit)
        expect(page.locator("#description")).to_contain_text(re.compile(r"\d installed bytes"))
        expect(page.locator("#description")).to_contain_text("libarrow.so.1801")


def test_the_first_screen_has_the_answer_in_labelled_bytes(visit, windows, width):
    path = download("onnx==1.18.0", "win_amd64")
    with zipfile.ZipFile(path) as wheel:
        installed = short_size(sum(member.file_size for member in wheel.infolist()))
    packed = short_size(path.stat().st_size)
    with visit(windows[1]) as page:
        opening = f"{path.name} is {packed} to download and {installed} installed; "
        expect(page.locator("h1")).to_contain_text(opening)
        expect(page.locator("h1 a")).to_contain_text("onnx/backend/test/")
        expect(page.locator("#total")).to_have_text(f"{installed} installed")
        expect(page.locator("#sort-size")).to_have_text("Installed")
        expect(page.locator(".legend")).to_contain_text("Area is installed bytes")
        for part in ("#map", "#search"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        picture, table = (page.locator(part).bounding_box() for part in ("#map", "#table"))
        assert (table["x"] > picture["x"] + picture["width"]) == (width == DESKTOP)


def test_inferred_tiles_are_hatched_and_colour_follows_the_legend(visit, windows):
    with visit(windows[1], dark=True) as page:
        swatch = {name: fill(page.locator(f".swatch.{name}")) for name in ("file", "unnamed")}
        assert fill(page.locator(".tile.file").first) == swatch["file"] != swatch["unnamed"]
        expect(tile(page, BINARY)).not_to_have_attribute("aria-label", re.compile("~"))
        open_tile(page, BINARY)
        inferred = page.locator(".tile.inferred").first
        expect(inferred).to_contain_text("~")
        expect(inferred).to_have_css("background-image", re.compile("gradient"))
        inferred.focus()
        expect(page.locator("#description")).to_contain_text("is inferred")
        exact = page.locator(".tile.unnamed").first
        expect(exact).to_have_css("background-image", "none")
        assert fill(exact) == swatch["unnamed"]
        expect(page.locator(".legend")).to_contain_text("~ Inferred owner")


def test_columns_sort_and_the_view_is_in_the_url(visit, windows):
    with visit(windows[1]) as page:
        top = page.locator("#map").get_attribute("data-showing")
        open_tile(page, BINARY)
        by_size = names(page)
        page.click("#sort-size")
        assert names(page)[-1] == by_size[0]
        page.click("#sort-name")
        by_name = names(page)
        assert by_name == sorted(by_size, key=str.lower) != by_size
        page.locator("#search").press_sequentially("checker")
        hits, shared = names(page), page.url
        picked = page.locator("#map [aria-current]").get_attribute("aria-label")

        reload(page)
        expect(page.locator("#search")).to_have_value("checker")
        expect(page.locator("#map [aria-current]")).to_have_attribute("aria-label", picked)
        assert names(page) == hits
        go_back(page)
        expect(page.locator("tbody code")).to_have_text(by_name)
        for _ in range(3):
            go_back(page)
        expect_showing(page, top)
        page.goto(shared)
        expect(page.locator("tbody code")).to_have_text(hits)
        page.goto(shared.partition("#")[0] + "#in=absent|x%23y&from=9999&pick=absent&sort=x")
        expect_showing(page, top)


def test_it_all_works_by_keyboard(visit, windows):
    with visit(windows[1]) as page:
        press, focused = page.keyboard.press, page.locator(":focus")
        top = page.locator("#map").get_attribute("data-showing")
        press("/")
        press("Tab")
        expect(focused).to_have_id("divide")
        press("Tab")
        expect(focused).to_have_attribute("aria-label", re.compile("^Other files"))
        press("ArrowDown")
        expect(page.locator("#description code")).to_have_text("onnx/")
        press("Enter")
        expect_showing(page, "onnx/")
        expect(page.locator("#map :focus")).to_have_count(1)
        press("Escape")
        press("Escape")
        expect_showing(page, top)
        press("Tab")
        press("Enter")
        expect(page.locator("[aria-sort=ascending] :focus")).to_have_text("Name")
        press("/")
        page.keyboard.type("checker.py")
        press("Enter")
        press("Enter")
        expect(page.locator("tr[aria-current] :focus")).to_have_count(1)
        expect(page.locator("#map [aria-current]")).to_have_attribute(
            "aria-label", re.compile(r"checker\.py")
        )
        press("Escape")
        expect(page.locator("#search")).to_have_value("")


@pytest.mark.parametrize("dark", [False, True])
def test_a_diff_ranks_by_net_change_and_reads_in_greyscale(visit, onnx_diff, dark):
    result, html = onnx_diff
    (binary,) = result.artifacts[0].binaries
    with visit(html, dark) as page:
        expect(page.locator("h1")).to_contain_text(
            "The download grew by 1.47 MiB (+9.6%), mostly onnx/backend/test/"
        )
        expect(page.locator("h1")).to_contain_text("new absl")
        expect(page.locator(".dependencies")).to_contain_text("Now loads: librt.so.1")
        expect(page.locator("tr", has_text="LICENSE").locator(".badge")).to_have_text("gone")
        grew, shrank = (luminance(fill(page.locator(f".swatch.{n}"))) for n in ("grew", "shrank"))
        assert (max(grew, shrank) + 0.05) / (min(grew, shrank) + 0.05) > 1.8
        expect(page.locator(".tile.gone")).to_have_css("outline-style", "dashed")

        open_tile(page, BINARY)
        assert names(page)[:5] == [row.name for row in binary.groups[:5]]
        expect(page.locator(".tile").first).to_have_text(re.compile(r"absl · \+.* NEW"))
        deltas = {row.name: row.delta for row in binary.groups}
        ratio = area(tile(page, "absl,").first) / area(tile(page, "onnx,").first)
        assert ratio == pytest.approx(deltas["absl"] / deltas["onnx"], rel=0.05)
        expect(tile(page, "onnx,").first).not_to_contain_text("NEW")


def test_labels_keep_the_part_that_differs(visit):
    start = "app::" + "AVeryLongSharedStartOfAName" * 6
    functions = {mangled(f"{start}{end}"): 100 for end in ("Reads", "Writes")}
    functions |= {mangled(f"{start}Other{n}"): 100 for n in range(10)}
    with visit(report_page(build(library(functions)), None, None)) as page:
        page.fill("#search", "Reads")
        expect_showing(page, "app")
        labels = [text.replace("\n", "") for text in page.locator(".tile").all_text_contents()]
        assert len(set(labels)) == 12
        assert sum("…Reads()" in label or "…Writes()" in label for label in labels) == 2


def test_the_smallest_of_thousands_is_shown_on_the_map(visit):
    functions = {mangled(f"app::f{n}x"): 10 + n for n in range(3000)}
    with visit(report_page(build(library(functions)), None, None)) as page:
        page.fill("#search", "app f0x")
        expect(page.locator("#caption")).to_have_text("1 match")
        expect(page.locator("#map [aria-current]")).to_have_attribute("aria-label", "f0x(), 10 B")
        page.goto(re.sub(r"from=\d+", "from=1", page.url))  # as a larger screen might have it
        expect(page.locator("#map [aria-current]")).to_have_attribute("aria-label", "f0x(), 10 B")
        page.fill("#search", "")
        page.locator("nav button").last.click()
        page.click("#more")
        expect(page.locator("tbody tr")).to_have_count(250)
        page.locator(".tile.more").click()
        expect(page.locator("nav strong")).to_contain_text("smallest")


def test_changes_that_cancel_can_be_opened_and_no_change_says_so(visit):
    first, second = mangled("app::first"), mangled("app::second")
    old, new = build(library({first: 10, second: 50})), build(library({first: 50, second: 10}))
    with visit(diff_page(old, new, diff(old, new))) as page:
        page.locator("tbody button").click()
        expect(page.locator(".tile")).to_have_text(["first()\n+40 B", "second()\n\u221240 B"])
    with visit(diff_page(new, new, diff(new, new))) as page:
        expect(page.locator(".card")).to_contain_text("No change")


def test_odd_names_stay_text(visit):
    markup = ["<b>x", "<br>", "&lt;", "a|b#1", "<a href='x'>y", "<!--<script>", "(["]
    files = [name for name in (*ODD_NAMES, *markup) if "/" not in name]
    snapshot = build(files=files, name="</script><img src=x>")
    result = diff(build(), snapshot)
    result.warnings[:] = ["<b>odd</b>"]
    with visit(diff_page(build(), snapshot, result)) as page:
        expect(page.locator("header")).to_contain_text("</script><img src=x>")
        expect(page.locator(".warnings")).to_have_text("Warning: <b>odd</b>")
        assert {name for name in files if name.isprintable()} <= set(names(page))
        assert "two\\u{a}lines" in names(page)
        for name in markup:
            page.fill("#search", name)
            expect(page.locator("#description code")).to_have_text(name)
        page.fill("#search", "a|b#1")
        reload(page)
        expect(page.locator("#description code")).to_have_text("a|b#1")
        assert page.locator("main img, main b, main script, main a:not([href^='#'])").count() == 0
