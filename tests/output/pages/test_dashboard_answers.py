"""Each test asks the dashboard a maintainer's question, and holds its answer to the terminal's."""

import csv
import re
import shutil
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from playwright.sync_api import expect
from support import in_process
from support.browser import PHONE, TURNED_PHONE, go_back, launched, opened, reload
from support.creep import (
    JUMP,
    LAST,
    SLOWER,
    SPIKE,
    TAGS,
    call,
    commit,
    function,
    library,
    link,
    record_creep,
)
from support.dashboards import causes, dashboard_of, press, record_files
from support.paths import FIXTURE_BIN, ROOT
from support.wheels import make_wheel

from sizeguard import diff, measure
from sizeguard.history.provenance import Provenance
from sizeguard.history.recording import record_build
from sizeguard.history.store import open_store
from sizeguard.system.wording import short_size

pytestmark = pytest.mark.slow
in_both = pytest.mark.parametrize("browser", ["chromium", "firefox"])


@pytest.fixture(scope="module")
def creep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("creep")
    dashboard_of(record_creep(folder))
    return folder


@contextmanager
def shown(path, browser="chromium", **how):
    with launched(browser) as running, opened(path, browser=running, **how) as page:
        page.locator("#build").wait_for()
        yield page
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def terminal(*arguments):
    result = in_process.run(*arguments)
    assert result.code == 0, result.err
    return " ".join(result.out.split())


def rows_of_diff(creep, old, new):
    result = diff(*(measure(library(creep, n), graph=True) for n in (old, new)))
    return {row.name.strip("[]"): row.delta for row in result.artifacts[0].binaries[0].groups}


def named(found):
    """Without remarks, and without the row that makes the list add up."""
    rows = {re.split(r" \(|, ", words)[0]: delta for words, delta in found.items()}
    return {name: delta for name, delta in rows.items() if name != "everything else"}


def choose_range(page, old, new):
    page.select_option("#from", commit(old)[:12])
    page.select_option("#to", commit(new)[:12])


def drawn(page, chart, trace=0):
    """The figures in a chart's tooltips."""
    texts = page.eval_on_selector(chart, f"node => node.data[{trace}].text")
    return [int(re.sub(r"[^\d-]", "", text)) if text else None for text in texts]


def is_in_sight(page, selector):
    box = page.locator(selector).first.bounding_box()
    return 0 <= box["y"] <= page.viewport_size["height"] - box["height"]


@in_both
def test_what_made_it_grow_is_the_creep_in_any_range(creep, browser):
    with shown(creep / "index.html", browser) as page:
        said = terminal("diff", library(creep, 0), library(creep, LAST))
        assert said.startswith("libcreep.so grew by 36.1 KiB (+49.3%), mostly messages.")
        assert page.inner_text("#lead").endswith(
            f"grew by 36.1 KiB (49.3%) from v1.0 to {commit(LAST)[:7]}, mostly messages."
        )
        assert "Most of it came in small steps over 301 builds" in page.inner_text("#more")
        found = named(causes(page, "#causes"))
        assert list(found) == ["messages", "codec", "padding"]
        assert found.items() <= rows_of_diff(creep, 0, LAST).items()
        # Steps of one page are told by what filled it.
        assert "padding" not in page.inner_text("#jumps")
        assert page.inner_text("#jumps").count("A new page, after messages::describe") == 4

        assert page.locator("#owners + .legend code").all_inner_texts() == ["messages", "codec"]
        climb = drawn(page, "#owners")
        assert all(old < new for old, new in pairwise(climb))
        assert climb[77] == rows_of_diff(creep, 0, 77)["messages"]

        for old, new in ((37, 283), (121, 199), (3, SPIKE)):
            choose_range(page, old, new)
            assert "largest owners that were stored" in page.inner_text("#causes")
            found, rows = named(causes(page, "#causes")), rows_of_diff(creep, old, new)
            assert next(iter(found)) == next(iter(rows))
            assert found.items() <= rows.items()
            assert f"led by {next(iter(rows))} (" in page.inner_text("#lead")
        page.locator("#causes summary", has_text="codec").first.click()
        assert causes(page, "#causes", 1)["codec::huffman::decode (new)"] == rows["codec"]

        before = page.inner_text("#lead")
        page.click("#whole")
        assert "from v1.0 to" in page.inner_text("#lead")
        go_back(page)
        expect(page.locator("#lead")).to_have_text(before)
        reload(page)
        expect(page.locator("#lead")).to_have_text(before)
        # A build is two pixels wide here, and Plotly may be one move behind the pointer.
        press(page, False, 0.25)
        near = "|".join(commit(number)[:7] for number in range(47, 55))
        expect(page.locator("#build h2")).to_have_text(re.compile(f"Build ({near})"))


def test_the_largest_jump_is_one_that_is_still_there(creep):
    said = terminal("history", "list", "--store", creep / "store")
    assert f"with the largest step in {commit(JUMP)[:7]}" in said
    with shown(creep / "index.html") as page:
        assert f"The largest step was {commit(JUMP)[:7]}" in page.inner_text("#more")
        assert page.inner_text("#build h2") == f"Build {commit(JUMP)[:7]}"
        assert "Decode Huffman" in page.locator("#jumps tr").first.inner_text()
        assert "dump" not in " ".join(page.locator("#jumps .jump").all_inner_texts()).lower()
        assert f"Undone in {commit(SPIKE + 1)[:7]}" in page.inner_text("#jumps .undone")
        # Up to that commit it was still there.
        choose_range(page, 0, SPIKE)
        assert "Dump the state" in page.locator("#jumps .jump").first.inner_text()


def test_a_measurement_with_gaps_has_its_points_and_its_jump(creep):
    said = terminal("history", "list", "--store", creep / "store", "--metric", "measurements.load")
    assert "grew by 37 ms (37.0%)" in said
    assert f"with the largest step in {commit(SLOWER)[:7]}" in said
    with shown(creep / "index.html") as page:
        page.select_option("#metric", "measurements.load")
        assert "grew by 37 ms (37.0%)" in page.inner_text("#lead")
        assert page.locator("#chart-0 .points path").count() == 59
        assert page.locator("#chart-0 .js-line").count() == 1
        assert page.locator("#jumps strong").all_inner_texts() == ["+37 ms"]
        assert page.inner_text("#build h2") == f"Build {commit(SLOWER)[:7]}"
        assert f"+37 ms since {commit(SLOWER - 15)[:7]}" in page.inner_text("#build")
        page.click("#earlier")
        assert page.inner_text("#build h2") == f"Build {commit(SLOWER - 15)[:7]}"


def test_a_side_branch_is_no_part_of_the_line(creep):
    said = terminal("history", "list", "--store", creep / "store")
    assert "over 301 builds" in said
    with shown(creep / "index.html") as page:
        sizes = [library(creep, number).stat().st_size for number in range(LAST + 1)]
        assert drawn(page, "#chart-0") == sizes
        assert "Try another parser" not in page.text_content("main")
        assert "1 build of experiment" in page.inner_text("#other-lines")
        assert page.inner_text("#other-lines") in said
    with shown(dashboard_of(creep / "store", "--branch", "experiment", name="side.html")) as page:
        assert drawn(page, "#chart-0") == [library(creep, "side").stat().st_size]


def test_each_of_equal_jumps_is_compared(creep):
    with shown(creep / "index.html") as page:
        assert page.locator("#jumps .jump strong").all_inner_texts()[1:] == ["+4.00 KiB"] * 4
        for name in page.locator("#jumps .jump button").evaluate_all("all => all.map(b => b.id)"):
            page.click(f"#{name}")
            number = int(name.removeprefix("jump-"))
            found = named(causes(page))
            assert found
            assert found.items() <= rows_of_diff(creep, number - 1, number).items()
            assert page.locator("#build .stored").count() == 0


def test_the_cause_in_a_library_with_one_namespace_is_a_scope_and_its_caller(tmp_path):
    def build(number, **added):
        sizes = {"proto::io::read": 50000, "proto::graph::walk": 30000 + 600 * number}
        own = (function(name, size) for name, size in (sizes | added).items())
        load = function("proto::load", 60, *map(call, sizes | added), exported=True)
        return link(tmp_path / str(number) / "libproto.so", "".join([load, *own]))

    files = [build(0), build(1), build(2, **{"proto::dlpack::a": 7000, "proto::dlpack::b": 6000})]
    said = terminal("diff", files[0], files[2])
    amount = re.search(r"proto::dlpack (\S+ KiB), pulled in by proto::load", said)[1]
    with shown(record_files(tmp_path, files)) as page:
        assert f"{amount} is proto::dlpack, pulled in by proto::load" in page.inner_text("#more")
        first, second, _ = causes(page, "#causes", 1)
        assert first == "proto::dlpack (new, 2 symbols), pulled in by proto::load()"
        assert second == "proto::graph::walk"
        assert "proto::dlpack, pulled in by proto::load" in page.inner_text("#jumps")
        legend = page.locator("#owners + .legend code").all_inner_texts()
        assert legend == ["proto::dlpack", "proto::graph"]


@pytest.mark.parametrize("phone", [False, True], ids=["desktop", "phone"])
def test_a_click_on_another_chart_explains_that_figure(creep, phone):
    def click(title):
        chart = page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))
        press(page, phone, 0.402, "#" + chart.locator(".chart").get_attribute("id"))

    def chosen():
        label = page.inner_text("#build h2").split()[1]
        number = next(n for n in range(LAST) if commit(n).startswith(label))
        (artifact,) = diff(*(measure(library(creep, n)) for n in (number - 1, number))).artifacts
        return artifact.binaries[0].metrics

    with shown(creep / "index.html", touch=phone, **(PHONE if phone else {})) as page:
        click("Text size")
        expect(page.locator("#lead")).to_contain_text("The text size of")
        assert sum(causes(page).values()) == chosen()["text_size"].delta != 0
        assert "messages" in named(causes(page)) or "codec" in named(causes(page))
        assert is_in_sight(page, "#build .reasons > li")

        click("Classes")
        expect(page.locator("#lead")).to_contain_text("The file size of")
        found, metrics = named(causes(page)), chosen()
        assert found
        assert found == {name: metrics[f"classes.{name}"].delta for name in found}


def test_the_data_fills_the_chart_whatever_the_limit_and_the_range(creep):
    def share_filled():
        line, area = (page.locator(f"#chart-0 {part}") for part in (".js-line", ".nsewdrag"))
        return [line.bounding_box()[way] / area.bounding_box()[way] for way in ("width", "height")]

    exported = in_process.run("history", "export", "--store", creep / "store", "--format", "csv")
    *_, last = (row for row in csv.DictReader(exported.out.splitlines()) if row["limit"])
    room = short_size(int(last["limit"]) - int(last["value"]))
    with shown(creep / "index.html") as page:
        assert min(share_filled()) > 0.8
        assert f"The limit of 4.00 MiB is {room} higher." in page.inner_text(".answer")
        page.select_option("#metric", "text_size")
        choose_range(page, 10, 40)
        assert min(share_filled()) > 0.8
        ticks = page.locator("#chart-0 .ytick").all_text_contents()
        assert len(set(ticks)) == len(ticks) > 1


@in_both
def test_a_turned_phone_has_legible_labels_and_menus_and_each_result_in_sight(creep, browser):
    def are_apart(width):
        page.wait_for_function(
            "width => document.querySelector('#chart-0 svg').clientWidth > width - 100 && "
            "document.querySelector('#chart-0 svg').clientWidth < width",
            arg=width,
        )
        boxes = [label.bounding_box() for label in page.locator("#chart-0 .xtick text").all()]
        edges = [x for box in boxes for x in (box["x"], box["x"] + box["width"])]
        spans = sorted(zip(edges[::2], edges[1::2], strict=True))
        edges = [0, *(x for span in spans for x in span), width]
        return len(spans) > 1 and edges == sorted(edges)

    latest = terminal("history", "list", "--store", creep / "store").split("Latest Date ")[1]
    label, date, *title = latest.split()[:5]
    with shown(creep / "index.html", browser, **TURNED_PHONE) as page:
        options = page.locator("#from option").all_text_contents()
        assert options[0] == f"{label} · {date} · {' '.join(title)}"
        assert options[LAST - 250].startswith(f"{TAGS[250]} · 2025-09-08 · Explain")
        for size, end in ((TURNED_PHONE, 250), (PHONE, LAST), (TURNED_PHONE, 100), (PHONE, 250)):
            page.set_viewport_size(size)
            assert are_apart(size["width"])
            page.locator("#to").scroll_into_view_if_needed()
            page.select_option("#to", commit(end)[:12])
            assert is_in_sight(page, "#causes .reasons > li .reason")
            assert are_apart(size["width"])
            page.locator("#jumps .jump button").last.click()
            assert is_in_sight(page, "#build .reasons > li .reason")


def test_a_folder_an_earlier_raise_and_a_missing_platform_are_each_said_rightly(creep, tmp_path):
    def wheel(version):
        files = {f"regex/{name}.py": name.encode() * 900 * version for name in "abc"}
        files |= {f"regex/tests/{name}.py": name.encode() * 90 * version**2 for name in "abcdefg"}
        return make_wheel(tmp_path / f"regex-{version}-py3-none-any.whl", files, compression=0)

    wheels = [wheel(1), wheel(2)]
    assert "mostly regex/*" in terminal("diff", *wheels)
    with shown(record_files(tmp_path, wheels)) as page:
        assert "mostly regex/*" in page.inner_text("#lead")
        assert page.inner_text("#jumps .path") == "regex/*"

    with shown(creep / "index.html") as page:
        assert page.inner_text("#raises .when").split("\n") == [
            "before the first build",
            "2024-06-01",
        ]
        page.select_option("#point", commit(0)[:12])
        assert "raised" not in page.inner_text("#build")
        assert page.locator("#missing").is_hidden()
        page.goto(page.url.partition("#")[0] + "#platform=libcreep.so+windows-x86_64")
        expect(page.locator("#missing")).to_have_text(
            "The link names platform libcreep.so windows-x86_64, which this page does not have. "
            "It shows libcreep.so linux-x86_64 instead."
        )


def test_every_released_store_opens_with_causes_that_add_up(tmp_path):
    stores = sorted(ROOT.glob("tests/data/schema-1*/store"))
    assert len(stores) >= 5
    explained = 0
    with launched() as browser:
        for store in stores:
            copy = shutil.copytree(store, tmp_path / store.parent.name / "store")
            with opened(dashboard_of(copy), browser=browser) as page:
                assert page.inner_text("header").endswith(("build", "builds"))
                assert "Left out" not in page.inner_text("main")
                if found := causes(page, "#causes"):
                    net = page.get_attribute("#causes h2 span", "title")
                    assert f"{sum(found.values()):,} bytes" == net
                    assert page.locator("#owners + .legend code").count()
                    explained += 1
    assert explained >= 4


def test_stored_owners_call_nothing_new_that_a_stripped_build_may_have_had(creep, tmp_path):
    store, start = open_store(str(tmp_path / "store")), datetime(2025, 1, 1, tzinfo=UTC)
    stripped = tmp_path / "libcreep.so"
    subprocess.run(["strip", "-o", stripped, library(creep, 0)], check=True)
    for number in range(30):
        path = library(creep, number) if number > 3 else stripped
        record_build(store, measure(path), Provenance(commit(number), start + timedelta(number)))
    with shown(dashboard_of(tmp_path / "store")) as page:
        choose_range(page, 1, 9)
        assert "largest owners that were stored" in page.inner_text("#causes")
        assert "led by ~core" in page.inner_text("#lead")
        assert "new" not in page.inner_text("#causes > .reasons")


def test_the_limit_of_a_single_build_is_drawn(tmp_path):
    file = FIXTURE_BIN / "libsample.so"
    record_files(tmp_path, [file])
    budgets = tmp_path / "limits.toml"
    budgets.write_text('[[budget]]\nname = "b"\nbinary = "*"\nmax.file_size = 9100\n')
    when = ("--commit", "2" * 40, "--date", "2024-02-01")
    terminal("history", "record", file, "--store", tmp_path / "store", "--budgets", budgets, *when)
    with shown(dashboard_of(tmp_path / "store")) as page:
        marks = page.locator("#chart-0 .points path")
        marks.first.wait_for()
        boxes = marks.evaluate_all("all => all.map(n => n.getBBox()).map(b => [b.width, b.height])")
        assert sum(width > 10 and not height for width, height in boxes) == 1
