import re
import tarfile
import zipfile
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from support import in_process
from support.browser import go_back, launched, opened, reload
from support.builds import build
from support.dashboards import causes, dashboard_of, press, record_files, spot
from support.inferred import AFTER, BEFORE, stripped_library
from support.trend import (
    COMMITS,
    LIBRARIES,
    LONG_REASON,
    ODD,
    record_raises,
    record_releases,
    record_trend,
    release,
)
from support.wheels import make_wheel

from sizeguard import to_json
from sizeguard.system.wording import short_size

pytestmark = pytest.mark.slow
on_both = pytest.mark.parametrize("phone", [False, True], ids=["desktop", "phone"])
LINUX, WINDOWS = "manylinux2014_x86_64", "win_amd64"


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    return dashboard_of(record_releases(tmp_path_factory.mktemp("releases")))


@pytest.fixture(scope="module")
def raises(tmp_path_factory):
    return dashboard_of(record_raises(tmp_path_factory.mktemp("raises")))


@pytest.fixture(scope="module")
def shown():
    @contextmanager
    def show(path, phone):
        width = 390 if phone else 1280
        with opened(path, dark=phone, width=width, touch=phone, browser=browser) as page:
            page.locator("#build").wait_for()
            yield page
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    with launched() as browser:
        yield show


def zip_change(platform, old, new, size):
    """Of the extension module, as zipfile reads it."""

    def of(version):
        with zipfile.ZipFile(release(version, platform)) as wheel:
            (module,) = (m for m in wheel.infolist() if m.filename.endswith((".so", ".pyd")))
        return getattr(module, size)

    return of(new) - of(old)


def download_change(platform, old, new):
    return release(new, platform).stat().st_size - release(old, platform).stat().st_size


@on_both
def test_it_opens_with_the_answer_and_every_part_is_of_the_same_figure(shown, releases, phone):
    with shown(releases, phone) as page:
        net = download_change(LINUX, "3.9.15", "3.10.15")
        step = download_change(LINUX, "3.9.15", "3.10.12")
        packed = zip_change(LINUX, "3.9.15", "3.10.12", "compress_size")
        assert 2 * packed < step
        said = in_process.run("diff", *(release(v, LINUX) for v in ("3.9.15", "3.10.15"))).out
        assert page.inner_text("#lead") == (
            f"The download size of orjson linux-x86_64 shrank by {short_size(-net)} (5.8%) "
            f"from 3.9.15 to 3.10.15{' '.join(said.split()).split('%)', 1)[1].split('. ')[0]}."
        )
        assert f"The largest step down was 3.10.12 ({short_size(step)})" in page.inner_text("#more")
        assert sum(causes(page, "#causes").values()) == net
        parts = ("#lead", "#platforms", "#causes")
        tops = [page.locator(part).first.bounding_box()["y"] for part in parts]
        assert tops[0] < tops[1] < tops[2] < 800
        assert page.locator("h2").all_inner_texts()[:5] == [
            f"{short_size(net)} in download size",
            "Largest jumps in download size",
            "Download size",
            "Owners of the installed size",
            "Build 3.10.12",
        ]
        drawn = page.eval_on_selector("#chart-0", "node => node.data[0].text[2]")
        assert drawn == f"{release('3.10.15', LINUX).stat().st_size:,} bytes"

        linux, macos, windows = page.locator("#platforms tbody tr").all_inner_texts()
        assert short_size(release("3.10.15", WINDOWS).stat().st_size) in windows
        assert short_size(download_change(WINDOWS, "3.9.15", "3.10.15")) in windows
        assert page.locator("#platforms .sparkline:visible").count() == 3
        assert "no longer built, last in 3.10.12" in macos
        assert "built" not in linux + windows

        # Installed bytes stand under their own label, and add up to it.
        installed = zip_change(LINUX, "3.9.15", "3.10.12", "file_size")
        assert causes(page)["orjson/orjson.so"] == packed
        assert sum(causes(page).values()) == step
        assert page.inner_text("#build .parts").startswith(
            f"installed: {short_size(installed)}, of which"
        )
        assert sum(causes(page, depth=1).values()) == installed
        assert "The linker differs: LLD 16.0.6 -> LLD 19.1.3" in page.inner_text("#build")

        page.get_by_role("button", name="orjson macos-universal2", exact=True).click()
        page.locator("#build summary", has_text="orjson.so").click()
        both_slices = zip_change("macosx_10_15_universal2", "3.9.15", "3.10.12", "file_size")
        assert sum(causes(page, depth=1).values()) == both_slices


@on_both
def test_jumps_follow_the_choice_which_is_in_the_url_and_needs_no_pointer(shown, releases, phone):
    def jumps():
        return page.locator("#jumps strong").evaluate_all("all => all.map(node => node.title)")

    def tab_to(name):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.id") == name:
                return
        pytest.fail(f"Tab does not reach {name}")

    with shown(releases, phone) as page:
        tab_to("platform-2")
        page.keyboard.press("Enter")
        downloads = jumps()
        assert downloads[0] == f"{download_change(WINDOWS, '3.10.12', '3.10.15'):,} bytes"
        tab_to("binary")
        page.keyboard.press("ArrowDown")
        steps = [("3.9.15", "3.10.12"), ("3.10.12", "3.10.15")]
        sizes = [zip_change(WINDOWS, *step, "file_size") for step in steps]
        assert jumps() == [f"{size:,} bytes" for size in sizes]
        assert page.inner_text("#lead").startswith("The installed size of orjson.pyd in orjson win")
        tab_to("metric")
        page.keyboard.press("ArrowDown")
        assert page.inner_text("#jumps h2") == "Largest jumps in text size"
        assert jumps() == ["5,913 bytes", "-3,008 bytes"]  # as objdump -h has .text
        tab_to("jump-2")
        page.keyboard.press("Enter")
        assert sum(causes(page).values()) == -3008
        tab_to("chart-0")
        page.keyboard.press("Home")
        assert "in the first build" in page.inner_text("#build")
        page.keyboard.press("ArrowRight")
        assert page.inner_text("#build h2") == "Build 3.10.12"

        go_back(page)
        expect(page.locator("#build h2")).to_have_text("Build 3.9.15")
        before = page.inner_text("main")
        reload(page)
        page.locator("#build").wait_for()
        assert page.inner_text("main") == before
        page.select_option("#from", "3.10.12")
        assert jumps() == ["-3,008 bytes"]
        assert "from 3.10.12 to 3.10.15" in page.inner_text("#lead")

        link = "#platform=orjson+windows-x86_64&binary=gone&metric=constructor&build=0&to=x"
        page.goto(page.url.partition("#")[0] + link)
        expect(page.locator("#jumps h2")).to_have_text("Largest jumps in download size")
        assert jumps() == downloads
        lacking = "binary gone and figure constructor and build x and build 0"
        assert lacking in page.inner_text("#missing")

        press(page, phone, 0.05)
        expect(page.locator("#build h2")).to_have_text("Build 3.9.15")
        assert "build=3.9.15" in page.url


def test_a_swipe_over_a_chart_scrolls_the_page(shown, releases):
    with shown(releases, phone=True) as page:
        x, y = spot(page, 0.5)
        before, address = page.evaluate("scrollY"), page.url
        touches = page.context.new_cdp_session(page)
        moves = [("touchMove", [{"x": x + n, "y": y - 20 * n}]) for n in range(1, 11)]
        for kind, points in [("touchStart", [{"x": x, "y": y}]), *moves, ("touchEnd", [])]:
            touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
            page.evaluate("() => new Promise(requestAnimationFrame)")
        assert page.evaluate("scrollY") > before + 100
        assert page.url == address


@on_both
def test_every_raise_is_listed_and_a_long_reason_wraps(shown, raises, phone):
    with shown(raises, phone) as page:
        over = short_size(LIBRARIES[2].stat().st_size - 12000)
        assert f"It is {over} over its limit." in page.inner_text("#lead")
        assert page.locator("#raises td + td > :first-child").all_inner_texts() == [
            "No reason recorded",
            LONG_REASON,
            "Room for tensors",
        ]
        assert "of libx.so linux-x86_64: 3.91 KiB → 5.86 KiB" in page.inner_text("#raises")
        page.click("#raise-0")
        assert page.inner_text("#build h2") == "Build 3333333"

        press(page, phone, 0.5)
        expect(page.locator("#build h2")).to_have_text("Build 2222222")
        assert all(text in page.inner_text("#build") for text in (LONG_REASON, "Room for tensors"))

        page.mouse.move(*spot(page, 0.52))
        tooltip = page.locator("#chart-0 .hoverlayer .legend")
        expect(tooltip).to_contain_text("raised: The parser for graphs")
        assert f"{LIBRARIES[1].stat().st_size:,} bytes" in tooltip.text_content()
        box, chart = tooltip.bounding_box(), page.locator("#chart-0").bounding_box()
        assert chart["x"] <= box["x"] <= chart["x"] + chart["width"] - box["width"]
        assert chart["y"] <= box["y"] <= chart["y"] + chart["height"] - box["height"]


def test_names_stay_text_commits_are_linked_and_a_drag_narrows_the_range(shown, tmp_path):
    with shown(dashboard_of(record_trend(tmp_path)), phone=False) as page:
        assert "libx.so" in page.inner_text("#limit-0")
        assert {ODD, "Classes of libx.so"} <= set(page.locator("h2").all_inner_texts())
        assert "new toolchain" in page.locator(".legendtext").all_text_contents()
        page.select_option("#metric", "installed_size")
        assert causes(page)[ODD] == 900
        link = page.get_attribute("#build a", "href")
        assert link == f"https://git.example/o/r/commit/{COMMITS[2]}"
        assert "<b>graphs</b> 2" in page.inner_text("#raises")
        assert page.locator("main img, main b").count() == 0

        page.mouse.move(*spot(page, 0.5))
        page.mouse.down()
        page.mouse.move(*spot(page, 0.97), steps=5)
        page.mouse.up()
        expect(page.locator("#lead")).to_contain_text("from 2222222 to 3333333")
        assert "from=2222222" in page.url

        page.get_by_role("button", name="pkg windows-x86_64").click()
        assert page.inner_text("#lead").endswith("in 3333333, the only build.")
        assert "There is only one build" in page.inner_text("#causes")


@on_both
def test_new_and_gone_files_and_estimated_dates_are_marked(shown, tmp_path, phone):
    with zipfile.ZipFile(release("3.10.15", WINDOWS)) as wheel:
        module = wheel.read("orjson/orjson.cp312-win_amd64.pyd")
    # Their members are dated 1980.
    make_wheel(tmp_path / "p-1-py3-none-any.whl", {"p/old.so": LIBRARIES[1].read_bytes()})
    make_wheel(tmp_path / "p-2-py3-none-any.whl", {"p/fast.pyd": module})
    store = tmp_path / "store"
    assert in_process.run("history", "backfill", tmp_path, "--store", store).code == 0
    assert in_process.run("history", "list", "--store", store).out.count("(estimated)") == 2
    with shown(dashboard_of(store), phone) as page:
        page.select_option("#metric", "installed_size")
        assert causes(page) == {
            "p/fast.pyd (new)": len(module),
            "p/old.so (gone)": -LIBRARIES[1].stat().st_size,
        }
        assert "(estimated)" in page.inner_text("#jumps")
        assert "(estimated)" in page.inner_text("#build")
        page.select_option("#binary", label="p/old.so (gone)")
        assert "is gone since 2" in page.inner_text("#lead")
        assert sum(causes(page).values()) == -LIBRARIES[1].stat().st_size


def test_a_tar_file_does_not_pass_installed_bytes_for_download_bytes(shown, tmp_path):
    archives = [tmp_path / f"x-{number}.0.tar.gz" for number in (1, 2)]
    for path, library in zip(archives, LIBRARIES, strict=False):
        with tarfile.open(path, "w:gz") as archive:
            archive.add(library, "libx.so")
    with shown(record_files(tmp_path, archives), phone=False) as page:
        old, new = (path.stat().st_size for path in archives)
        assert causes(page) == {"all files, as packed": new - old}
        installed = LIBRARIES[1].stat().st_size - LIBRARIES[0].stat().st_size
        assert causes(page, depth=1) == {"libx.so": installed}
        assert f"; installed, it grew by {short_size(installed)}" in page.inner_text("#lead")


def test_an_inferred_cause_has_its_mark_and_version(shown, tmp_path):
    files = [tmp_path / "old.json", tmp_path / "new.json"]
    for path, functions in zip(files, (BEFORE, AFTER), strict=True):
        path.write_bytes(to_json(build(stripped_library(functions))))
    with shown(record_files(tmp_path, files), phone=False) as page:
        page.select_option("#metric", "installed_size")
        assert "mostly ~idna (+43.9 KiB, version 1.0.3)" in page.inner_text("#lead")
        text = page.text_content("#build")
        assert "~+43.9 KiBidna (+3 functions, version 1.0.3)" in text
        assert text.count("~ marks bytes whose owner is inferred") == 1


def test_the_list_names_its_bytes_and_what_is_no_longer_built(releases):
    out = in_process.run("history", "list", "--store", releases.parent / "store").out
    net = short_size(-download_change(LINUX, "3.9.15", "3.10.15"))
    assert out.startswith(f"The download size of orjson linux-x86_64 shrank by {net} (5.8%)")
    assert re.search(r"orjson windows-x86_64 .* download .*\n.*orjson.pyd .* installed ", out)
    assert out.count("no longer built, last in 3.10.12") == 1
    assert "estimated" not in out


def test_an_empty_store_is_an_error(sizeguard, tmp_path):
    result = sizeguard("dashboard", "--store", tmp_path, "-o", tmp_path / "index.html")
    assert result.code == 2
    assert not (tmp_path / "index.html").exists()
