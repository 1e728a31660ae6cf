"""One HTML file that holds its data, its scripts and its styles, and loads nothing."""

import html
import zlib
from importlib.resources import files
from importlib.util import find_spec

import msgspec

from sizeguard.errors import SizeguardError
from sizeguard.snapshot.documents import escape_log_commands

_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"


def require_charts() -> None:
    """Call this before long work, so that the user hears of it at once."""
    if find_spec("plotly") is None:
        raise SizeguardError(
            "the dashboard needs plotly, which is not installed",
            "install sizeguard with its html extra, or add plotly: pipx inject sizeguard plotly",
        )


def page(title: str, name: str, data: object, charts: bool = True) -> str:
    """`assets/NAME.js` builds the page from `data`, after any `NAME-*.js`; `NAME.css` styles it."""
    # With no "<" in it, no name can end the script element.
    payload = escape_log_commands(msgspec.json.encode(data)).decode().replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{html.escape(title).replace("##", "#&#35;")}</title>
<style>{_asset("base.css")}{_asset(f"{name}.css")}</style>
</head>
<body>
<noscript>This page needs JavaScript. The same figures are in sizeguard's JSON and CSV.</noscript>
<main></main>
<script type="application/json" id="data">{payload}</script>
<script>{_plotly() if charts else ""}</script>
<script>{_asset("base.js")}{_scripts(name)}</script>
</body>
</html>
"""


def packed(data: object) -> bytes:
    """Its JSON, deflated. The page's `inflated` reads it."""
    return zlib.compress(msgspec.json.encode(data))


def _scripts(name: str) -> str:
    """Any `NAME-*.js` come before `NAME.js`, which starts the page."""
    assets = sorted(path.name for path in (files("sizeguard.output.pages") / "assets").iterdir())
    parts = [asset for asset in assets if asset.startswith(f"{name}-") and asset.endswith(".js")]
    return "".join(map(_asset, [*parts, f"{name}.js"]))


def _plotly() -> str:
    require_charts()
    from plotly.offline import get_plotlyjs  # type: ignore[import-untyped,unused-ignore]

    return str(get_plotlyjs())


def _asset(name: str) -> str:
    return (files("sizeguard.output.pages") / "assets" / name).read_text("utf-8")
