"""`sizeguard dashboard`"""

from pathlib import Path

import click

from sizeguard.cli import options
from sizeguard.cli.history import branch_option, read_history, store_option
from sizeguard.cli.output import Output
from sizeguard.errors import SizeguardError
from sizeguard.history.store import open_store
from sizeguard.output.pages.shell import page, require_charts
from sizeguard.output.views.dashboard import dashboard_view


@click.command()
@store_option
@branch_option
@click.option("--title", default="Size history", show_default=True, help="The page's heading.")
@click.option("-o", "--output", "file", type=options.FILE, required=True, help="The HTML file.")
def dashboard(spec: str, branch: str | None, title: str, file: Path) -> None:
    """Write the trends as one HTML file that works offline.

    \b
    Example:
      sizeguard dashboard --store git:size-history -o site/index.html
    """
    require_charts()
    with open_store(spec) as opened:
        history = read_history(opened, branch)
        if not history.records:
            raise SizeguardError(
                f"{spec} has no records", "add some with `sizeguard history record`"
            )
        view = dashboard_view(history.records, opened.details, history.errors)
    Output("html", file, None).emit(page(title, "dashboard", view).encode())
