"""`sizeguard why`"""

from pathlib import Path

import click

from sizeguard.cli import options
from sizeguard.cli.output import Output, show_problems, warn
from sizeguard.cli.reading import Reading
from sizeguard.errors import InputError
from sizeguard.measuring.binary import Need, Options
from sizeguard.output.views.why import why_sheet, why_view
from sizeguard.snapshot.model import ByteClass
from sizeguard.system.files import shown


@click.command()
@click.argument("pattern")
@options.paths_argument
@options.rows_option(5, "Entries in each list, in every format.")
@options.reading_options
@options.output_options()
def why(pattern: str, paths: tuple[Path, ...], top: int, reading: Reading, output: Output) -> int:
    """Say who pulls symbols in, and what would go with them.

    PATTERN is a name, a namespace or class, a row of the report, or a glob.

    \b
    Examples:
      sizeguard why std::regex build/libproto.so
      sizeguard why 'config::expand*' dist/ --debug-file build/libproto.map
    """
    from sizeguard.analysis.why import explaining  # which imports numpy

    if not pattern:
        raise click.UsageError("PATTERN is empty")
    snapshot = reading.measure(paths, Options(graph=True))
    try:
        result = explaining.why(snapshot, shown(pattern), top=top)
    except InputError:
        binaries = (binary for artifact in snapshot.artifacts for binary in artifact.binaries)
        if not reading.debug_files and not any(b.classes[ByteClass.DEBUG] for b in binaries):
            raise
        # It may be a compile unit or a source file, which take long to read.
        more = Options(graph=True, compile_units=Need.IF_READABLE, source_lines=Need.IF_READABLE)
        result = explaining.why(reading.measure(paths, more), shown(pattern), top=top)
    if result.binaries or result.upkeep:
        output.write(result, lambda: why_view(result, top), lambda: why_sheet(result))
    for warning in result.warnings:
        warn(warning)
    show_problems(result.errors)
    return 2 if result.errors else 0
