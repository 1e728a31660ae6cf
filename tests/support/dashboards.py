"""Write a dashboard, and read it as its user does."""

import re

from support import in_process


def dashboard_of(store, *options, name="index.html"):
    result = in_process.run("dashboard", "--store", store, "-o", store.parent / name, *options)
    assert (result.code, result.err) == (0, "")
    return store.parent / name


def record_files(folder, files):
    """One commit for each file."""
    for number, file in enumerate(files, 1):
        when = ("--commit", str(number) * 40, "--date", f"2024-0{number}-01")
        result = in_process.run("history", "record", file, "--store", folder / "store", *when)
        assert result.code == 0, result.err
    return dashboard_of(folder / "store")


def causes(page, card="#build", depth=0):
    """The exact figure of each row by its words. Below the top, only of those that are open."""
    page.locator(card).wait_for()
    rows = f"{card} > .reasons > li" + " > [open] > .parts > .reasons > li" * depth
    pairs = page.locator(rows).evaluate_all(
        """rows => rows.map(row => row.querySelector(".reason").children)
            .map(([amount, words]) => [words.textContent, amount.title])"""
    )
    return {words: int(re.sub(r"[^\d-]", "", exact)) for words, exact in pairs}


def spot(page, share, chart="#chart-0"):
    """A place on a chart, at this share of its width."""
    area = page.locator(f"{chart} .nsewdrag")
    area.evaluate("node => node.scrollIntoView({block: 'center'})")
    box = area.bounding_box()
    return box["x"] + box["width"] * share, box["y"] + box["height"] / 2


def press(page, phone, share, chart="#chart-0"):
    x, y = spot(page, share, chart)
    if phone:
        page.touchscreen.tap(x, y)
    else:
        page.mouse.move(x - 1, y)
        page.mouse.move(x, y)
        page.locator(f"{chart} .hoverlayer .legend").wait_for()
        page.mouse.click(x, y)
