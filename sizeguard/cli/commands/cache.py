"""`sizeguard cache`"""

import click

from sizeguard.cli.output import to_stdout
from sizeguard.system.files import shown
from sizeguard.system.wording import counted, short_size


@click.command()
@click.option("--clear", is_flag=True, help="Delete them.")
def cache(clear: bool) -> None:
    """Show or clear the wheels that were downloaded for pypi: inputs.

    \b
    Examples:
      sizeguard cache
      sizeguard cache --clear

    SIZEGUARD_CACHE_DIR names another folder to keep them in.
    """
    from sizeguard.inputs.index import cache as wheels

    sizes = [file.stat().st_size for file in wheels.folder().glob("*/*/*/*.whl")]
    if clear:
        wheels.clear()
    held = f"{counted(len(sizes), 'wheel')}, {short_size(sum(sizes))}"
    to_stdout(f"{'Deleted ' * clear}{held} in {shown(wheels.folder())}\n".encode())
