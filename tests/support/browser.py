"""A generated page in a headless browser, which may load nothing and must log no error.

    with launched("firefox") as browser, opened(path, browser=browser, **TURNED_PHONE) as page:

Both browsers give a Playwright page. Firefox is Debian's own, driven over WebDriver BiDi, so it has
no CDP session and no `dark`. Use `reload` and `go_back` from here, which work in both.
"""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Literal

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


# With no name resolved, none of Firefox's own services can be reached.
_FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
_FIREFOX_LEAN = {"dom.ipc.processPrelaunch.enabled": False, "fission.autostart": False}
PHONE = {"width": 390, "height": 844}
TURNED_PHONE = {"width": 844, "height": 390}


@contextmanager
def launched(name: Literal["chromium", "firefox"] = "chromium") -> Iterator[Browser]:
    """A thread can hold only one at a time, so let a fixture that uses it end before the next."""
    program = shutil.which(name) or shutil.which(f"{name}-browser") or shutil.which(f"{name}-esr")
    assert program, f"{name} is not on PATH: run .ci/install-system-packages"
    options = {"args": _OFFLINE}
    if name == "firefox":
        options = {
            "channel": "moz-firefox",
            "firefox_user_prefs": _FIREFOX_OFFLINE | _FIREFOX_LEAN,
            # Firefox stops rather than connect to another machine.
            "env": os.environ | {"MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"},
        }
    with (
        sync_playwright() as playwright,
        playwright[name].launch(executable_path=program, timeout=_TIMEOUT_MS, **options) as browser,
    ):
        yield browser


@contextmanager
def opened(
    path: Path | str,
    *,
    dark: bool = False,
    width: int = 1280,
    height: int = 900,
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

    assert not (dark and browser and _is_firefox(browser)), "Firefox cannot be asked for a theme"
    with (
        nullcontext(browser) if browser else launched() as running,
        running.new_context(
            viewport={"width": width, "height": height},
            has_touch=touch,
            color_scheme="dark" if dark else "light",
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
    """To an earlier view of the same page."""
    _wait_for_history(page)
    # In Firefox, `page.go_back` waits for a load that never comes.
    page.evaluate("new Promise((done) => (onpopstate = () => setTimeout(done), history.back()))")


def _is_firefox(browser: Browser) -> bool:
    return browser.browser_type.name == "firefox"


def _wait_for_history(page: Page) -> None:
    """Reload and Back use the browser's history, which hears of a new address after the page."""
    if _is_firefox(page.context.browser):
        return
    session = page.context.new_cdp_session(page)
    deadline = time.monotonic() + _TIMEOUT_MS / 1000
    while True:
        history = session.send("Page.getNavigationHistory")
        if history["entries"][history["currentIndex"]]["url"] == page.evaluate("location.href"):
            break
        assert time.monotonic() < deadline, "the page's address never reached the history"
    session.detach()
