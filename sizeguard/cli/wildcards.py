"""Expand wildcards in paths, which Windows shells leave to the program.

click would expand every argument, and so turn `--only linux-*` into the names of folders.
"""

import glob
import os
from collections.abc import Iterator, Sequence

import click


def with_paths_expanded(command: click.Command, arguments: Sequence[str]) -> list[str]:
    expanded = []
    for argument, parameter in _with_parameters(command, iter(arguments)):
        text = os.path.expandvars(os.path.expanduser(argument))
        is_path = parameter is not None and isinstance(parameter.type, click.Path)
        matches = []
        if is_path and not os.path.lexists(text):
            matches = sorted(glob.glob(text, recursive=True, include_hidden="**" in text))
        if len(matches) > 1 and isinstance(parameter, click.Option) and parameter.multiple:
            # Otherwise all but the first would be taken for artifacts.
            matches = [word for match in matches for word in (parameter.opts[0], match)][1:]
        expanded += matches or [text]  # a pattern without a match is reported as a missing file
    return expanded


def _with_parameters(
    command: click.Command, arguments: Iterator[str]
) -> Iterator[tuple[str, click.Parameter | None]]:
    """Each argument, with the parameter whose value it is."""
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
            yield argument, None
            if argument in options and (value := next(arguments, None)) is not None:
                yield value, options[argument]
        elif isinstance(command, click.Group):
            yield argument, None
            if inner := command.get_command(click.Context(command), argument):
                yield from _with_parameters(inner, arguments)
        else:
            yield argument, positional[0] if positional else None
            if positional and positional[0].nargs == 1:
                del positional[0]
