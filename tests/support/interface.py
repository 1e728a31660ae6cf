"""The public interface as a list of facts. After a release, `python -m support.interface` prints
the new content of `data/released-interface.txt`.
"""

import dataclasses
import enum
import inspect
import typing
from collections.abc import Iterator
from importlib.resources import files

import click
import msgspec

import sizeguard
from sizeguard import cli
from sizeguard.inputs.debug_files import DebugFiles


def facts() -> list[str]:
    public = {name: getattr(sizeguard, name) for name in sizeguard.__all__}
    public["inputs.debug_files.DebugFiles"] = DebugFiles
    types = [value for value in public.values() if inspect.isclass(value)]
    found = [fact for name, value in public.items() for fact in _of_name(name, value, types)]
    found += _of_command("sizeguard", cli.sizeguard)
    schemas = (files("sizeguard") / "schemas").iterdir()
    found += (f"schemas/{file.name}" for file in schemas if file.name.endswith(".json"))
    return sorted(set(found))


def _of_name(name, value, public_types) -> Iterator[str]:
    yield name
    if inspect.isfunction(value):
        yield from _arguments(name, value)
    elif inspect.isclass(value):
        yield from _arguments(name, value)
        yield from (f"{name} is a {b.__name__}" for b in public_types if b in value.__mro__[1:])
        for member, function in vars(value).items():
            if inspect.isfunction(function) and not member.startswith("_"):
                yield from _of_name(f"{name}.{member}", function, public_types)
        yield from _fields(name, value, public_types)


def _arguments(name, function) -> Iterator[str]:
    parameters = inspect.signature(function).parameters.values()
    for place, parameter in enumerate(parameters):
        argument = f"{name}({parameter.name})"
        yield f"{argument} by keyword" if parameter.kind != parameter.POSITIONAL_ONLY else argument
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{argument} at position {place}"
        if parameter.default is not parameter.empty:
            yield f"{argument} is optional"
            if isinstance(parameter.default, str | int | float | tuple | None):
                yield f"{argument} defaults to {parameter.default!r}"


def _fields(path, kind, listed) -> Iterator[str]:
    """A type without a public name is known by the fields that lead to it, so it can be renamed."""
    if issubclass(kind, enum.Enum):
        yield from (f"{path} may be {member.value!r}" for member in kind)
    elif issubclass(kind, msgspec.Struct | tuple) or dataclasses.is_dataclass(kind):
        for name, member in vars(kind).items():
            if isinstance(member, property) and not name.startswith("_"):
                yield f"{path}.{name}"
        for name, hint in typing.get_type_hints(kind).items():
            if not name.startswith("_"):
                yield f"{path}.{name}"
                # A budget file is passed on as it is: its parts are not results.
                if kind is not sizeguard.BudgetFile:
                    yield from _inside(f"{path}.{name}", hint, [*listed, kind])


def _inside(path, hint, listed) -> Iterator[str]:
    for argument in typing.get_args(hint):
        yield from _inside(path, argument, listed)
    if inspect.isclass(hint) and hint.__module__.startswith("sizeguard") and hint not in listed:
        yield from _fields(path, hint, listed)


def _of_command(name, command) -> Iterator[str]:
    yield f"$ {name}"
    for parameter in command.params:
        is_option = isinstance(parameter, click.Option)
        for spelling in [*parameter.opts, *parameter.secondary_opts] if is_option else ["ARGUMENT"]:
            usage = f"$ {name} {spelling}"
            yield usage + (" VALUE" if is_option and not parameter.is_flag else "")
            yield from (f"{usage} {choice}" for choice in getattr(parameter.type, "choices", ()))
            if parameter.multiple or parameter.nargs == -1:
                yield f"{usage} may be repeated"
            if isinstance(parameter.default, str | int):
                yield f"{usage} defaults to {parameter.default!r}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for word in command.list_commands(context):
            yield from _of_command(f"{name} {word}", command.get_command(context, word))


if __name__ == "__main__":
    print("\n".join(facts()))
