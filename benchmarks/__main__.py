"""`make bench` prints the tables of docs/performance.md. `TABLES=growth` prints only that one."""

import tempfile
from functools import partial
from pathlib import Path

import click

from benchmarks import growth, installed, shrinking, speed

_TABLES = ("speed", "shrinking", "growth", "installed")


@click.command()
@click.argument("tables", nargs=-1, type=click.Choice(_TABLES))
@click.option("--rounds", type=click.IntRange(1), help="For every row. By default, 1 to 15.")
@click.option(
    "--torch",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="The path of torch's libtorch_cpu.so.",
)
def main(tables: tuple[str, ...], rounds: int | None, torch: Path | None) -> None:
    """Print these tables, or all. Bloaty joins when it is on PATH."""
    printers = {
        "speed": partial(speed.table, torch=torch),
        "growth": partial(growth.table),
        "installed": partial(installed.table),
        "shrinking": partial(shrinking.table),
    }
    for name in tables or _TABLES:
        print(f"\n### {name.title()}\n")
        with tempfile.TemporaryDirectory() as scratch:
            printers[name](Path(scratch), rounds)


if __name__ == "__main__":
    main()
