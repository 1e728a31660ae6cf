"""A maintainer's questions, asked of the treemap and checked against the terminal's answers."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from support import snapshots
from support.browser import PHONE, TURNED_PHONE, go_back, launched, opened, reload
from support.builds import build, library, mangled
from support.command import run
from support.paths import FIXTURE_BIN
from support.real_wheels import download
from support.wheels import make_wheel

from sizeguard.analysis.breakdown.dimensions import DIMENSIONS
from sizeguard.snapshot.documents import to_json
from sizeguard.system.wording import short_size

pytestmark = pytest.mark.slow
RE2 = ("google-re2==1.1.20240501", "google-re2==1.1.20240702")
PAIRS = {
    "c++": (*RE2, "macosx_13_0_arm64"),
    "stripped rust": ("tiktoken==0.7.0", "tiktoken==0.8.0", "win_amd64"),
}
# The others need debug information, which published wheels lack.
WITHOUT_DEBUG = [by for by in DIMENSIONS if by not in ("compileunit", "sourcefile")]
BEST_HITS = """names => names.map((name) => {
  const { tiles, isNear } = searchTiles(root, name);
  return isNear ? [] : tiles.slice(0, 20).map((tile) => [fullName(tile), tile.net]);
})"""


def terminal(*arguments, columns=130):
    result = run(*arguments, env={"COLUMNS": columns})
    assert result.code < 2, result.err
    return result.out


def sentence(*arguments):
    return terminal(*arguments, columns=1000).splitlines()[0]


def table_rows(text):
    """The cells of every table's rows, but for its headings and its last row of `12 more`."""
    tables = re.findall(r"^\n  \S.*\n((?:  .*\n)+)", text, re.MULTILINE)
    rows = [re.split(r"  +", line.strip()) for table in tables for line in table.splitlines()]
    return [row for row in rows if not re.fullmatch(r"[\d,]+ more", row[0])]


def names_in_tables(text):
    """A table that is ranked by size may have that first."""
    return {row[bool(re.fullmatch(r"[\d.,]+( \w*B)?", row[0]))] for row in table_rows(text)}


def saved(path, snapshot):
    path.write_bytes(to_json(snapshot))
    return path


def wheels(pair):
    *requirements, platform = PAIRS[pair]
    return [download(requirement, platform) for requirement in requirements]


def listed(page):
    return page.locator("tbody code").all_text_contents()


def expect_showing(page, name):
    expect(page.locator("#map")).to_have_attribute("data-showing", name)


class InBrowser:
    name = "chromium"

    @pytest.fixture(scope="class")
    @classmethod
    def browser(cls):
        with launched(cls.name) as running:
            yield running

    @pytest.fixture
    def page_of(self, browser, tmp_path):
        @contextmanager
        def visiting(*arguments, **screen):
            terminal(*arguments, "--format", "html", "-o", tmp_path / "page.html")
            with opened(tmp_path / "page.html", browser=browser, **screen) as page:
                page.wait_for_selector("main .card")
                yield page

        return visiting

    def test_open_zoom_search_back_and_a_diff(self, page_of):
        old, new = wheels("c++")
        deltas = {row[0]: row[3] for row in table_rows(terminal("diff", old, new)) if row[3:]}
        with page_of("diff", old, new) as page:
            expect(page.locator("h1")).to_have_text(sentence("diff", old, new))
            page.locator("h1").get_by_role("link", name="absl", exact=True).click()
            expect_showing(page, "absl")
            expect(page.locator("#description strong")).to_contain_text(deltas["absl"])
            page.locator("#map").get_by_role("button", name="log_internal,").click(
                position={"x": 8, "y": 8}
            )
            expect_showing(page, "absl::log_internal")
            page.locator("#search").press_sequentially("re2")
            reload(page)
            figure = deltas["re2"].replace("-", "\u2212")
            expect(page.locator("#description strong")).to_contain_text(figure)
            expect(page.locator("#map [aria-current]")).to_be_in_viewport()
            go_back(page)
            expect_showing(page, "absl::log_internal")
            go_back(page)
            expect_showing(page, "absl")


class TestFirefox(InBrowser):
    name = "firefox"


class TestChromium(InBrowser):
    @pytest.mark.parametrize("pair", PAIRS)
    def test_every_row_of_a_report_is_found_with_its_size(self, page_of, pair):
        _, wheel = wheels(pair)
        texts = [terminal("report", wheel, "--by", by, "--top", 30) for by in WITHOUT_DEBUG]
        names = sorted({name for text in texts for name in names_in_tables(text)})
        assert len(names) > 50
        with page_of("report", wheel) as page:
            expect(page.locator("h1")).to_have_text(sentence("report", wheel))
            assert page.locator("#why").text_content() in terminal("report", wheel, columns=1000)
            hits = dict(zip(names, page.evaluate(BEST_HITS, names), strict=True))
            assert [name for name in names if not hits[name]] == []
            for name, size, *_ in table_rows(texts[0].partition(" installed; its ")[2]):
                if name in hits and not name.startswith("↳"):
                    assert short_size(hits[name][0][1]) == size.lstrip("~"), name
            page.select_option("#divide", "download")
            places = table_rows(texts[0])[: len(listed(page))]
            assert page.locator("td.number").all_text_contents() == [row[1] for row in places]
            section, size, *_ = table_rows(texts[WITHOUT_DEBUG.index("section")])[len(places)]
            page.fill("#search", section)
            expect(page.locator("#map [aria-current]")).to_contain_text(size)

    @pytest.mark.parametrize("pair", PAIRS)
    def test_every_row_of_a_diff_and_cause_of_a_check_is_found(self, page_of, pair, tmp_path):
        old, new = wheels(pair)
        texts = [terminal("diff", old, new, "--by", by, "--top", 30) for by in WITHOUT_DEBUG]
        budgets = tmp_path / "budgets.toml"
        budgets.write_text('[[budget]]\nname = "b"\nmax_growth.file_size = 1\n')
        check = terminal("check", new, "--base", old, "--budgets", budgets, columns=1000)
        causes = re.findall(r"(?:^  +|: |, )(\S+) ~?[+-][\d.]+ \w*B", check, re.MULTILINE)
        assert len(causes) > 1
        names = sorted({*causes, *(name for text in texts for name in names_in_tables(text))})
        assert len(names) > 50
        with page_of("diff", old, new) as page:
            hits = page.evaluate(BEST_HITS, names)
            assert [name for name, found in zip(names, hits, strict=True) if not found] == []

    @pytest.mark.parametrize("by", ["compileunit", "sourcefile"])
    def test_rows_from_debug_information_are_found_if_asked_for(self, page_of, tmp_path, by):
        (tmp_path / "sum.c").write_text("int sum(int a, int b) { return a + b; }\n")
        subprocess.run(["gcc", "-g", "-shared", "sum.c", "-o", "x.so"], cwd=tmp_path, check=True)
        arguments = ("report", tmp_path / "x.so", "--by", by)
        rows = table_rows(terminal(*arguments, "--top", 30))
        name, size, *_ = next(row for row in rows if row[0].endswith("sum.c"))
        with page_of(*arguments) as page:
            page.fill("#search", name)
            expect(page.locator("tr[aria-current] td.number")).to_have_text(size)

    def test_what_why_names_is_found(self, page_of):
        _, wheel = wheels("c++")
        names = sorted(names_in_tables(terminal("why", "absl::log_internal", wheel, "--top", 15)))
        assert any("…" in name for name in names)
        with page_of("report", wheel) as page:
            for name, found in zip(names, page.evaluate(BEST_HITS, names), strict=True):
                whole = re.escape(name).replace("…", ".*")
                assert re.fullmatch(whole, found[0][0]), name
            for name in ("absl::ConvertDateTime", "std::basic_string<>", "re2/"):
                page.fill("#search", name)
                expect(page.locator("#description code")).to_contain_text(name)

    def test_a_folder_plain_words_and_an_unchanged_name_are_answered(self, page_of, tmp_path):
        files = ["pkg/data/a/x.txt", "pkg/data/a/y.txt", "pkg/data/b.txt", "pkg/c.py"]
        kept = {mangled("app::kept"): 10}
        old = saved(tmp_path / "old.json", build(library(kept | {mangled("app::f"): 10})))
        grown = library(kept | {mangled("app::f"): 20}, dynsym=9000)
        new = saved(tmp_path / "new.json", build(grown, files=files))
        (words,) = re.findall(r"mostly (the [a-z ]+)", sentence("diff", old, new))[:1]
        answers = {
            words: "[dynamic_symbols]",
            "pkg/data": "pkg/data/",
            "pkg/data/a/": "pkg/data/a/",
        }
        with page_of("diff", old, new) as page:
            for name, answer in (answers | {"app::kept": "app"}).items():
                page.fill("#search", name)
                expect(page.locator("#description code")).to_have_text(answer)
            expect(page.locator("#caption")).to_contain_text("Nothing of that name changed")

    def test_which_wheel_or_library_is_this(self, page_of, tmp_path):
        tags = {
            "cp311-cp311-win_amd64": "cp311 win_amd64",
            "cp312-cp312-win_amd64": "cp312 win_amd64",
            "cp313-cp313t-win_amd64": "cp313t win_amd64",
            "cp312-cp312-macosx_10_9_x86_64.macosx_10_9_universal2": "cp312 macosx universal2",
            "cp312-cp312-manylinux_2_17_x86_64": "cp312 manylinux_2_17_x86_64",
            "cp312-cp312-manylinux_2_28_x86_64": "cp312 manylinux_2_28_x86_64",
        }
        content = (FIXTURE_BIN / "libdep.so").read_bytes()
        (dist := tmp_path / "dist").mkdir()
        for n, tag in enumerate(tags):
            files = {"p/a/libx.so": content, "p/b/libx.so": content, "p/c.py": b"#" * 2000 * n}
            make_wheel(dist / f"p-1-{tag}.whl", files)
        rows = table_rows(terminal("report", dist, columns=200))[: len(tags)]
        with page_of("report", dist) as page:
            sizes = page.locator("td.number").all_text_contents()
            assert dict(zip(listed(page), sizes, strict=True)) == {
                tags[name.removeprefix("p-1-").removesuffix(".whl")]: installed
                for name, _, installed, *_ in rows
            }
            page.locator("tbody button").first.click()
            for name in ("a/libx.so,", "b/libx.so,"):
                expect(page.locator("#map").get_by_role("button", name=name)).to_have_count(1)
        paths = [shutil.copytree(FIXTURE_BIN, tmp_path / side) / "libdep.so" for side in "ab"]
        with page_of("report", *paths) as page:
            assert len(set(listed(page))) == 2

    def test_what_happened_to_several_wheels(self, page_of, tmp_path):
        def release(name, sizes):
            artifacts = [
                snapshots.wheel(
                    library({mangled("app::f"): size}), name=f"p-1-{python}-none-linux_x86_64.whl"
                )
                for python, size in sizes.items()
            ]
            return saved(tmp_path / name, snapshots.snapshot(*artifacts))

        old = release("old.json", {"cp39": 90_000, "cp310": 100, "cp311": 100})
        new = release("new.json", {"cp310": 100, "cp311": 500})
        with page_of("diff", old, new) as page:
            expect(page.locator("h1")).to_have_text(sentence("diff", old, new))
            expect(page.locator("h1")).to_contain_text("2 of 3 artifacts changed")

    @pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
    def test_instances_show_what_differs_and_a_long_name_is_whole(self, page_of, tmp_path, screen):
        same = "3Tag" + "N6shared22AnArgumentThatAllShareE" * 90
        kinds = [f"Kind{letter}" for letter in "ABCDEFGHIJKL"]
        functions = {
            f"_ZN3app6KernelI{same}N5types5{kind}ELi1EvE3runEv": 900 - n
            for n, kind in enumerate(kinds)
        }
        file = saved(tmp_path / "a.json", build(library(functions)))
        largest = run("report", file, "--by", "symbol", "--format", "csv").out
        whole = re.search(r'"(app::Kernel<[^"]*KindA[^"]*)"', largest)[1]
        assert len(whole) > 2500
        with page_of("report", file, **screen) as page:
            page.fill("#search", "app::Kernel<>")
            page.locator("#map [aria-current]").click(position={"x": 8, "y": 8})
            assert listed(page) == [f"run() of <…, {kind}, …>" for kind in kinds]
            for label, kind in zip(page.locator(".tile").all_text_contents(), kinds, strict=True):
                assert kind in label.replace("\n", "")
            page.locator("tbody tr").first.click()
            name = page.locator("#description code")
            expect(name).to_have_text(whole)
            text, card = name.bounding_box(), page.locator("#description").bounding_box()
            assert name.evaluate("node => node.scrollHeight <= node.clientHeight")
            assert text["y"] + text["height"] <= card["y"] + card["height"]

    @pytest.mark.parametrize("screen", [PHONE, TURNED_PHONE], ids=["upright", "turned"])
    def test_on_a_phone_each_result_is_in_sight(self, page_of, screen):
        def expect_in_sight(*parts):
            for part in parts:
                expect(page.locator(part).first).to_be_in_viewport(ratio=0.95)

        view = ("nav", "#map", "#description .figures")
        with page_of("report", wheels("c++")[1], touch=True, **screen) as page:
            page.locator("#why").get_by_role("link").last.tap()
            expect_in_sight(*view)
            before = page.locator("#map").get_attribute("data-showing")
            page.locator("tbody tr").nth(12).tap()
            expect_in_sight(*view)
            page.locator("#search").tap()
            page.keyboard.type("Walker")
            expect_in_sight("#search", "#caption", "tbody tr", "#map [aria-current]")
            page.locator("tbody tr").nth(20).tap()
            expect_in_sight(*view, "#map [aria-current]")
            page.set_viewport_size({"width": screen["height"], "height": screen["width"]})
            expect_in_sight("tr[aria-current] code", "#map")
            for _ in range(3):
                page.evaluate("scrollTo(0, document.body.scrollHeight)")
                go_back(page)
                expect_in_sight("#map")
            expect_showing(page, before)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
