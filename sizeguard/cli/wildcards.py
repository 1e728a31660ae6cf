"""Expand `~`, `*` and `?` in paths, which Windows shells leave to the program.

click would expand every argument, and so turn `--only linux-*` into the names of folders.
Variables are left alone, since each shell expands its own.
"""

import glob
import os
import re
from collections.abc import Iterator, Sequence

import click

from sizeguard.cli.overwriting import StoreSpec, Written

_HOME = re.compile(r"~(?:$|[/\\])")  # `~name` is a file: Windows has no such way to name a user


def with_paths_expanded(command: click.Command, arguments: Sequence[str]) -> list[str]:
    expanded = []
    for flag, value, parameter in _with_parameters(command, iter(arguments)):
        # The flag is repeated, or all matches but the first would be taken for artifacts.
        for text in _values(value, parameter) if parameter else [value]:
            expanded += [flag, text] if flag else [text]
    return expanded


def _values(text: str, parameter: click.Parameter) -> list[str]:
    is_path = isinstance(parameter.type, click.Path)
    if (is_path or isinstance(parameter.type, StoreSpec)) and _HOME.match(text):
        text = os.path.expanduser(text)
    drive, rest = os.path.splitdrive(text)  # the drive of a long path has a `?`
    if not is_path or not {"*", "?"} & set(rest):
        return [text]
    if isinstance(parameter.type, Written):  # a match would be an existing file to write over
        raise click.BadParameter(f"{text} has a wildcard; give the name itself", param=parameter)
    # Brackets are ordinary in the names of Windows.
    pattern = drive + rest.replace("[", "[[]")
    matches = sorted(glob.glob(pattern, recursive=True, include_hidden="**" in rest))
    if len(matches) > 1 and isinstance(parameter, click.Option) and not parameter.multiple:
        raise click.BadParameter(f"{text} matches {len(matches)} files; name one", param=parameter)
    paths = [os.path.join(os.curdir, path) if path[0] == "-" else path for path in matches]
    return paths or [text]  # a pattern without a match is reported as a missing file


def _with_parameters(
    command: click.Command, arguments: Iterator[str]
) -> Iterator[tuple[str | None, str, click.Parameter | None]]:
    """Each value, with the flag before it and the parameter that takes it, if it has those."""
    options = {
        name: option
        for option in command.params
        if isinstance(option, click.Option) and not (option.is_flag or option.count)
        for name in option.opts
    }
    positional = [item for item in command.params if isinstance(item, click.Argument)]
    takes_options = True
    for argument in arguments:
        if takes_options and argument.startswith("-"):
            takes_options = argument != "--"
            flag, equals, attached = argument.partition("=")
            if equals and flag.startswith("--") and flag in options:
                yield flag, attached, options[flag]
            elif argument in options and (value := next(arguments, None)) is not None:
                yield argument, value, options[argument]
            elif argument[:2] in options and argument[2:]:  # as in -oFILE
                yield argument[:2], argument[2:], options[argument[:2]]
            else:
                yield None, argument, None
        elif isinstance(command, click.Group):
            yield None, argument, None
            if inner := command.get_command(click.Context(command), argument):
                yield from _with_parameters(inner, arguments)
        else:
            yield None, argument, positional[0] if positional else None
            if positional and positional[0].nargs == 1:
                del positional[0]
