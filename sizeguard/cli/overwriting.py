"""Refuse to write over an input, the budget file, another output, or any binary or archive.

A parameter is checked because its type is `Written` or `StoreSpec`. Any other path is an input.
"""

import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

import click

from sizeguard.errors import ContentError, SizeguardError
from sizeguard.inputs.extras import split_extras
from sizeguard.system.files import decompressing, is_stream, same_file, shown

Manner = Literal["replace", "append", "budgets", "folder"]


class Written(click.Path):
    """The type of a path that its command writes.

    "budgets" is for the option that names the budget file to write. A command that chooses the
    names in a "folder" passes them to `require_harmless` once it knows them.
    """

    def __init__(self, manner: Manner = "replace") -> None:
        super().__init__(path_type=Path, file_okay=manner != "folder", dir_okay=manner == "folder")
        self.manner = manner


class StoreSpec(click.types.StringParamType):
    """The type of a directory or `git:BRANCH`. Other files may lie beside the store's own."""


def guard(command: click.Command) -> click.Command:
    """Have the command, or each one of a group, check its outputs before it does anything."""
    if isinstance(command, click.Group):
        for inner in command.commands.values():
            guard(inner)
    elif (callback := command.callback) and not hasattr(callback, "is_guarded"):

        @functools.wraps(callback)
        def guarded(**values: Any) -> Any:
            require_harmless()
            return callback(**values)

        vars(guarded)["is_guarded"] = True
        command.callback = guarded
    return command


def given_paths() -> Iterator[tuple[click.Parameter, Path]]:
    """Every path on the running command's line."""
    context = click.get_current_context()
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if isinstance(parameter.type, StoreSpec) and value and not value.startswith("git:"):
            value = Path(value)
        for item in value if isinstance(value, tuple) else [value]:
            if isinstance(item, Path):
                yield parameter, item


def require_harmless(more: Iterable[Path] = ()) -> None:
    """Check the running command's outputs, and `more` files that it is about to replace."""
    inputs, stores = [], []
    outputs: list[tuple[Path, Manner, str]] = []
    for parameter, path in given_paths():
        if isinstance(parameter.type, Written):
            outputs.append((path, parameter.type.manner, parameter.opts[-1]))
        elif not isinstance(parameter.type, StoreSpec):
            inputs.append(split_extras(path)[0])
        elif os.path.isfile(path):
            hint = "a store is a directory or git:BRANCH"
            raise SizeguardError(f"{shown(path)} is not a directory", hint)
        else:
            stores.append(path)
    outputs += [(path, "replace", "this command") for path in more]
    outputs = [output for output in outputs if not is_stream(output[0])]
    for number, (path, manner, writer) in enumerate(outputs):
        rivals = (other for file, _, other in outputs[:number] if same_file(file, path))
        if rival := next(rivals, None):
            what: str | None = f"the output of {rival}"
        else:
            what = None if manner == "folder" else _worth_keeping(path, manner, inputs, stores)
        if what:
            raise SizeguardError(
                f"{shown(path)} is {what}, and {writer} would write over it",
                "nothing was written; give the output a name or a folder of its own",
            )


def _worth_keeping(
    path: Path, manner: Manner, inputs: list[Path], stores: list[Path]
) -> str | None:
    if any(same_file(path, item) for item in inputs):
        return "an input"
    if any(_is_part_of(store, path) for store in stores):
        return "part of the store"
    if not os.path.isfile(path):
        return None
    from sizeguard.budgets.discovery import find_budgets

    if manner != "budgets" and (budgets := find_budgets()) and same_file(path, budgets):
        return "the budget file"
    try:
        return _by_content(path, manner, inputs)
    except ContentError:
        return "a damaged archive"
    except OSError as error:
        return f"a file that cannot be read ({error.strerror})"


def _by_content(path: Path, manner: Manner, inputs: list[Path]) -> str | None:
    """All that we write is text, which is gzipped if the name says so."""
    from sizeguard.formats.maps import is_map
    from sizeguard.inputs.discovery import Source, discover_whole, head_of
    from sizeguard.inputs.sniff import HEAD_SIZE, sniff
    from sizeguard.system.text import is_text

    head = head_of(path)
    if manner == "replace" and path.suffix == ".gz":
        with decompressing(path) as stream:
            head = stream.read(HEAD_SIZE)
    if (kind := sniff(head)) not in ("json", "other") or not is_text(head):
        return "a binary or an archive"
    if is_map(head):
        return "a linker map"
    if kind != "json":
        return None
    if manner != "replace" and b'"schema"' in head:
        return "a JSON document"
    # A snapshot in a folder is an input only if no build lies beside it.
    folders = filter(os.path.isdir, inputs)
    found = (item for folder in folders for item in discover_whole(folder, False).items)
    is_read = any(isinstance(item, Source) and same_file(path, item.path) for item in found)
    return "an input" if is_read else None


def _is_part_of(store: Path, path: Path) -> bool:
    from sizeguard.history.chunks import CHUNKS
    from sizeguard.history.record import COMMITS, DETAILS, MARKER, RELEASES

    real = Path(os.path.realpath(path))
    parts = (store / name for name in (MARKER, COMMITS, RELEASES, DETAILS, CHUNKS))
    return same_file(store, path) or any(real.is_relative_to(os.path.realpath(p)) for p in parts)
