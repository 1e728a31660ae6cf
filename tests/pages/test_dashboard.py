import pytest
from support.browser import opened
from support.builds import build
from support.inferred import AFTER, BEFORE, stripped_library
from support.trend import COMMITS, LIBRARIES, ODD, record_trend

from sizeguard import to_json

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def dashboard(sizeguard, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    result = sizeguard("dashboard", "--store", record_trend(folder), "-o", folder / "index.html")
    assert result.code == 0, result.err
    return folder / "index.html"


def chart(page, title):
    return page.locator(".card", has=page.get_by_role("heading", name=title, exact=True))


def test_the_overview_comes_first_and_jumps_have_causes_and_links(dashboard):
    with opened(dashboard) as page:
        titles = page.locator("h2").all_inner_texts()
        assert titles[:2] == ["Nearest its limit", "Growing fastest"]
        assert {"Artifact", "Binary", "Binary by class", "Buckets", "Exports", ODD} <= set(titles)
        assert "libx.so" in chart(page, "Nearest its limit").inner_text()
        jump = chart(page, "Largest jumps").locator("tbody tr", has_text="2222222")
        assert (
            jump.locator("a").get_attribute("href")
            == f"https://git.example/o/r/commit/{COMMITS[1]}"
        )
        assert {"m", ODD} <= set(jump.locator("code").all_inner_texts())
        assert page.locator("main img, main b").count() == 0


def test_hover_zoom_and_the_choice_of_artifact_work(dashboard):
    with opened(dashboard) as page:
        binary = chart(page, "Binary")
        assert {"size limit", "new toolchain"} <= set(
            binary.locator(".legendtext").all_text_contents()
        )
        area = binary.locator(".nsewdrag").bounding_box()
        left, middle, y = area["x"], area["x"] + area["width"] / 2, area["y"] + area["height"] / 2
        page.mouse.move(middle, y)
        binary.locator(".hoverlayer .legend").wait_for()
        hover = binary.locator(".hoverlayer").text_content()
        assert f"{LIBRARIES[1].stat().st_size:,} bytes" in hover
        assert "raised: <b>graphs</b> 2" in hover

        span = "node => node.layout.xaxis.range[1] - node.layout.xaxis.range[0]"
        before = binary.locator(".chart").evaluate(span)
        page.mouse.down()
        page.mouse.move(left + 20, y, steps=5)
        page.mouse.up()
        page.wait_for_function(
            "() => [...document.querySelectorAll('.chart')].some(c => !c.layout.xaxis.autorange)"
        )
        assert binary.locator(".chart").evaluate(span) < before * 0.6

        page.select_option("#series", label="pkg windows-x86_64")
        assert page.locator("#binary").inner_text() == "x.dll"


def test_it_is_dark_on_request_and_fits_a_phone(dashboard):
    with opened(dashboard, dark=True, width=390) as page:
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 20, 24)"
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_an_inferred_cause_has_its_mark_and_version(sizeguard, tmp_path):
    for number, functions in enumerate((BEFORE, AFTER), 1):
        (tmp_path / "build.json").write_bytes(to_json(build(stripped_library(functions))))
        when = ("--commit", COMMITS[number], "--date", f"2024-0{number}-01")
        sizeguard("history", "record", "build.json", "--store", "store", *when, cwd=tmp_path)
    sizeguard("dashboard", "--store", "store", "-o", "index.html", cwd=tmp_path)
    with opened(tmp_path / "index.html") as page:
        text = chart(page, "Largest jumps").text_content()
        assert "~+43.9 KiBidna new, 3 functions, crate 1.0.3" in text
        assert text.count("~ marks bytes whose owner is inferred") == 1


def test_an_empty_store_is_an_error(sizeguard, tmp_path):
    result = sizeguard("dashboard", "--store", tmp_path, "-o", tmp_path / "index.html")
    assert result.code == 2
    assert not (tmp_path / "index.html").exists()
