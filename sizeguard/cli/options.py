"""Options that commands share. Each group reaches the command as one object."""

import functools
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from sizeguard.cli.output import Output
from sizeguard.cli.overwriting import StoreSpec, Written, given_paths
from sizeguard.cli.published import is_published
from sizeguard.cli.reading import Reading
from sizeguard.inputs.extras import split_extras
from sizeguard.system.files import shown

Command = Callable[..., Any]
FILE = click.Path(path_type=Path, dir_okay=False)
ANY_PATH = click.Path(path_type=Path, readable=False)
# These types bring the check that no output lands on an input.
OUTPUT, STORE = Written(), StoreSpec()


def bundle(
    name: str, kind: Any, *options: Callable[[Command], Command]
) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(**values: Any) -> Any:
            group = kind(**{field: values.pop(field) for field in kind._fields if field in values})
            if isinstance(group, Reading):
                _require_published(group)
            return command(**values, **{name: group})

        decorated: Command = bundled
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def _require_published(reading: Reading) -> None:
    """Otherwise --platform would look like a filter on local files, and do nothing."""
    paths = [path for parameter, path in given_paths() if parameter.type is ANY_PATH]
    if reading.with_deps:
        return
    has_with_deps = "with_deps" in click.get_current_context().params
    if (reading.platforms or reading.python_version) and not any(map(is_published, paths)):
        uses = "pypi:NAME" + " and --with-deps" * has_with_deps
        raise click.UsageError(f"--platform and --python-version choose wheels for {uses} only")
    for path in paths:
        if split_extras(path)[1] is not None:
            why = "need --with-deps" if has_with_deps else "this command does not take"
            raise click.UsageError(f"{shown(path)} names extras, which {why}")


def _labels(
    _context: click.Context, _option: click.Parameter, pairs: Sequence[str]
) -> dict[str, str]:
    labels = {}
    for pair in pairs:
        key, equals, value = shown(pair).partition("=")
        if not key or not equals:
            raise click.BadParameter(f"{pair!r} is not KEY=VALUE")
        labels[key] = value
    return labels


def _pattern(_context: click.Context, _option: click.Parameter, pattern: str | None) -> str | None:
    try:
        return re.compile(pattern).pattern if pattern else None
    except re.error as error:
        raise click.BadParameter(f"{pattern!r} is not a regular expression: {error}") from None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def rows_option(default: int, help: str, least: int = 1) -> Callable[[Command], Command]:
    kind = click.IntRange(least)
    return click.option(
        "--top", type=kind, default=default, show_default=True, metavar="N", help=help
    )


def by_option(command: Command) -> Command:
    from sizeguard.analysis.breakdown.dimensions import DIMENSIONS  # which most commands are spared

    kind, help = click.Choice(list(DIMENSIONS)), "How to group the bytes of a binary."
    return click.option("--by", type=kind, default="namespace", show_default=True, help=help)(
        command
    )


def folder_option(help: str) -> Callable[[Command], Command]:
    """Pass `folder: Path`, in which the command chooses the names."""
    kind = Written("folder")
    return click.option(
        "-o", "--output", "folder", type=kind, required=True, metavar="DIR", help=help
    )


def format_option(*more_formats: str) -> Callable[[Command], Command]:
    formats = click.Choice(["terminal", "markdown", "json", "csv", *more_formats])
    words = "JSON and CSV have every row, with exact figures."
    return click.option("--format", type=formats, default="terminal", show_default=True, help=words)


def output_options(*more_formats: str) -> Callable[[Command], Command]:
    """Pass `output: Output`."""
    return bundle(
        "output",
        Output,
        format_option(*more_formats),
        click.option(
            "-o", "--output", "file", type=OUTPUT, help="Write here; compressed if it ends in .gz."
        ),
        summary_option,
    )


whole_option = click.option(
    "--whole", is_flag=True, help="Take a folder as one artifact, with all its files."
)
_FETCHING = (
    click.option(
        "--platform",
        "platforms",
        multiple=True,
        metavar="TAG",
        help="Download wheels for this one, such as win_amd64 or macos-arm64. May be repeated.",
    ),
    click.option("--python-version", metavar="X.Y", help="Download wheels for this Python."),
    click.option(
        "-j",
        "--jobs",
        type=click.IntRange(1),
        default=_cores,
        metavar="N",
        help="Worker processes.  [default: all cores]",
    ),
)
fetching_options = bundle("reading", Reading, *_FETCHING)
reading_options = bundle(
    "reading",
    Reading,
    click.option(
        "--label",
        "labels",
        multiple=True,
        metavar="KEY=VALUE",
        callback=_labels,
        help="Record how it was built. May be repeated.",
    ),
    click.option(
        "--measurements",
        multiple=True,
        type=FILE,
        help="Attach figures such as parse time, from a JSON file. May be repeated.",
    ),
    click.option(
        "--debug-file",
        "debug_files",
        multiple=True,
        type=ANY_PATH,
        help="Take names from this unstripped wheel or build, linker map, debug file, dSYM, PDB, "
        "zip or folder. May be repeated.",
    ),
    click.option("--no-infer", is_flag=True, help="Give no inferred owners: exact rows only."),
    whole_option,
    click.option(
        "--with-deps",
        is_flag=True,
        help="Add all that installing a wheel brings. Extras follow its name: x.whl[gpu].",
    ),
    *_FETCHING,
)
paths_argument = click.argument("paths", nargs=-1, required=True, type=ANY_PATH, metavar="PATH...")
budgets_option = click.option(
    "--budgets",
    "budgets_path",
    type=FILE,
    help="The budget file.  [default: budgets.toml here or above, else pyproject.toml]",
)
filter_option = click.option(
    "--filter",
    metavar="REGEX",
    callback=_pattern,
    help="Only symbols whose demangled name matches.",
)
top_option = rows_option(10, "Rows in each table. JSON and CSV always have all.")
summary_option = click.option(
    "--summary", type=Written("append"), help="Also append the markdown to this file."
)
