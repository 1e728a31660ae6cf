"""The chart of `tune`, in a browser."""

import pytest
from support import browser

from sizeguard.analysis.steps import Step
from sizeguard.output.views.tuning import tune_page
from sizeguard.tuning.result import Speed, Trial, TuneResult

pytestmark = pytest.mark.slow
HOSTILE = "</script><b>x"


def trial(name, outcome, size, slowdown, is_timed, reason=""):
    sizes = dict.fromkeys(("text_size", "symbol_tables", "unwind", "exports"), 1)
    figures = Step(
        name=name, file_size=size, gain=1, total_gain=90_000 - size, **sizes,
        dependencies=[], labels={}, measurements={},
    )  # fmt: skip
    speed = Speed(slowdown, 0.01, "time", 5, None) if is_timed else None
    return Trial(
        name=name, outcome=outcome, reason=reason, figures=figures, speed=speed, log="a.log"
    )


@pytest.mark.parametrize(("is_timed", "width"), [(True, 1280), (False, 390)])
def test_smaller_builds_lie_lower_and_slower_ones_further_right(tmp_path, is_timed, width):
    trials = [
        trial("start", "start", 90_000, 0, is_timed),
        trial("lto", "kept", 70_000, 0.02, is_timed),
        trial("-Os", "too_slow", 40_000, 0.3, is_timed, HOSTILE),
    ]
    toolchain = dict.fromkeys(("back_end", "compiler", "platform", "python"), HOSTILE)
    result = TuneResult(
        project=HOSTILE,
        toolchain=toolchain,
        max_slowdown=0.05,
        trials=trials,
        wheel="a.whl",
        patch="p",
    )
    (tmp_path / "page.html").write_text(tune_page(result, "tuned"), "utf-8")
    with browser.opened(tmp_path / "page.html", width=width) as page:
        start, lto, small = (dot.bounding_box() for dot in page.locator("circle").all())
        assert start["x"] < lto["x"] < small["x"] < width
        assert start["y"] < lto["y"] < small["y"]
        assert page.locator("circle.kept").count() == 2
        limits = [line.bounding_box()["x"] for line in page.locator(".limit").all()]
        assert [lto["x"] < limit < small["x"] for limit in limits] == [True] * is_timed
        assert f"{HOSTILE} went from 87.9 KiB to 68.4 KiB" in page.locator("h1").inner_text()
        assert page.locator("b").count() == 0
