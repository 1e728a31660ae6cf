"""A generated page in headless Chromium, which may load nothing and must log no error."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from playwright.sync_api import Browser, ConsoleMessage, Page, Route, expect, sync_playwright

# Only ends a hang. Playwright's own 5 and 30 seconds can pass on a busy machine.
_TIMEOUT_MS = 300_000
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@contextmanager
def launched() -> Iterator[Browser]:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "chromium is not on PATH: run .ci/install-system-packages"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(
            executable_path=chromium, args=_OFFLINE, timeout=_TIMEOUT_MS
        ) as browser,
    ):
        yield browser


@contextmanager
def opened(
    path: Path | str,
    *,
    dark: bool = False,
    width: int = 1280,
    browser: Browser | None = None,
    touch: bool = False,
) -> Iterator[Page]:
    """Pass a `browser` to save starting one."""
    address = Path(path).resolve().as_uri()
    problems: list[str] = []

    def refuse_others(route: Route) -> None:
        if route.request.url.partition("#")[0] == address:
            route.continue_()
        else:
            problems.append(f"request: {route.request.url}")
            route.abort()

    def note_error(message: ConsoleMessage) -> None:
        # A request that the page's own policy blocks shows up only here.
        if message.type == "error":
            problems.append(f"console: {message.text}")

    with (
        nullcontext(browser) if browser else launched() as running,
        running.new_context(
            viewport={"width": width, "height": 900},
            color_scheme="dark" if dark else "light",
            has_touch=touch,
        ) as context,
    ):
        page = context.new_page()
        page.set_default_timeout(_TIMEOUT_MS)
        expect.set_options(timeout=_TIMEOUT_MS)
        page.context.route("**/*", refuse_others)
        page.on("console", note_error)
        page.on("pageerror", lambda error: problems.append(f"script: {error}"))
        page.goto(address)
        try:
            yield page
        except Exception as failure:
            failure.add_note(f"the page's problems: {problems}")
            raise
        page.evaluate("() => new Promise(requestAnimationFrame)")  # lets pending events arrive
    assert not problems, problems


def reload(page: Page) -> None:
    _wait_for_history(page)
    page.reload()


def go_back(page: Page) -> None:
    _wait_for_history(page)
    page.go_back()


def _wait_for_history(page: Page) -> None:
    """Reload and Back use the browser's history, which hears of a new address after the page."""
    session = page.context.new_cdp_session(page)
    deadline = time.monotonic() + _TIMEOUT_MS / 1000
    while True:
        history = session.send("Page.getNavigationHistory")
        if history["entries"][history["currentIndex"]]["url"] == page.evaluate("location.href"):
            break
        assert time.monotonic() < deadline, "the page's address never reached the history"
    session.detach()
